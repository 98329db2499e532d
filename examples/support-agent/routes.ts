import { ActingUser, ApprovalAnswer, Sessions, type TurnResult } from "bridle"
import { Effect, Schema } from "effect"
import { createHash } from "node:crypto"
import type { IncomingMessage } from "node:http"
import { json } from "node:stream/consumers"
import { logins } from "./shops.js"

const bodyOf = <A>(request: IncomingMessage, schema: Schema.Schema<A>) =>
  Effect.flatMap(
    Effect.tryPromise(() => json(request)),
    Schema.decodeUnknown(schema)
  )

const reply = (status: number, body: unknown) => ({ status, body })
const notFound = reply(404, { error: "Not found." })

const turnReply = ({ text, stopReason, stopMessage, waiting }: TurnResult) =>
  reply(waiting ? 202 : 200, { text, stopReason, stopMessage })

/** Session ids are unique across owners, and two customers may both call a chat "1". */
const chatId = (customer: string, chat: string) =>
  createHash("sha256")
    .update(JSON.stringify([customer, chat]))
    .digest("hex")

const act = (request: IncomingMessage, { name, shop: owner, staff }: { name: string; shop: string; staff: boolean }) =>
  Effect.gen(function* () {
    const [, resource, id = ""] = (request.url ?? "").split("/")
    const action = `${request.method} ${resource}`

    if (action === "POST chats" && id !== "") {
      const { text } = yield* bodyOf(request, Schema.Struct({ text: Schema.NonEmptyString }))
      const session = yield* Sessions.openOrResume(chatId(name, id), { owner })
      return turnReply(yield* session.prompt(text))
    }
    if (resource !== "approvals" || !staff) return notFound

    const waiting = (yield* Sessions.waiting({ owner })).filter((each) => each.kind === "approval")
    if (action === "GET approvals")
      return reply(
        200,
        waiting.map((each) => each.request)
      )
    const asked = waiting.find((each) => each.id === id)
    if (action !== "POST approvals" || asked === undefined) return notFound
    const answer = yield* bodyOf(request, ApprovalAnswer)
    const session = yield* Sessions.openOrResume(asked.sessionId, { owner })
    // Staff who hang up must not cancel a refund that they have allowed.
    // The session also stays open for any message that the customer sent meanwhile.
    return turnReply(yield* Effect.uninterruptible(Effect.zipLeft(session.answer(id, answer), session.idle)))
  }).pipe(Effect.scoped, Effect.provideService(ActingUser, { name, admin: false }))

export const route = (request: IncomingMessage) =>
  Effect.suspend(() => {
    const login = logins.get(request.headers.authorization?.replace("Bearer ", "") ?? "")
    return login === undefined ? Effect.succeed(reply(401, { error: "Unknown login." })) : act(request, login)
  }).pipe(
    Effect.catchTag("ParseError", "UnknownException", () => Effect.succeed(reply(400, { error: "Bad request." }))),
    Effect.catchTag("RequestError", ({ message }) => Effect.succeed(reply(409, { error: message }))),
    Effect.catchAll((error) => Effect.as(Effect.logError(error), reply(503, { error: "Try again later." }))),
    Effect.withSpan("request")
  )
