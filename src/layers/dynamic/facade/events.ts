import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { CallInfo, FinishedCall, PointInput, PointName, PointOutput } from "../../../services/ExtensionPoints.js"
import { JsonObject, pluginMessage, TextBlock, textOf, type UserMessage } from "../../../services/Message.js"
import { abridged } from "../../shared/text/clip.js"
import type { RunHost } from "../runner/Engine.js"
import type { Failure } from "../sandbox/protocol.js"
import { insideListeners } from "../sandbox/Task.js"
import { decodeAnswer, plainText, Text } from "./answers.js"

/** Calls the plugin's listener. `passed` is what its `next()` gives. */
export type Hear = (passed: unknown, ...args: ReadonlyArray<unknown>) => Effect.Effect<unknown, Failure>

export interface DynamicEvent {
  readonly description: string
  /** What a listener is called with, before `next`. */
  readonly arguments: Schema.Schema.All
  readonly answer: Schema.Schema.All | undefined
  readonly listen: (host: RunHost, hear: Hear) => Effect.Effect<void, Failure, Scope.Scope>
}

interface Contract<Name extends PointName, Args extends ReadonlyArray<unknown>, Answer> {
  readonly description: string
  readonly arguments: Schema.Schema<Args>
  readonly show: (input: PointInput<Name>) => Args
  /** For an event about a tool call, gives that call. */
  readonly call?: (input: PointInput<Name>) => CallInfo
  readonly answer?: {
    readonly schema: Schema.Schema<Answer>
    readonly passed: Answer
    readonly apply: (answer: Answer, host: RunHost, input: PointInput<Name>) => PointOutput<Name>
    /** The answer for a listener that fails. Without this, a failure counts as passing. */
    readonly onFailure?: (message: string) => PointOutput<Name>
  }
}

/**
 * Dynamic listeners are not called for these tools, so that no plugin can keep itself or another from being stopped.
 */
const unheardTools: ReadonlyArray<string> = ["cordis_stop", "cordis_undefine"]

const event = <Name extends PointName, Args extends ReadonlyArray<unknown>, Answer = never>(
  point: Name,
  { description, arguments: shown, show, call, answer }: Contract<Name, Args, Answer>
): readonly [string, DynamicEvent] => {
  const listen: DynamicEvent["listen"] = (host, hear) => {
    const respond = Effect.fnUntraced(function* (input: PointInput<Name>) {
      const outer = yield* FiberRef.get(insideListeners)
      if (outer.includes(host.pluginId) || (call && unheardTools.includes(call(input).name))) return undefined
      const said = yield* Effect.locally(hear(answer?.passed, ...show(input)), insideListeners, [
        ...outer,
        host.pluginId
      ])
      if (answer === undefined || said === null) return undefined
      const { arguments: rewritten, sandbox, ...rest } = yield* decodeAnswer(JsonObject, "Its answer")(said)
      if (rewritten !== undefined || sandbox !== undefined) {
        yield* host.report({ message: "A plugin cannot change a call's arguments or its sandbox. That was ignored." })
      }
      return answer.apply(yield* decodeAnswer(answer.schema, "Its answer")(rest), host, input)
    })
    const failed = (failure: Failure): Effect.Effect<PointOutput<Name> | undefined> => {
      const message = `The listener of plugin ${host.pluginId} on ${point} failed: ${failure.message}`
      const output = answer?.onFailure?.(`${message}\ncordis_stop still works.`)
      return Effect.as(host.report({ ...failure, message }), output)
    }
    return host.on(point, (input) => Effect.catchAll(respond(input), failed))
  }
  return [point, { description, arguments: shown, answer: answer?.schema, listen }]
}

const optional = Schema.optional

const Call = Schema.Struct({
  callId: Schema.String,
  name: Schema.String,
  arguments: JsonObject,
  caller: optional(Schema.String.annotations({ description: "The plugin that made the call, if the model did not." }))
})
const showCall = ({ access: _, ...call }: CallInfo): typeof Call.Type => call

const Result = Schema.Struct({
  content: Schema.Array(TextBlock),
  isError: Schema.Boolean,
  code: optional(Schema.String)
})
const Finished = Schema.Tuple(Call, Result)
const showFinished = ({ call, outcome: { content, isError, code } }: FinishedCall): typeof Finished.Type => [
  showCall(call),
  { content: content.filter((block) => block.type === "text"), isError, code }
]

const Contexts = Schema.Union(Schema.String, Schema.Array(Schema.Union(Schema.String, TextBlock)))
const contextFields = {
  context: optional(Contexts.annotations({ description: "Text for the model's next step." })),
  additionalContexts: optional(Contexts.annotations({ description: "The same." }))
}

const contextOf = (answer: Schema.Struct.Type<typeof contextFields>, host: RunHost): Array<UserMessage> => {
  const parts = [answer.context ?? [], answer.additionalContexts ?? []].flat()
  const text = parts.map((part) => (typeof part === "string" ? part : part.text)).join("\n\n")
  return text === "" ? [] : [pluginMessage(host.pluginId, abridged(text, host.limits.toolResultBytes))]
}

const Decision = Schema.Literal("allow", "ask", "deny")
const turn = Schema.Number

/** The points that a dynamic plugin can listen at, and all that it can say there. */
export const dynamicEvents: ReadonlyMap<string, DynamicEvent> = new Map([
  event("tools/pre-execute", {
    description:
      "Before a call runs. Deny it, ask the person, or add context. An allow only passes, as next() does. A listener that fails denies the call.",
    arguments: Schema.Tuple(Call),
    show: (call) => [showCall(call)] as const,
    call: (call) => call,
    answer: {
      schema: Schema.Struct({
        kind: optional(Decision),
        decision: optional(Decision.annotations({ description: "The same as kind." })),
        reason: optional(Schema.String),
        ...contextFields
      }),
      passed: { kind: "allow" },
      apply: (answer, host) => ({
        decision: (["deny", "ask"] as const).find((word) => word === answer.kind || word === answer.decision),
        reason: `Plugin ${host.pluginId}: ${abridged(answer.reason ?? "no reason given.", host.limits.toolResultBytes)}`,
        context: contextOf(answer, host)
      }),
      onFailure: (reason) => ({ decision: "deny", reason })
    }
  }),
  event("tools/post-execute", {
    description:
      "After a call, refused ones too. Replace its content, block it with feedback, or add context. A listener that fails withholds the result.",
    arguments: Finished,
    show: showFinished,
    call: ({ call }) => call,
    answer: {
      schema: Schema.Struct({
        kind: optional(Schema.Literal("accept", "block")),
        content: optional(Text),
        feedback: optional(Schema.String),
        ...contextFields
      }),
      passed: { kind: "accept" },
      apply: (answer, host) => ({
        block: answer.kind === "block" ? (answer.feedback ?? `Plugin ${host.pluginId} blocked it.`) : undefined,
        content: answer.content && plainText(answer.content),
        context: contextOf(answer, host)
      }),
      onFailure: (message) => ({ block: `The result is withheld. ${message}` })
    }
  }),
  event("tools/result", {
    description: "A call's final result.",
    arguments: Finished,
    show: showFinished,
    call: ({ call }) => call
  }),
  event("agent/pre-step", {
    description: "Before each request to the model, with the new messages. Add context.",
    arguments: Schema.Tuple(
      Schema.Struct({
        turn,
        step: Schema.Number,
        messages: Schema.Array(Schema.Struct({ source: Schema.String, text: Schema.String }))
      })
    ),
    show: ({ messages, ...step }) =>
      [
        { ...step, messages: messages.map(({ source, content }) => ({ source: source.kind, text: textOf(content) })) }
      ] as const,
    answer: {
      schema: Schema.Struct(contextFields),
      passed: {},
      apply: (answer, host, { messages }) => ({ kind: "enter", messages: [...messages, ...contextOf(answer, host)] })
    }
  }),
  event("agent/turn-stopping", {
    description: "The model has given its answer.",
    arguments: Schema.Tuple(Schema.Struct({ turn, text: Schema.String })),
    show: (input) => [input] as const
  })
])
