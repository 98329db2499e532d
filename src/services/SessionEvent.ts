import type * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { decodeOutside } from "./decoding.js"
import { ApprovalRequest } from "./Approval.js"
import { CallDisplay } from "./CallDisplay.js"
import { OwnLimits } from "./Limits.js"
import { AssistantMessage, JsonObject, ToolMessage, Usage, UserMessage } from "./Message.js"
import type { ModelDelta } from "./Models.js"
import { ApprovalPolicy, GitMode, NetworkMode, Rules, SandboxMode } from "./Permissions.js"
import { Question } from "./Question.js"
import { RunRequest } from "./RunRequest.js"
import { Interruption, Resolution } from "./Waiting.js"

export const logVersion = 1

/** Safe as a file name on every platform. */
export const SessionId = Schema.String.pipe(Schema.pattern(/^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$/))

/** The first line of a log. It never changes. */
export const SessionHeader = Schema.Struct({
  version: Schema.Literal(logVersion),
  id: SessionId,
  createdAt: Schema.Number,
  cwd: Schema.String,
  /** The preset at creation. A later `agent-preset/selected` replaces it. */
  agentPreset: Schema.String,
  /** The session that this one was forked from, or that delegated to it. */
  parentSession: Schema.optional(Schema.String),
  /** How many events at the start were copied from the parent. */
  seedLength: Schema.optional(Schema.Number),
  /** `subagent`, `webhook`, or another opener's own word. Absent for a person's session. */
  origin: Schema.optional(Schema.String),
  delegationDepth: Schema.optional(Schema.Number),
  /** Whose it is, such as a tenant's id. Forks and subagents have their parent's. */
  owner: Schema.optional(Schema.String),
  /** The `Session.Tag` services that it was opened with. Resuming needs them again. */
  sessionServices: Schema.optional(Schema.Array(Schema.String))
})
export type SessionHeader = typeof SessionHeader.Type

export const AbortCause = Schema.Literal("user", "parent", "hook", "disposed")
export type AbortCause = typeof AbortCause.Type

export const TurnEndReason = Schema.Union(
  /** `max-tokens` is the output limit of one request. `interrupted` closes a turn that a crash left open. */
  Schema.Struct({
    kind: Schema.Literal("completed", "max-steps", "max-tokens", "token-budget", "interrupted"),
    /** Set when it was `maxCost` that ended the turn as `token-budget`. */
    message: Schema.optional(Schema.String)
  }),
  Schema.Struct({ kind: Schema.Literal("blocked"), message: Schema.optional(Schema.String) }),
  Schema.Struct({ kind: Schema.Literal("aborted"), cause: AbortCause }),
  /** `outage`: the store was away for too long during a turn that a server had promised. */
  Schema.Struct({ kind: Schema.Literal("error"), message: Schema.String, outage: Schema.optional(Schema.Boolean) })
)
export type TurnEndReason = typeof TurnEndReason.Type

/** Whether the loss of its process or its store ended the turn, and not a person, a limit or a fault of its own. */
export const wasCut = (reason: TurnEndReason): boolean =>
  reason.kind === "interrupted" ||
  (reason.kind === "error" && reason.outage === true) ||
  (reason.kind === "aborted" && reason.cause === "disposed")

export const InboxTarget = Schema.Literal("next-turn", "next-step")
export type InboxTarget = typeof InboxTarget.Type

const Names = Schema.optional(Schema.Array(Schema.String))

/** By tool name, or by its start and a `*`. With `allow`, every other tool is hidden. */
export const ToolFilter = Schema.Struct({
  allow: Names,
  deny: Names,
  /** For some of the tools in `allow`: rules that must cover each call, such as `bash(git diff:*)`. */
  only: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.Array(Schema.String) }))
})
export type ToolFilter = typeof ToolFilter.Type

const turn = Schema.Number
const step = Schema.Number
const source = Schema.optional(Schema.Literal("delegation"))
/** Names the plugin that made a call itself. The model sees neither that call nor its result. */
const caller = Schema.optional(Schema.String)
const display = Schema.optional(CallDisplay)

/** By tag key, the values of a prompter's `logged` turn services. */
const services = Schema.optional(JsonObject)
/** The preset or model was given as an object that the host does not have, so its name alone cannot restore it. */
const unregistered = Schema.optional(Schema.Boolean)
/** Who answered, if the program said. */
const by = Schema.optional(Schema.String)

const opened = { id: Schema.String, callId: Schema.optional(Schema.String) }

/** The data of each event that the core writes. */
export const coreEvents = {
  /** `promised`: a server took it on, and goes on with it if this process ends first. */
  "turn/start": Schema.Struct({ turn, services, promised: Schema.optional(Schema.Boolean) }),
  /** Its process is stopping, and the turn stands between two steps. A server goes on with the next. */
  "turn/paused": Schema.Struct({ turn }),
  /** An interrupted turn that a server would have gone on with was cancelled, so no server will. */
  "turn/abandoned": Schema.Struct({ turn }),
  "turn/end": Schema.Struct({ turn, reason: TurnEndReason }),
  "step/start": Schema.Struct({ turn, step }),
  "step/end": Schema.Struct({ turn, step }),
  "user/message": UserMessage,
  "assistant/message": Schema.Struct({
    turn,
    step,
    message: AssistantMessage,
    usage: Schema.optional(Usage),
    interrupted: Schema.optional(Schema.Boolean)
  }),
  "tool/call": Schema.Struct({
    turn,
    step,
    callId: Schema.String,
    name: Schema.String,
    arguments: Schema.String,
    caller,
    display,
    /**
     * If set, the tool has not started until `tool/start` is logged. Release 0.1 logged neither this nor that event.
     */
    pending: Schema.optional(Schema.Boolean)
  }),
  /** The tool is about to run, or to go on after an answer. `sandbox` is logged for one that is `resumable`. */
  "tool/start": Schema.Struct({ callId: Schema.String, sandbox: Schema.optional(SandboxMode) }),
  /** A listener changed the call's arguments. These are the ones that were judged and run. */
  "tool/rewritten": Schema.Struct({ callId: Schema.String, arguments: JsonObject, display }),
  "tool/result": Schema.Struct({
    turn,
    step,
    message: ToolMessage,
    error: Schema.optional(Schema.Struct({ code: Schema.String })),
    /** For people and interfaces, such as a diff. The model does not see it. */
    meta: Schema.optional(JsonObject),
    caller
  }),
  /** Tokens that were used for this session besides its own replies, as by a `subagent` or a `compaction`. */
  "usage/added": Schema.Struct({
    source: Schema.String,
    usage: Usage,
    model: Schema.optional(Schema.String),
    subagent: Schema.optional(Schema.Struct({ id: Schema.String, title: Schema.optional(Schema.String) }))
  }),
  /** From here on the model sees `messages` in place of `count` messages of its history, from index `start`. */
  "history/replaced": Schema.Struct({
    start: Schema.NonNegativeInt,
    count: Schema.NonNegativeInt,
    messages: Schema.Array(Schema.Union(UserMessage, AssistantMessage, ToolMessage))
  }),
  /** Logged before a request whenever one of these differs from the last request's. */
  "request/header": Schema.Struct({
    header: Schema.Struct({
      config: Schema.Struct({ model: Schema.String, maxOutputTokens: Schema.optional(Schema.Number) }),
      system: Schema.String,
      tools: Schema.Array(Schema.Struct({ name: Schema.String, description: Schema.String, parameters: JsonObject }))
    }),
    reason: Schema.Literal("initial", "change")
  }),
  /** A message waits until its `user/message` is logged, or its id is in `removed`. */
  "agent/inbox/spliced": Schema.Struct({
    target: InboxTarget,
    inserted: Schema.Array(UserMessage),
    removed: Schema.Array(Schema.String),
    /** A server took the inserted messages, and goes on with them after a restart. */
    promised: Schema.optional(Schema.Boolean),
    services,
    /** Why messages were removed: the turn was cancelled, or someone withdrew them. */
    cause: Schema.optional(Schema.Literal("cancelled", "withdrawn"))
  }),
  /** What the session itself was given. Each key holds until a later event has it. A timeout of 0 is none. */
  "session/limits": Schema.Struct({ limits: OwnLimits, answerTimeoutMs: Schema.optional(Schema.Number) }),
  /** What a subagent was given. Tool filters add up. `DelegateOptions` says what each field means. */
  "session/delegated": Schema.Struct({
    persona: Schema.optional(Schema.String),
    toolFilter: Schema.optional(ToolFilter),
    agentType: Schema.optional(Schema.String),
    approval: Schema.optional(Schema.Literal("ask", "defer"))
  }),
  "agent-preset/selected": Schema.Struct({ agentPreset: Schema.String, unregistered }),
  "model/selected": Schema.Struct({ model: Schema.String, unregistered }),
  "session/title": Schema.Struct({ title: Schema.String }),
  "session/notice": Schema.Struct({ level: Schema.Literal("info", "warning"), text: Schema.String }),
  "permission/preset": Schema.Struct({ preset: Schema.String }),
  /** Each gives the whole state: with no `git` it is `read`, and with no `addDirs` there are none. */
  "sandbox/mode": Schema.Struct({
    mode: SandboxMode,
    git: Schema.optional(GitMode),
    addDirs: Schema.optional(Schema.Array(Schema.String)),
    source
  }),
  "approval/policy": Schema.Struct({ policy: ApprovalPolicy, source }),
  /**
   * With `allowDomains`, `mode` is `off`, so that an older Bridle gives no network. `open` says that the list is in
   * force.
   */
  "network/mode": Schema.Struct({
    mode: NetworkMode,
    allowDomains: Schema.optional(Schema.Array(Schema.String)),
    open: Schema.optional(Schema.Boolean),
    source
  }),
  "permission/rules": Schema.Struct({ rules: Rules, source }),
  "permission/grant": Schema.Struct({ rules: Schema.Array(Schema.String), source }),
  "approval/asked": Schema.Struct({
    ...ApprovalRequest.omit("sessionId").fields,
    /** For one of the model's own calls, the mode that it would run in. */
    sandbox: Schema.optional(SandboxMode)
  }),
  "approval/decided": Schema.Struct({
    id: Schema.String,
    outcome: Schema.Literal("allowed-once", "rejected", "cancelled", "unavailable"),
    feedback: Schema.optional(Schema.String),
    grant: Schema.optional(Schema.Boolean),
    always: Schema.optional(Schema.Boolean),
    cause: Schema.optional(Interruption),
    by
  }),
  /** Any request but an approval. It waits until its `request/closed`. */
  "request/opened": Schema.Union(
    Schema.Struct({ ...opened, kind: Schema.Literal("questions"), questions: Schema.Array(Question) }),
    Schema.Struct({ ...opened, kind: Schema.Literal("run"), request: RunRequest })
  ),
  "request/closed": Schema.Struct({ id: Schema.String, resolution: Resolution, by }),
  /** A request of any kind was left for a person to find. A `durable` one keeps its turn open through a restart. */
  "request/waiting": Schema.Struct({
    id: Schema.String,
    durable: Schema.Boolean,
    deferred: Schema.optional(Schema.Boolean),
    /** It is a subagent's, and its parent puts it to the person. */
    relayed: Schema.optional(Schema.Boolean),
    expiresAt: Schema.optional(Schema.Number)
  }),
  /** The turn was told to stop after its step, which then had to wait for a person. */
  "turn/stopping": Schema.Struct({ message: Schema.optional(Schema.String) }),
  "command/run": Schema.Struct({ commandId: Schema.String, name: Schema.String, args: Schema.optional(Schema.String) }),
  "command/done": Schema.Struct({
    commandId: Schema.String,
    kind: Schema.Literal("success", "error"),
    text: Schema.optional(Schema.String)
  })
} as const

export type BuiltInEventType = keyof typeof coreEvents
export type CoreEventData<Type extends BuiltInEventType> = (typeof coreEvents)[Type]["Type"]

export const isCoreEventType = (type: string): type is BuiltInEventType => Object.hasOwn(coreEvents, type)

/** One line of a log, as a store holds it. `seq` counts from 0 with no gaps. */
export const SessionEvent = Schema.Struct({
  type: Schema.String,
  seq: Schema.Number,
  time: Schema.Number,
  data: Schema.Unknown,
  ignorable: Schema.optional(Schema.Boolean)
})
export type SessionEvent = typeof SessionEvent.Type

export type BuiltInEvent<Type extends BuiltInEventType = BuiltInEventType> = {
  [T in Type]: SessionEvent & { readonly type: T; readonly data: CoreEventData<T> }
}[Type]

/** Streamed to subscribers and never logged. The whole message follows as `assistant/message`. */
export interface DeltaEvent {
  readonly type: "assistant/delta"
  readonly seq?: undefined
  readonly data: ModelDelta
}

export type LiveEvent = SessionEvent | DeltaEvent

export const isDelta = (event: LiveEvent): event is DeltaEvent => event.seq === undefined

/** Narrows to the core's events, whose data `Sessions` checks when it reads a log. */
export const isBuiltIn = (event: LiveEvent): event is BuiltInEvent => isCoreEventType(event.type)

/** Narrows to one of the core's events. With the type alone it is a predicate, for `filter` and `find`. */
export function is<Type extends BuiltInEventType>(type: Type): (event: LiveEvent) => event is BuiltInEvent<Type>
export function is<Type extends BuiltInEventType>(event: LiveEvent, type: Type): event is BuiltInEvent<Type>
export function is(first: LiveEvent | string, type?: string): boolean | ((event: LiveEvent) => boolean) {
  return typeof first === "string" ? (event) => event.type === first : first.type === type
}

/** The tokens that an event adds to its session's total. */
export const usageOf = (event: LiveEvent): Usage | undefined =>
  is(event, "assistant/message") || is(event, "usage/added") ? event.data.usage : undefined

/** An event type of a plugin's own. Its data is plain JSON. */
export interface EventType<Data> {
  readonly type: string
  readonly ignorable: boolean
  readonly is: (event: LiveEvent) => event is SessionEvent & { readonly data: Data }
  readonly schema: Schema.Schema<Data>
}

/**
 * Declares an event type. Mark it `ignorable` only if a session is safe to resume without the plugin: any other event
 * that no mounted plugin lists in its `events` leaves the session readable, but not resumable.
 */
export const define = <Data>(
  type: string,
  schema: Schema.Schema<Data>,
  options: { readonly ignorable: boolean }
): EventType<Data> => {
  // Built on first use, since most event types never occur in a process.
  let check: ((data: unknown) => Either.Either<Data, unknown>) | undefined
  return {
    type,
    schema,
    ignorable: options.ignorable,
    is: (event): event is SessionEvent & { readonly data: Data } =>
      event.type === type &&
      (check ??= decodeOutside(Schema.typeSchema(schema), { exact: true }))(event.data)._tag === "Right"
  }
}
