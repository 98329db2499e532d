import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { ImageInput } from "./Attachments.js"
import type { CommandInfo, UnknownCommand } from "./Command.js"
import type { PointInput, PointName, PointOutput } from "./ExtensionPoints.js"
import type { Content, JsonObject, Usage, UserMessage } from "./Message.js"
import type { ModelError, ToolSpec } from "./Models.js"
import type { InvalidPermission, PermissionChange } from "./Permissions.js"
import type { PresetError } from "./Presets.js"
import type { RegistryService } from "./Registry.js"
import type { RequestAnswer, RequestError, RequestsService } from "./Requests.js"
import type { AbortCause } from "./SessionEvent.js"
import {
  type QueueService,
  SessionError,
  type SessionHistoryService,
  type SessionLogService,
  type SessionStateService
} from "./SessionParts.js"
import type { StoreError } from "./SessionStore.js"
import type { Confinement } from "./Shell.js"
import type { Outcome } from "./Tool.js"
import type { StopReason, TurnError, TurnResult } from "./Turn.js"

export { SessionError, type StopReason, type TurnError, type TurnResult }

/** The turn ended without an answer that fits the output Schema. */
export class NoTypedAnswer extends Data.TaggedError("NoTypedAnswer")<{
  readonly turn: TurnResult
  readonly message: string
}> {}

export type Prompt = string | UserMessage | { readonly text: string; readonly images: ReadonlyArray<ImageInput> }

export interface CommandResult {
  /** `blocked`: a listener refused the prompt that the command gave. */
  readonly kind: "success" | "error" | "blocked"
  readonly text: string
  /** The turn that the command's prompt started, if it gave one. */
  readonly turn?: TurnResult | undefined
}

export interface CommandOptions extends Pick<PromptOptions, "promised"> {
  /** Queues its prompt as `followup` does, with these images and this id, and waits for no turn. */
  readonly queue?: { readonly images: ReadonlyArray<Content>; readonly messageId: string } | undefined
}

export interface SendOptions {
  /** A message whose id the session already has is not stored again. `prompt` then gives the first one's result. */
  readonly messageId?: string | undefined
}

export interface PromptOptions extends SendOptions {
  /** Returns as soon as a request waits in the host's inbox, as if it had been deferred. */
  readonly untilWaiting?: boolean | undefined
  /** If this process ends in mid-turn, a server on the same store goes on with the turn by itself, within a day. */
  readonly promised?: boolean | undefined
}

export interface QueueOptions extends SendOptions {
  /** If this process ends first, a server on the same store goes on with the message by itself, within a day. */
  readonly promised?: boolean | undefined
  /** Goes before the messages that wait already. */
  readonly ahead?: boolean | undefined
}

// The overloads with no options let a method be a callback that is also given an index, as by `Effect.forEach`.
/** A live session. Its plain properties always give the current value. */
export interface SessionHandle extends SessionStateService, SessionLogService, SessionHistoryService {
  /** The live session that delegated to this one. */
  readonly parent: SessionHandle | undefined

  /**
   * Queues a turn and waits for its end, or until a request is deferred. Interrupting the wait cancels that turn.
   * Behind a turn that is deferred, the prompt is stored and the result is that turn's.
   */
  prompt(prompt: Prompt, options?: PromptOptions & { readonly output?: never }): Effect.Effect<TurnResult, TurnError>
  /** The model is asked for JSON that fits `output`, and is told what is wrong with an answer that does not. */
  prompt<A, I>(
    prompt: Prompt,
    options: SendOptions & { readonly output: Schema.Schema<A, I> }
  ): Effect.Effect<TurnResult & { readonly output: A }, TurnError | NoTypedAnswer>
  /** Queues a turn and returns once the message is stored. */
  followup(message: Prompt, options: QueueOptions | undefined): Effect.Effect<void, TurnError>
  followup(message: Prompt): Effect.Effect<void, TurnError>
  /** For the next step. Starts a turn if none is running. */
  steer(message: Prompt, options: QueueOptions | undefined): Effect.Effect<void, TurnError>
  steer(message: Prompt): Effect.Effect<void, TurnError>
  /** For the next step, whenever that comes. Starts no turn. */
  inject(message: Prompt, options: SendOptions | undefined): Effect.Effect<void, TurnError>
  inject(message: Prompt): Effect.Effect<void, TurnError>
  readonly queue: QueueService
  /** Answers an open request, and waits for the rest of its turn as `prompt` does. */
  answer(id: string, answer: RequestAnswer): Effect.Effect<TurnResult, TurnError | RequestError>
  readonly requests: RequestsService
  /**
   * Interrupts the open turn, closes its requests, and waits for its end. Queued prompts and steering are dropped
   * unless `keepInbox` is set; injected context always stays. The result is also a `void`, so a caller may still
   * return it as a `Promise<void>`.
   */
  cancel(options?: {
    readonly cause?: AbortCause
    readonly keepInbox?: boolean
  }): Effect.Effect<void & { readonly dropped: ReadonlyArray<UserMessage> }>
  /** Lets the running step finish, then ends the turn as `blocked`. */
  stopTurn(reason?: string): Effect.Effect<void>
  /** Waits until no turn is running or queued, or until a request is deferred. */
  readonly idle: Effect.Effect<void>
  /** Like `idle`, but also ends when the turn waits in the inbox. Gives how the last turn stands, if there is one. */
  readonly settled: Effect.Effect<TurnResult | undefined>

  /** Runs a slash command, and the turn that it asks for, if any. */
  command(line: string, options: CommandOptions | undefined): Effect.Effect<CommandResult, UnknownCommand | TurnError>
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

  /** Counts a plugin's own request to a model towards `usage` and the running turn's token budget. */
  addUsage(usage: Usage, source: string, model?: string): Effect.Effect<void, StoreError>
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
  /** Closing it now and resuming it later would change nothing: it is at rest, and holds nothing but its log. */
  readonly unloadable: boolean
  /**
   * Comes before `close`. Starts no further step or turn, and waits this long at most for the running step. A turn
   * that gets between two steps stays open in the log, and `Sessions.revive` goes on with it, within a day.
   * Its background subagents are drained too.
   */
  drain(within: Duration.DurationInput): Effect.Effect<void>
  /** Ends everything that the session started and waits for it. The log stays. */
  close(reason?: PointInput<"agent/session-end">["reason"]): Effect.Effect<void>
}

// These points are declared here to avoid an import cycle: they use `SessionHandle`, which uses every point.
declare module "./ExtensionPoints.js" {
  interface ExtensionPoints {
    /** Raised in the parent, before the child's first turn. */
    "subagent/start": Point<{ readonly child: SessionHandle; readonly provider: string }>
    "subagent/end": Point<{ readonly child: SessionHandle; readonly provider: string; readonly turn?: TurnResult }>
  }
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

  /**
   * Declares a service for one turn, such as the acting user. Provide it around `prompt` or `followup`. It is kept in
   * memory only, so a turn that goes on after a restart lacks it. With `logged`, its value must be JSON: it is written
   * to the log, and the turn has it in any process.
   */
  static readonly TurnTag = <const Name extends string>(
    name: Name,
    options?: { readonly logged?: boolean | undefined }
  ): (<Self, Shape>() => Context.TagClass<Self, `bridle/session/turn/${"logged" | "held"}/${Name}`, Shape>) =>
    Context.Tag(`bridle/session/turn/${options?.logged ? "logged" : "held"}/${name}`)
}
