import * as Effect from "effect/Effect"
import { refusalOf } from "../../../layers/gateway/refusals.js"
import { Attachments } from "../../../services/Attachments.js"
import type { SessionEvent } from "../../../services/SessionEvent.js"
import { type GatewayError, SessionGateway } from "../../../services/SessionGateway.js"
import { Sessions } from "../../../services/Sessions.js"
import type { SessionSummary, StoreError } from "../../../services/SessionStore.js"

/** In any event, a plugin's included. Inside a string its quotes would be escaped, so nobody can type one. */
const imagesIn = (events: ReadonlyArray<SessionEvent>): ReadonlyArray<string> =>
  JSON.stringify(events).match(/(?<="attachmentId":")sha256:[0-9a-f]{64}/g) ?? []

const withSubagents = (id: string, all: ReadonlyArray<SessionSummary>): Array<string> => [
  id,
  ...all
    .filter(({ header }) => header?.origin === "subagent" && header.parentSession === id)
    .flatMap((child) => withSubagents(child.id, all))
]

/** Deletes a session, and then those of its images that no other session shows. */
export const erase = (id: string): Effect.Effect<void, GatewayError, SessionGateway | Sessions | Attachments> =>
  Effect.gen(function* () {
    const [sessions, gateway, { remove }] = yield* Effect.all([Sessions.acrossOwners, SessionGateway, Attachments])
    const stored = (each: string): Effect.Effect<ReadonlyArray<string>, StoreError> =>
      Effect.catchIf(
        Effect.map(sessions.read(each), ({ events }) => imagesIn(events)),
        ({ reason }) => reason === "not-found",
        () => Effect.succeed([])
      )

    const going = withSubagents(id, yield* sessions.list({ subagents: true }))
    const unused = new Set(
      (yield* Effect.forEach(going, (each) => Effect.orElseSucceed(stored(each), () => []))).flat()
    )
    yield* gateway.call(id, "delete", {})
    if (remove === undefined || unused.size === 0) return

    for (const other of yield* sessions.list({ subagents: true })) {
      const shown = yield* Effect.option(stored(other.id))
      // A log that cannot be read may name any of them.
      if (shown._tag === "None")
        return yield* Effect.logWarning(
          `The images of session ${id} were kept, since session ${other.id} cannot be read.`
        )
      for (const image of shown.value) unused.delete(image)
      if (unused.size === 0) return
    }
    for (const { log } of yield* sessions.live) for (const image of imagesIn(log)) unused.delete(image)
    yield* Effect.forEach(unused, (image) => remove(image), { discard: true })
  }).pipe(Effect.mapError(refusalOf), Effect.uninterruptible)
