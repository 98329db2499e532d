// The caller's share of what a host keeps for all owners.
import * as Effect from "effect/Effect"
import { refusalOf } from "../../../layers/gateway/refusals.js"
import { notFound } from "../../../layers/store/attachments/admit.js"
import { Attachments, type ImageInput } from "../../../services/Attachments.js"
import type { AttachmentRef } from "../../../services/Message.js"
import { type GatewayError, SessionGateway } from "../../../services/SessionGateway.js"
import type { Overview } from "../../../services/SessionOperations.js"
import type { Sessions } from "../../../services/Sessions.js"
import { servedSessions } from "../../../layers/shared/log/servedSessions.js"
import { currentCaller } from "./Caller.js"
import { Forbidden } from "./errors.js"

export const ownOverview: Effect.Effect<Overview, GatewayError, SessionGateway | Sessions> = Effect.gen(function* () {
  const { owner, admin } = yield* currentCaller
  const whole = yield* (yield* SessionGateway).overview
  if (owner === undefined) return whole
  const live = whole.live.filter((session) => session.owner === owner)
  const stored = yield* Effect.mapError((yield* servedSessions).waiting({ owner }), refusalOf)
  const own = new Set([...live.map(({ id }) => id), ...stored.map(({ sessionId }) => sessionId)])
  return {
    live,
    waiting: whole.waiting.filter(({ sessionId }) => own.has(sessionId)),
    mcpServers: admin ? whole.mcpServers.filter(({ sessionId }) => sessionId === undefined || own.has(sessionId)) : []
  }
})

/** Someone else's image is not found, though it has the same id as it would for anybody. */
export const checkOwnImage = (attachmentId: string): Effect.Effect<void, GatewayError, Attachments> =>
  Effect.gen(function* () {
    const [{ owner }, { owners }] = yield* Effect.all([currentCaller, Attachments])
    if (owner !== undefined && !(owners && (yield* owners.has(attachmentId, owner)))) yield* notFound(attachmentId)
  }).pipe(Effect.mapError(refusalOf))

export const saveOwnImage = (image: ImageInput): Effect.Effect<AttachmentRef, GatewayError | Forbidden, Attachments> =>
  Effect.gen(function* () {
    const [{ owner }, attachments] = yield* Effect.all([currentCaller, Attachments])
    const { owners } = attachments
    if (owner !== undefined && owners === undefined) {
      return yield* new Forbidden({ message: "This host's store of images cannot tell owners apart." })
    }
    const saved = yield* Effect.mapError(attachments.save(image), refusalOf)
    if (owner !== undefined && owners) yield* Effect.mapError(owners.add(saved.attachmentId, owner), refusalOf)
    return saved
  })
