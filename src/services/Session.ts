import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import type { AttachmentError, ImageInput } from "./Attachments.js"
import type { CommandInfo, UnknownCommand } from "./Command.js"
import type { PointInput, PointName, PointOutput } from "./ExtensionPoints.js"
import type { TurnLimits } from "./Limits.js"
import type { JsonObject, Message, Usage, UserMessage } from "./Message.js"
import type { ModelError, ToolSpec } from "./Models.js"
import type { InvalidPermission, PermissionChange, PermissionState } from "./Permissions.js"
import type { PresetError } from "./Presets.js"
import type { RegistryService } from "./Registry.js"
import type { AbortCause, EventType, LiveEvent, SessionEvent, SessionHeader } from "./SessionEvent.js"
import type { StoreError } from "./SessionStore.js"
import type { Confinement } from "./Shell.js"
import type { Outcome } from "./Tool.js"

export class SessionError extends Data.TaggedError("SessionError")<{
  readonly reason: "closed" | "already-open" | "not-resumable" | "missing-service" | "invalid-option" | "too-deep"
  readonly sessionId: string
  readonly message: string
}> {}

/** The turn ended without an answer that fits the output Schema. */
export class NoTypedAnswer extends Data.TaggedError("NoTypedAnswer")<{
  readonly turn: TurnResult
  readonly message: string
}> {}

export type TurnError = ModelError | StoreError | AttachmentError | SessionError

/** `max-tokens` is the output limit of one request; `token-budget` is the turn's total. */
export type StopReason = "completed" | "blocked" | "aborted" | "max-steps" | "max-tokens" | "token-budget"

export interface TurnResult {
  /** The model's last words in this turn. */
  readonly text: string
  readonly stopReason: StopReason
  /** Why it was blocked, if a reason was given. */
  readonly stopMessage?: string | undefined
  readonly steps: number
  readonly usage: Usage
}

export type Prompt = string | UserMessage | { readonly text: string; readonly images: ReadonlyArray<ImageInput> }

export interface CommandResult {
  /** `blocked`: a listener refused the prompt that the command gave. */
  readonly kind: "success" | "error" | "blocked"
  readonly text: string
  /** The turn that the command's prompt started, if it gave one. */
  readonly turn?: TurnResult | undefined
}

/** A live session. Its plain properties always give the current value. */
export interface SessionHandle {
  readonly id: string
  readonly header: SessionHeader
  readonly workspace: string
  readonly preset: string
  /** As it was given, else the start of the first prompt. */
  readonly title: string | undefined
  readonly model: string | undefined
  readonly permissions: PermissionState
  readonly limits: TurnLimits
  readonly status: "idle" | "running" | "closed"
  /** The number of the running turn, else of the last one. 0 while the session is blank. */
  readonly turn: number
  /** Summed over the whole log, with its subagents' and what `addUsage` was told of. */
  readonly usage: Usage
  /** The live session that delegated to this one. */
  readonly parent: SessionHandle | undefined

  /** Queues a turn and waits for its end. Interrupting the wait cancels that turn. */
  prompt(prompt: Prompt): Effect.Effect<TurnResult, TurnError>
  /** The model is asked for JSON that fits `output`, and is told what is wrong with an answer that does not. */
  prompt<A, I>(
    prompt: Prompt,
    options: { readonly output: Schema.Schema<A, I> }
  ): Effect.Effect<TurnResult & { readonly output: A }, TurnError | NoTypedAnswer>
  /** Queues a turn and returns once the message is stored. */
  followup(message: Prompt): Effect.Effect<void, TurnError>
  /** For the next step. Starts a turn if none is running. */
  steer(message: Prompt): Effect.Effect<void, TurnError>
  /** For the next step, whenever that comes. Starts no turn. */
  inject(message: Prompt): Effect.Effect<void, TurnError>
  /**
   * Interrupts the running turn and waits for its end. Queued prompts and steering are dropped unless `keepInbox` is
   * set; injected context always stays.
   */
  cancel(options?: { readonly cause?: AbortCause; readonly keepInbox?: boolean }): Effect.Effect<void>
  /** Lets the running step finish, then ends the turn as `blocked`. */
  stopTurn(reason?: string): Effect.Effect<void>
  /** Waits until no turn is running or queued. */
  readonly idle: Effect.Effect<void>

  /** Runs a slash command, and the turn that it asks for, if any. */
  command(line: string): Effect.Effect<CommandResult, UnknownCommand | TurnError>
  /** Sorted by name. */
  readonly commands: ReadonlyArray<CommandInfo>
  /** What the model would be offered now. */
  readonly tools: ReadonlyArray<ToolSpec>

  /** Only while the session is blank. A failure changes nothing. */
  recompose(preset: string): Effect.Effect<void, PresetError | SessionError | StoreError>
  setModel(model: string): Effect.Effect<void, ModelError | StoreError>
  setPermissions(change: PermissionChange): Effect.Effect<void, InvalidPermission | StoreError>
  setTitle(title: string): Effect.Effect<void, StoreError>

  /** Everything logged so far. */
  readonly log: ReadonlyArray<SessionEvent>
  /**
   * Events from the moment this property is read, with live deltas, until the session closes. A slow reader holds
   * nothing up: it gets every logged event, but deltas may be merged or, far behind, dropped.
   */
  readonly events: Stream.Stream<LiveEvent>
  /** The same, starting at a sequence number. */
  eventsFrom(seq: number): Stream.Stream<LiveEvent>
  /** Logs an event of a plugin's own. Inside a turn it is stored with the next batch; outside, at once. */
  append<Data>(type: EventType<Data>, data: Data): Effect.Effect<void, StoreError>
  /** Counts a plugin's own request to a model towards `usage` and the running turn's token budget. */
  addUsage(usage: Usage, source: string, model?: string): Effect.Effect<void, StoreError>
  /** Waits until all that is logged is stored. */
  readonly flush: Effect.Effect<void, StoreError>

  /** What the model sees, oldest first. */
  readonly history: ReadonlyArray<Message>
  /** Replaces a range of `history`, keeping the log whole. Refused if it would part a call from its result. */
  replaceHistory(
    range: { readonly start: number; readonly count: number },
    messages: ReadonlyArray<Message>
  ): Effect.Effect<void, SessionError | StoreError>

  /** A plugin's own call through the whole pipeline. It is logged, but the model sees none of it. */
  callTool(name: string, args: JsonObject, options: { readonly caller: string }): Effect.Effect<Outcome, StoreError>
  /** Runs a point's listeners, and gives what each of them returned. */
  emit<Name extends PointName>(point: Name, input: PointInput<Name>): Effect.Effect<ReadonlyArray<PointOutput<Name>>>
  /** Registers for this session alone. */
  readonly registry: RegistryService
  /** Variables that plugins registered for the model's commands. */
  readonly shellEnv: Readonly<Record<string, string>>
  /** The session's private folder, made on first use. */
  readonly tempDir: Effect.Effect<string>
  /** What the sandbox allows the session now. A tool uses its `ToolCall`'s, which may differ. */
  readonly confinement: Effect.Effect<Confinement>

  /** Closes with the session, after its last turn. */
  readonly scope: Scope.Scope
  /** Until the scope closes, the session holds more than its log (a job, say), so a server keeps it loaded. */
  readonly hold: Effect.Effect<void, never, Scope.Scope>
  readonly held: boolean
  /** Ends everything that the session started and waits for it. The log stays. */
  close(reason?: PointInput<"agent/session-end">["reason"]): Effect.Effect<void>
}

/** The session that a tool, listener, command or session part is running for. */
export class Session extends Context.Tag("bridle/session/Session")<Session, SessionHandle>() {
  /**
   * Declares a per-session service, such as the current tenant. Whoever opens or resumes the session supplies it:
   * `class Tenant extends Session.Tag("Tenant")<Tenant, { id: string }>() {}`.
   */
  static readonly Tag = <const Name extends string>(
    name: Name
  ): (<Self, Shape>() => Context.TagClass<Self, `bridle/session/${Name}`, Shape>) =>
    Context.Tag(`bridle/session/${name}`)
}
