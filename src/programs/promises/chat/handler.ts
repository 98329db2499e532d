// The routes that the AI SDK's `useChat` talks to.
import { createHash } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import { SessionView } from "../../../layers/shared/view/SessionView.js"
import type { RequestError } from "../../../services/Requests.js"
import type { SessionHandle, TurnError } from "../../../services/Session.js"
import type { OpenError } from "../../../services/Sessions.js"
import type { StoredSession, StoreError } from "../../../services/SessionStore.js"
import { follow } from "../follow.js"
import type { LeaseOptions, Leases } from "../Leases.js"
import { asPrompter, callUser } from "../run.js"
import type { ChatCaller, ChatOptions } from "../types.js"
import { historyOf } from "./history.js"
import { type Incoming, readIncoming, type ChatRefusal, refuse } from "./incoming.js"
import { type Audience, isFromUser } from "./parts.js"
import { ReplyStream, type ReplyStart } from "./ReplyStream.js"
import { streamResponse } from "./response.js"

type Failure = ChatRefusal | OpenError | TurnError | RequestError

interface Chat {
  readonly leases: Leases
  readonly sessionId: string
  readonly options: LeaseOptions
  readonly audience: Audience
}

/** The browser picks a chat's id, so that id alone can name no other session, of this owner or another. */
export const sessionIdOf = (owner: string, chatId: string): string =>
  `chat-${createHash("sha256")
    .update(JSON.stringify([owner, chatId]))
    .digest("hex")
    .slice(0, 32)}`

const noContent = (): Response => new Response(null, { status: 204 })

const logOf = ({ leases, sessionId, options }: Chat): Effect.Effect<StoredSession | undefined, StoreError> =>
  Effect.catchIf(
    leases.read(sessionId, options.owner),
    ({ reason }) => reason === "not-found",
    () => Effect.succeed(undefined)
  )

const viewOf = ({ header, events }: StoredSession): SessionView => new SessionView(header, events)

/** Acts on the session and streams the result. The session stays open until its work stops, even with no reader. */
const streamAfter = (
  { leases, sessionId, options, audience }: Chat,
  start: ReplyStart,
  act: (handle: SessionHandle) => Effect.Effect<void, Failure>
): Effect.Effect<Response, Failure> =>
  Effect.gen(function* () {
    const { handle, context, release } = yield* leases.share(sessionId, options)
    const acted = yield* Effect.exit(asPrompter(act(handle), context))
    const resting = yield* handle.settled.pipe(
      Effect.map(() => handle.log.length),
      Effect.ensuring(release),
      Effect.forkDaemon
    )
    yield* acted
    const reply = new ReplyStream(handle.header, start, audience)
    return streamResponse(follow(handle.watch(0), 0, Fiber.join(resting)), reply, Effect.ignore(handle.flush))
  })

const send = (
  chat: Chat,
  { messageId, prompt, rewrites }: Extract<Incoming, { kind: "message" }>
): Effect.Effect<Response, Failure> =>
  streamAfter(chat, { messageId }, (handle) =>
    Effect.gen(function* () {
      // This also closes a request whose time has run out.
      if (handle.status === "idle") yield* handle.settled
      const view = new SessionView(handle.header, handle.log)
      const isKnown = [...view.items, ...view.queue].some((item) => isFromUser(item) && item.message.id === messageId)
      if (isKnown && rewrites)
        yield* refuse(409, "A stored message cannot be edited or answered again. Send a new one.")
      if (!isKnown && handle.status === "idle" && view.state.activity === "waiting") {
        yield* refuse(409, "This chat is waiting for an answer. Send the message after that, or stop the reply.")
      }
      yield* handle.followup(prompt, { messageId })
    })
  )

const answer = (chat: Chat, { answers }: Extract<Incoming, { kind: "answers" }>): Effect.Effect<Response, Failure> =>
  Effect.gen(function* () {
    const log = yield* logOf(chat)
    const asked = (log ? viewOf(log).items : []).flatMap((item) => (item.kind === "request" ? [item] : []))
    for (const id of answers.keys()) {
      const { waiting, parked } = asked.find((item) => item.waiting.id === id) ?? {}
      if (waiting?.kind !== "approval") return yield* refuse(404, "This chat has no such request.")
      if (!parked || !(yield* chat.audience.mayAnswer(waiting.request))) {
        return yield* refuse(403, "Someone else has to answer this request.")
      }
    }
    // An answer that comes second, as from another tab, changes nothing. Its stream shows what the first one did.
    const isLate = (error: Failure): boolean => error._tag === "RequestError" && error.reason === "closed"
    return yield* streamAfter(chat, { requestIds: new Set(answers.keys()) }, (handle) =>
      Effect.zipRight(
        Effect.forEach(answers, ([id, given]) =>
          Effect.catchIf(handle.requests.answer(id, given), isLate, () => Effect.void)
        ),
        handle.queue.start
      )
    )
  })

/** The last reply from its start, even if it has ended: it may have done so since the browser last heard. */
const reconnect = (chat: Chat): Effect.Effect<Response, Failure> =>
  Effect.flatMap(logOf(chat), (log) => {
    const view = log && viewOf(log)
    const last = view?.items.filter(isFromUser).findLast(({ state }) => state === "delivered")
    if (log === undefined || last === undefined) return Effect.sync(noContent)
    const start = { messageId: last.message.id }
    // Resuming also settles a turn that a crash cut short.
    if (view?.state.activity === "running") return streamAfter(chat, start, () => Effect.void)
    return Effect.sync(() => streamResponse(Stream.make(log.events), new ReplyStream(log.header, start, chat.audience)))
  })

const stop = (chat: Chat): Effect.Effect<Response, Failure> =>
  Effect.gen(function* () {
    if ((yield* logOf(chat)) === undefined) return noContent()
    const { handle, release } = yield* chat.leases.share(chat.sessionId, chat.options)
    yield* Effect.ensuring(handle.cancel(), release)
    return noContent()
  })

const history = (chat: Chat): Effect.Effect<Response, Failure> =>
  Effect.flatMap(logOf(chat), (log) =>
    log ? historyOf(viewOf(log), chat.audience, chat.leases.attachments) : Effect.succeed([])
  ).pipe(Effect.map((messages) => Response.json(messages, { headers: { "cache-control": "no-store" } })))

const routes: Readonly<Record<string, (chat: Chat) => Effect.Effect<Response, Failure>>> = {
  "GET ": history,
  "GET /stream": reconnect,
  "DELETE /stream": stop
}

/** What the browser can act on is a response. Anything else is the server's fault, for the framework to report. */
const toResponse = (error: Failure): Effect.Effect<Response, Failure> => {
  if (error._tag === "AttachmentError" && error.code !== "ATTACHMENT_WRITE_FAILED")
    return toResponse(refuse(400, error.message))
  if (error._tag === "StoreError" && error.reason === "locked") {
    return toResponse(refuse(503, "Another server is replying in this chat. Try again."))
  }
  if (error._tag !== "ChatRefusal") return Effect.fail(error)
  const headers = { "content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff" }
  return Effect.succeed(new Response(error.message, { status: error.status, headers }))
}

export const respond = (
  leases: Leases,
  handler: ChatOptions,
  request: Request,
  caller: ChatCaller & { readonly context?: object | undefined }
): Effect.Effect<Response, Failure> =>
  Effect.gen(function* () {
    if (typeof caller?.owner !== "string" || caller.owner === "") {
      throw new TypeError("A chat handler needs the caller's owner: handler(request, { owner }).")
    }
    const { mayAnswer = handler.mayAnswer, ...options } = caller
    const { owner } = options
    const {
      path = "/api/chat",
      maxBodyBytes = 8 * 1024 ** 2,
      describeFailure = ({ of }) => `The ${of === "tool" ? "call" : "reply"} failed.`
    } = handler
    const audience: Audience = {
      describeFailure,
      mayAnswer: (asked) =>
        Effect.map(Effect.orDie(callUser<unknown>(() => mayAnswer?.(asked, { owner }))), (may) => may === true)
    }
    const chatFor = (chatId: string): Chat => ({ leases, sessionId: sessionIdOf(owner, chatId), options, audience })

    const base = path.replace(/\/$/, "")
    const pathname = new URL(request.url).pathname.replace(/\/$/, "")
    if (pathname === base && request.method === "POST") {
      const incoming = yield* readIncoming(request, maxBodyBytes)
      const chat = chatFor(incoming.chatId)
      return yield* incoming.kind === "message" ? send(chat, incoming) : answer(chat, incoming)
    }
    const [, id = "", rest = ""] =
      (pathname.startsWith(base) && /^\/([^/]+)(.*)$/.exec(pathname.slice(base.length))) || []
    const route = routes[`${request.method} ${rest}`]
    const chatId = Either.try(() => decodeURIComponent(id))
    if (id === "" || route === undefined || Either.isLeft(chatId)) {
      return yield* refuse(404, `No such route. This handler's path is "${path}".`)
    }
    return yield* route(chatFor(chatId.right))
  }).pipe(Effect.catchAll(toResponse))
