import type * as HttpApi from "@effect/platform/HttpApi"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { refusalOf } from "../../../layers/gateway/refusals.js"
import { mayUsePreset } from "../../../services/ActingUser.js"
import { Attachments } from "../../../services/Attachments.js"
import { type Content, toContent } from "../../../services/Message.js"
import { Models } from "../../../services/Models.js"
import { Presets } from "../../../services/Presets.js"
import { BadRequest, type GatewayError, NotFound, SessionGateway } from "../../../services/SessionGateway.js"
import type { Input, AnyOperation, Output, Overview } from "../../../services/SessionOperations.js"
import type { SessionSearch } from "../../../services/SessionStore.js"
import { Sessions } from "../../../services/Sessions.js"
import type { Settings } from "../../../services/Settings.js"
import { Schedules, type SchedulesService } from "../../../services/Schedules.js"
import { type DeliveryHistory, WebhookError, Webhooks } from "../../../services/Webhooks.js"
import { allowance, allowedCreate, checkFork, choices } from "./allowance.js"
import { Api } from "./Api.js"
import { currentCaller, seesEverything } from "./Caller.js"
import { erase } from "./erase.js"
import { Forbidden } from "./errors.js"
import { eventStream } from "./eventStream.js"
import { checkOwnImage, ownOverview as overview, saveOwnImage } from "./ownShare.js"
import { pageSize, type PromptBody, type StateFilter } from "./schemas.js"

/** A log cannot say whether its turn is still running, so a search by state uses the server's live overview. */
const sessionsInState = (state: StateFilter, { live, waiting }: Overview): SessionSearch => {
  const waits = new Set(waiting.map(({ sessionId }) => sessionId))
  const runs = live.filter(({ id, status }) => status === "running" && !waits.has(id)).map(({ id }) => id)
  return state === "idle" ? { exceptIds: [...waits, ...runs] } : { ids: state === "running" ? runs : [...waits] }
}

export type Requirements = SessionGateway | Sessions | Settings | Presets | Models | Attachments

const call = <Name extends AnyOperation>(
  id: string,
  operation: Name,
  input: Input<Name>
): Effect.Effect<Output<Name>, GatewayError, SessionGateway> =>
  Effect.flatMap(SessionGateway.full, (gateway) => gateway.call(id, operation, input))

const refusing = Effect.mapError(refusalOf)

const send = (
  id: string,
  how: "prompt" | "steer",
  { text, images = [], messageId }: PromptBody
): Effect.Effect<void, GatewayError, SessionGateway | Attachments> => {
  const content = [
    ...(text.trim() === "" ? [] : toContent(text)),
    ...images.map((attachment): Content => ({ type: "image", attachment }))
  ]
  const checked = Effect.forEach(images, ({ attachmentId }) => checkOwnImage(attachmentId))
  return Arr.isNonEmptyArray(content)
    ? Effect.asVoid(Effect.zipRight(checked, call(id, how, { content, messageId })))
    : new BadRequest({ code: "empty-prompt", message: "Give some text or an image." })
}

/** Asks for one more than fits, to learn whether there is another page. */
const paged = <A, E, R>(
  { offset = 0, limit = pageSize }: { readonly offset?: number | undefined; readonly limit?: number | undefined },
  list: (range: { readonly offset: number; readonly limit: number }) => Effect.Effect<ReadonlyArray<A>, E, R>
): Effect.Effect<{ readonly items: ReadonlyArray<A>; readonly nextOffset: number | undefined }, E, R> =>
  Effect.map(list({ offset, limit: limit + 1 }), (found) => ({
    items: found.slice(0, limit),
    nextOffset: found.length > limit ? offset + limit : undefined
  }))

const sessions = HttpApiBuilder.group(Api, "sessions", (handlers) =>
  handlers
    .handle("list", ({ urlParams: { q, state, ...query } }) =>
      Effect.gen(function* () {
        const [all, { owner }] = yield* Effect.all([Sessions.acrossOwners, currentCaller])
        const chosen = state && sessionsInState(state, yield* overview)
        return yield* paged(query, (range) => all.list({ ...query, text: q, ...chosen, ...range, owner }))
      }).pipe(
        Effect.map(({ items, nextOffset }) => ({ sessions: items, nextOffset })),
        refusing
      )
    )
    .handle("create", ({ payload }) =>
      Effect.flatMap(allowedCreate(payload), (input) => call(crypto.randomUUID(), "create", input))
    )
    .handle("get", ({ path }) => call(path.id, "describe", {}))
    .handle("delete", ({ path }) => Effect.asVoid(call(path.id, "delete", {})))
    .handle("erase", ({ path }) => erase(path.id))
    .handle("prompt", ({ path, payload }) => send(path.id, "prompt", payload))
    .handle("steer", ({ path, payload }) => send(path.id, "steer", payload))
    .handle("cancel", ({ path }) => Effect.asVoid(call(path.id, "cancel", {})))
    .handle("stop", ({ path }) => call(path.id, "stop", {}))
    .handle("queue", ({ path }) => call(path.id, "queue", {}))
    .handle("startQueue", ({ path }) => Effect.asVoid(call(path.id, "startQueue", {})))
    .handle("removeQueued", ({ path }) => call(path.id, "removeQueued", { messageId: path.key }))
    .handle("fork", ({ path, payload }) =>
      Effect.gen(function* () {
        const { workspaces, presets, ceiling } = yield* allowance
        if (workspaces ?? presets ?? ceiling)
          yield* checkFork(yield* refusing((yield* Sessions.acrossOwners).read(path.id)))
        return yield* call(crypto.randomUUID(), "fork", { ...payload, from: path.id })
      })
    )
    .handle("recompose", ({ path, payload }) => call(path.id, "recompose", payload))
    .handle("commands", ({ path }) => call(path.id, "commands", {}))
    .handle("command", ({ path, payload }) => call(path.id, "command", payload))
    .handle("submitCommand", ({ path, payload: { text: line, images = [], messageId = crypto.randomUUID() } }) =>
      Effect.zipRight(
        Effect.forEach(images, ({ attachmentId }) => checkOwnImage(attachmentId)),
        call(path.id, "submitCommand", {
          line,
          messageId,
          images: images.map((attachment) => ({ type: "image", attachment }))
        })
      )
    )
    .handle("previewCommands", ({ payload }) =>
      Effect.acquireUseRelease(
        Effect.flatMap(allowedCreate(payload), (input) => call(crypto.randomUUID(), "create", input)),
        ({ header }) => call(header.id, "commands", {}),
        ({ header }) => Effect.ignoreLogged(call(header.id, "delete", {}))
      )
    )
    .handle("configure", ({ path, payload }) =>
      Effect.mapError(call(path.id, "configure", payload), (error) =>
        error.code === "needs-admin" ? new Forbidden({ message: error.message }) : error
      )
    )
    .handle("model", ({ path }) =>
      Effect.gen(function* () {
        const { model } = yield* call(path.id, "describe", {})
        const client = model === undefined ? Option.none() : yield* Effect.option((yield* Models).get(model))
        return { contextWindow: Option.isSome(client) ? (yield* client.value.info).contextWindow : undefined }
      })
    )
    .handle("events", ({ path, urlParams, headers }) =>
      Effect.gen(function* () {
        const last = headers["last-event-id"]
        const from = last === undefined ? (urlParams.from ?? 0) : last + 1
        const { nextSeq } = yield* call(path.id, "describe", {})
        const gateway = yield* SessionGateway
        const watched = urlParams.progress ? gateway.watch?.(path.id, from) : undefined
        if (from <= nextSeq) return eventStream(watched ?? gateway.events(path.id, from))
        return yield* new BadRequest({
          code: "past-the-end",
          message: `The next event is number ${nextSeq}, not ${from}.`
        })
      })
    )
)

const inbox = HttpApiBuilder.group(Api, "inbox", (handlers) =>
  handlers
    .handle("list", () => Effect.map(overview, ({ waiting }) => waiting))
    .handle("answerApproval", ({ path, payload }) =>
      Effect.mapError(call(path.id, "answerApproval", { id: path.key, answer: payload }), (error) =>
        error.code === "needs-admin" ? new Forbidden({ message: error.message }) : error
      )
    )
    .handle("answerQuestions", ({ path, payload }) => call(path.id, "answerQuestions", { id: path.key, ...payload }))
    .handle("answerRun", ({ path, payload }) => call(path.id, "answerRun", { id: path.key, answer: payload }))
)

const plugins = HttpApiBuilder.group(Api, "plugins", (handlers) =>
  handlers
    .handle("list", ({ path }) => call(path.id, "plugins", {}))
    .handle("run", ({ path, payload }) => call(path.id, "runPlugin", { pluginId: path.key, ...payload }))
    .handle("stop", ({ path }) => Effect.asVoid(call(path.id, "stopPlugin", { pluginId: path.key })))
    .handle("call", ({ path, payload }) => call(path.id, "callHost", { pluginId: path.key, ...payload }))
    .handle("report", ({ path, payload }) => call(path.id, "reportClient", payload))
)

const host = HttpApiBuilder.group(Api, "host", (handlers) =>
  handlers
    .handle("info", () =>
      Effect.zipWith(choices, Models, (offered, { defaultModel }) => ({ ...offered, model: defaultModel }))
    )
    .handle("overview", () => overview)
    .handle("presets", () =>
      Effect.zipWith(refusing(Effect.flatMap(Presets, ({ list }) => list)), allowance, (all, allowed) =>
        all.filter(({ id }) => mayUsePreset(allowed, id))
      )
    )
)

const mcp = HttpApiBuilder.group(Api, "mcp", (handlers) =>
  handlers
    .handle("list", () => Effect.map(overview, ({ mcpServers }) => mcpServers))
    .handle("reconnect", ({ path }) =>
      Effect.gen(function* () {
        const isVisible =
          seesEverything(yield* currentCaller) || (yield* overview).mcpServers.some(({ id }) => id === path.key)
        if (!isVisible)
          return yield* new NotFound({ code: "not-found", message: `There is no MCP server ${path.key}.` })
        return yield* (yield* SessionGateway).reconnectMcp(path.key)
      })
    )
)

const noDelivery = (): WebhookError =>
  new WebhookError({ reason: "not-found", message: "This server takes no webhooks." })
const noWebhooks: DeliveryHistory = { list: () => Effect.succeed([]), get: noDelivery, retry: noDelivery }

const deliveries = HttpApiBuilder.group(Api, "deliveries", (handlers) =>
  Effect.map(Effect.serviceOption(Webhooks), (webhooks) => {
    const history = Option.getOrElse(webhooks, () => noWebhooks)
    return handlers
      .handle("list", ({ urlParams }) =>
        paged(urlParams, (range) => history.list({ ...urlParams, ...range })).pipe(
          Effect.map(({ items, nextOffset }) => ({ deliveries: items, nextOffset })),
          refusing
        )
      )
      .handle("get", ({ path }) => refusing(history.get(path.key)))
      .handle("retry", ({ path }) => refusing(history.retry(path.key)))
  })
)

const noSchedules: Pick<SchedulesService, "list" | "run"> = {
  list: Effect.succeed([]),
  run: () => new WebhookError({ reason: "not-found", message: "This server has no schedules." })
}

const schedules = HttpApiBuilder.group(Api, "schedules", (handlers) =>
  Effect.map(Effect.serviceOption(Schedules), (found) => {
    const { list, run } = Option.getOrElse(found, () => noSchedules)
    return handlers.handle("list", () => list).handle("run", ({ path }) => refusing(run(path.key)))
  })
)

const attachments = HttpApiBuilder.group(Api, "attachments", (handlers) =>
  handlers
    .handle("save", ({ payload, urlParams }) => saveOwnImage({ bytes: payload, name: urlParams.name }))
    .handle("read", ({ path }) =>
      Effect.zipRight(checkOwnImage(path.key), Attachments).pipe(
        Effect.flatMap((store) => store.read(path.key)),
        Effect.map(({ bytes, mediaType }) => HttpServerResponse.uint8Array(bytes, { contentType: mediaType })),
        refusing
      )
    )
)

export const layer: Layer.Layer<HttpApi.Api, never, Requirements> = Layer.provide(HttpApiBuilder.api(Api), [
  sessions,
  inbox,
  plugins,
  host,
  mcp,
  deliveries,
  schedules,
  attachments
])
