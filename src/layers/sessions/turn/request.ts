import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { type AssistantBlock, textOf, type ToolCallBlock } from "../../../services/Message.js"
import {
  type GenerateOptions,
  type ModelClient,
  type ModelDelta,
  ModelError,
  type ModelReply,
  type ModelRequest
} from "../../../services/Models.js"
import type { StoreError } from "../../../services/SessionStore.js"
import { pricedClient } from "../../shared/log/costLimit.js"
import { modelInUse } from "../../shared/log/modelInUse.js"
import { emit } from "../emit.js"
import type { LiveLog } from "../log/LiveLog.js"
import type { ActiveTurn, SessionRuntime } from "../SessionRuntime.js"
import { spend, spendAside } from "../spending.js"
import { modelAttributes, recordRequest } from "../telemetry.js"
import { withinSpan } from "../../shared/effect/within.js"

const maxListenerRetries = 3

const noModel = (): ModelError =>
  new ModelError({
    reason: "unknown-model",
    model: "",
    message: "No model is set. Give the host one, or name one for this session or its preset."
  })

const logHeader = (log: LiveLog, model: string, { system, tools, maxOutputTokens }: ModelRequest): void => {
  const last = log.state.requestHeader
  const unchanged =
    last?.system === system &&
    last.config.model === model &&
    last.config.maxOutputTokens === maxOutputTokens &&
    (last.tools === tools || JSON.stringify(last.tools) === JSON.stringify(tools))
  const header = { config: { model, ...(maxOutputTokens !== undefined && { maxOutputTokens }) }, system, tools }
  // Keep this very object, so that the next step can compare by identity and not by content.
  if (unchanged) log.state.requestHeader = header
  else log.append("request/header", { header, reason: last === undefined ? "initial" : "change" })
}

interface Prepared {
  readonly client: ModelClient
  readonly request: ModelRequest
  /** The session's model, or the fallback that this turn has gone on to. */
  readonly startWith: string
}

/** Builds the next model request. Everything in it is stored in the log before it is sent. */
const prepare = (runtime: SessionRuntime): Effect.Effect<Prepared, ModelError | StoreError> => {
  const { log, composition, host, handle } = runtime
  const { model } = log.state
  if (model === undefined) return noModel()
  const withPrompt = (client: ModelClient): Effect.Effect<Prepared, StoreError> =>
    Effect.flatMap(composition.systemPrompt(), (system) => {
      const { maxOutputTokens } = handle.limits
      const request = { system, messages: log.state.history, tools: composition.specs, maxOutputTokens }
      const startWith = client.fallback?.length ? modelInUse(log.events, model) : model
      logHeader(log, startWith, request)
      return Effect.as(log.flush(), { client, request, startWith })
    })
  return Effect.flatMap(pricedClient(host.models, model, handle.limits.maxCost), withPrompt)
}

/** Tells the person something, from a callback that is outside any fiber. */
type Warn = (text: string) => void

const send = (
  runtime: SessionRuntime,
  turn: ActiveTurn,
  warn: Warn,
  { client, request, startWith }: Prepared
): Effect.Effect<ModelReply, ModelError> => {
  const { log } = runtime
  let partial = ""
  const onDelta = (delta: ModelDelta): void => {
    if (delta.kind !== "reasoning") partial = delta.kind === "text" ? partial + delta.text : ""
    log.publish(delta)
  }
  const keepPartial = (exit: Exit.Exit<ModelReply, ModelError>): void => {
    if (partial === "" || Exit.isSuccess(exit) || !Cause.isInterruptedOnly(exit.cause)) return
    turn.text = partial
    const message = { role: "assistant", content: [{ type: "text", text: partial }] } as const
    log.append("assistant/message", { turn: turn.number, step: turn.steps, message, interrupted: true })
  }
  const options: GenerateOptions = {
    conversationId: log.header.id,
    startWith,
    onWarning: warn,
    onUnfinished: (usage, used) => spendAside(runtime, turn, usage, "unfinished", { model: used }),
    onFallback: (next, { message }) => {
      logHeader(log, next, request)
      warn(`Going on with ${next} for the rest of this turn. ${message}`)
    }
  }
  const { clock } = runtime.host
  const startedAt = clock.unsafeCurrentTimeMillis()
  const reply = client.generate(request, onDelta, options)
  return withinSpan("bridle.model", { attributes: modelAttributes(log, startWith) }, reply, (exit, span) => {
    keepPartial(exit)
    recordRequest(span, exit, startWith, clock.unsafeCurrentTimeMillis() - startedAt)
  })
}

const withRetries = (
  runtime: SessionRuntime,
  turn: ActiveTurn,
  warn: Warn,
  retries: number
): Effect.Effect<ModelReply, ModelError | StoreError> =>
  Effect.catchAll(
    Effect.flatMap(prepare(runtime), (prepared) => send(runtime, turn, warn, prepared)),
    (error) =>
      error._tag !== "ModelError" || retries === maxListenerRetries
        ? Effect.fail(error)
        : Effect.flatMap(emit(runtime, "agent/request-error", { error }), (answers) =>
            answers.includes("retry") ? withRetries(runtime, turn, warn, retries + 1) : Effect.fail(error)
          )
  )

/** Drops every call of a reply that hit the output limit, since any may be incomplete. Replaces empty or reused ids. */
const usableBlocks = (reply: ModelReply, usedIds: ReadonlySet<string>): Array<AssistantBlock> => {
  const seen = new Set<string>()
  return reply.content.flatMap((block): Array<AssistantBlock> => {
    if (block.type !== "tool-call") return [block]
    if (reply.finish === "length") return []
    const usable = block.id !== "" && !usedIds.has(block.id) && !seen.has(block.id)
    seen.add(block.id)
    return [usable ? block : { ...block, id: newCallId() }]
  })
}

export const newCallId = (): string => `call_${crypto.randomUUID().replaceAll("-", "").slice(0, 24)}`

export interface StepReply {
  readonly calls: ReadonlyArray<ToolCallBlock>
  /** The output limit ended it. */
  readonly cut: boolean
}

/** One request to the model, with its reply logged. Run it with the session's services, which a key's Effect may use. */
export const requestReply = (
  runtime: SessionRuntime,
  turn: ActiveTurn,
  warn: Warn
): Effect.Effect<StepReply, ModelError | StoreError> =>
  Effect.map(withRetries(runtime, turn, warn, 0), (reply) => {
    const { log } = runtime
    const content = usableBlocks(reply, log.state.usedCallIds)
    const { usage } = reply
    log.append("assistant/message", {
      turn: turn.number,
      step: turn.steps,
      message: { role: "assistant", content },
      usage
    })
    spend(runtime, turn, usage, log.state.requestHeader?.config.model)
    turn.text = textOf(content)
    return { calls: content.filter((block) => block.type === "tool-call"), cut: reply.finish === "length" }
  })
