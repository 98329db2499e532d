import * as Effect from "effect/Effect"
import { refusalOf } from "../../../layers/gateway/refusals.js"
import { Attachments } from "../../../services/Attachments.js"
import { type GatewayError, SessionGateway } from "../../../services/SessionGateway.js"
import type { Sessions, FullSessionsService } from "../../../services/Sessions.js"
import { servedSessions } from "../../../layers/shared/log/servedSessions.js"
import type { StoreError } from "../../../services/SessionStore.js"
import { imagesOf, unshown } from "../../host/retention/images.js"

/** The images of a session and of its subagents. */
const imagesUnder = (sessions: FullSessionsService, id: string): Effect.Effect<ReadonlyArray<string>, StoreError> =>
  Effect.gen(function* () {
    const own = yield* Effect.orElseSucceed(imagesOf(sessions, id), () => [])
    const children = (yield* sessions.list({ subagents: true, parent: id })).filter(
      ({ header }) => header?.origin === "subagent" && header.parentSession === id
    )
    return [own, ...(yield* Effect.forEach(children, (child) => imagesUnder(sessions, child.id)))].flat()
  })

/** Deletes a session, and then those of its images that no other session shows. */
export const erase = (id: string): Effect.Effect<void, GatewayError, SessionGateway | Sessions | Attachments> =>
  Effect.gen(function* () {
    const [sessions, gateway, { remove }] = yield* Effect.all([servedSessions, SessionGateway, Attachments])
    const images = yield* imagesUnder(sessions, id)
    yield* gateway.call(id, "delete", {})
    if (remove === undefined || images.length === 0) return

    const others = (yield* sessions.list({ subagents: true })).map((other) => other.id)
    const unused = yield* Effect.catchAll(unshown(sessions, images, others), ({ sessionId }) =>
      Effect.as(
        Effect.logWarning(`The images of session ${id} were kept, since session ${sessionId} cannot be read.`),
        []
      )
    )
    yield* Effect.forEach(unused, (image) => remove(image), { discard: true })
  }).pipe(Effect.mapError(refusalOf), Effect.uninterruptible)
