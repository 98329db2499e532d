/// <reference lib="esnext.disposable" preserve="true" />
// The interfaces of `bridle/promises`. Nothing that this file imports may name an Effect type.
import type { StandardSchemaV1 } from "@standard-schema/spec"
import type {
  Answer,
  ApprovalAnswer,
  ApprovalRequest,
  Deferral,
  JsonObject,
  LoggedEvent,
  PermissionOptions,
  Preview,
  Question,
  SessionEvent,
  SessionHeader,
  SessionSummary,
  TurnLimits,
  TurnResult,
  Usage,
  Waiting
} from "./data.js"

type Awaitable<A> = A | PromiseLike<A>

/** What your code is told of the session that it runs for. */
export interface CallOrigin<Context = JsonObject> {
  /** What the session was opened or resumed with. */
  readonly context: Context
  readonly sessionId: string
  readonly owner: string | undefined
  /** Aborted when the turn is cancelled or the call times out. */
  readonly signal: AbortSignal
}

export interface ToolCall<Context = JsonObject> extends CallOrigin<Context> {
  /** Unique in its session. */
  readonly callId: string
}

export interface ToolOptions<Args, Context, GivenContext = Context> {
  readonly description: string
  /** An object's schema. */
  readonly parameters: StandardSchemaV1<unknown, Args>
  /** Shown to the model, for a schema that has no JSON form of its own. */
  readonly jsonSchema?: JsonObject | undefined
  /** What the tool needs of a session's `context`. Whoever opens or resumes a session must then give it. */
  readonly context?: StandardSchemaV1<GivenContext, Context> | undefined
  /** `external` needs approval. Any other tool runs unasked, unless a rule says otherwise. */
  readonly access?: "read" | "confined" | "external" | undefined
  /** Calls that are safe and next to each other in one reply run in parallel. */
  readonly concurrencySafe?: boolean | undefined
  /** In milliseconds. */
  readonly timeout?: number | undefined
  /** Shown to the person who is asked. If it throws, the call fails and nobody is asked. */
  readonly preview?: ((args: Args, call: ToolCall<Context>) => Awaitable<Preview>) | undefined
  /** The model gets a string as it is, anything else as JSON, and the message of what is thrown. */
  readonly execute: (args: Args, call: ToolCall<Context>) => unknown
}

/** From `tool`, or from `Tool.make` of `bridle`. */
export interface Tool<in Context = unknown> {
  readonly _tag: "Tool"
  readonly spec: { readonly name: string; readonly description: string; readonly parameters: JsonObject }
  readonly contextSchema?: StandardSchemaV1 | undefined
  /** Never set: it carries the type. */
  readonly needsContext?: (context: Context) => void
}

/** Any plugin, such as `Bash.plugin` of `bridle`. */
export interface Plugin {
  readonly _tag: "Plugin"
  readonly name: string
}

/** From one of the functions of `Model`. */
export interface ModelDefinition {
  readonly name: string
  readonly connect: unknown
}

/** The keys of an `mcp-client` row, which docs/mcp.md lists. */
export type McpServer = JsonObject &
  (
    | {
        readonly command: string
        readonly args?: ReadonlyArray<string>
        readonly env?: Readonly<Record<string, string>>
      }
    | { readonly url: string; readonly headers?: Readonly<Record<string, string>> }
  )

/** A hooks or settings file, or an event map as in such a file. */
export type Hooks = { readonly configPath: string } | { readonly hooks: JsonObject }

/** What an agent is made of. */
export interface Agent<Tools extends Tool<never> = Tool<never>> {
  readonly instructions?: string | undefined
  readonly tools?: ReadonlyArray<Tools> | undefined
  readonly plugins?: ReadonlyArray<Plugin> | undefined
  readonly mcpServers?: Readonly<Record<string, McpServer>> | undefined
  /** Config files of Claude Code, Cursor, VS Code or Codex. */
  readonly mcpFiles?: ReadonlyArray<string> | undefined
  readonly claudeCodeHooks?: Hooks | undefined
  readonly codexHooks?: Hooks | undefined
}

/** The parts of an `Agent` that are given here are in every session, whatever its preset. */
export interface HostOptions<
  Tools extends Tool<never> = Tool<never>,
  Presets = Record<string, Agent>,
  Context = JsonObject
>
  extends Agent<Tools>, PermissionOptions {
  readonly model?: ModelDefinition | undefined
  /** More models that sessions and presets can name. */
  readonly models?: ReadonlyArray<ModelDefinition> | undefined
  /** By id. */
  readonly presets?: Presets | undefined
  /** Folders of YAML presets. */
  readonly presetRoots?: ReadonlyArray<string> | undefined
  /** For sessions that name none. By default the first of `presets`, else `plain`, which has no tool of its own. */
  readonly preset?: string | undefined
  /** Stores logs and images in this folder. With neither this nor `database`, nothing outlives the process. */
  readonly home?: string | undefined
  /** Stores them in PostgreSQL: `postgres://USER:PASSWORD@HOST:PORT/NAME`. */
  readonly database?: string
  readonly workspace?: string | undefined
  /** Refuses any call that names no owner. */
  readonly requireOwner?: boolean | undefined
  /** docs/limits.md lists them. */
  readonly limits?: (TurnLimits & Readonly<Record<string, number>>) | undefined
  /** Answers for calls that need approval. Without it, or if it throws, they do not run. */
  readonly approve?:
    | "defer"
    | ((request: ApprovalRequest, caller: CallOrigin<Context>) => Awaitable<ApprovalAnswer | Deferral>)
    | undefined
  /** Answers the questions of `ask_user_question`, plan mode and MCP servers. */
  readonly ask?:
    | "defer"
    | ((questions: ReadonlyArray<Question>, caller: CallOrigin<Context>) => Awaitable<ReadonlyArray<Answer> | Deferral>)
    | undefined
  /** Warnings for a person, such as an MCP server that did not start. */
  readonly onNotice?:
    | ((notice: {
        readonly level: "info" | "warning"
        readonly text: string
        readonly sessionId?: string | undefined
      }) => void)
    | undefined
  /** From `bridle/testing`. Each takes the place of its service. */
  readonly fakes?: ReadonlyArray<{ readonly layer: unknown }> | undefined
}

type ToolsIn<A> = A extends { readonly tools: ReadonlyArray<infer Tools> } ? Tools : never

/** All that these tools and presets declare. */
export type ContextOf<Tools, Presets> = [Tools | ToolsIn<Presets[keyof Presets]>] extends [Tool<infer Context>]
  ? Context
  : never

export type WithContext<Context> = object extends Context
  ? { readonly context?: (Context & object) | undefined }
  : { readonly context: Context }

/** The options may be left out, unless they must have a context. */
type OptionsWith<Options, Context> = object extends Context
  ? [options?: Options & WithContext<Context>]
  : [options: Options & WithContext<Context>]

export interface Abortable {
  /** The promise rejects with its `reason`. */
  readonly signal?: AbortSignal | undefined
}

export interface Owned {
  /** Whose session it is. A session of another owner is not found. */
  readonly owner?: string | undefined
}

export interface ResumeOptions extends Owned, Abortable, PermissionOptions {
  readonly preset?: string | undefined
  /** The name of one of the host's models, or a model for this session alone. */
  readonly model?: ModelDefinition | string | undefined
  readonly limits?: TurnLimits | undefined
}

export interface OpenOptions extends ResumeOptions {
  readonly id?: string | undefined
  readonly title?: string | undefined
  readonly workspace?: string | undefined
}

export interface Host<Context = unknown> {
  open(...options: OptionsWith<OpenOptions, Context>): Promise<Session>
  /** A stored session. Those who resume the same one share it, and it closes with the last of them. */
  resume(id: string, ...options: OptionsWith<ResumeOptions, Context>): Promise<Session>
  /** As `resume`, but makes the session if there is none. */
  openOrResume(id: string, ...options: OptionsWith<Omit<OpenOptions, "id">, Context>): Promise<Session>
  fork(id: string, ...options: OptionsWith<Omit<OpenOptions, "workspace">, Context>): Promise<Session>
  list(query?: Owned & { readonly offset?: number; readonly limit?: number }): Promise<ReadonlyArray<SessionSummary>>
  read(
    id: string,
    options?: Owned
  ): Promise<{ readonly header: SessionHeader; readonly events: ReadonlyArray<LoggedEvent> }>
  /** The deferred requests of every session, oldest first. */
  waiting(options?: Owned): Promise<ReadonlyArray<Waiting>>
  delete(id: string, options?: Owned): Promise<void>
  /** Serves the AI SDK's `useChat`. */
  chatHandler(options?: ChatOptions): ChatHandler<Context>
  /** Closes its sessions, and ends all that they started. A deferred request stays in the log. */
  close(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}

export type Prompt =
  | string
  | { readonly text: string; readonly images: ReadonlyArray<{ readonly bytes: Uint8Array; readonly name?: string }> }

export interface SendOptions {
  /** A message whose id the session already has is not stored again. */
  readonly messageId?: string | undefined
}

export interface TypedOptions<Output> extends SendOptions, Abortable {
  readonly output: StandardSchemaV1<unknown, Output>
  /** Shown to the model, for a schema that has no JSON form of its own. */
  readonly jsonSchema?: JsonObject | undefined
}

export interface Session {
  readonly id: string
  readonly owner: string | undefined
  readonly title: string | undefined
  readonly status: "idle" | "running" | "closed"
  readonly usage: Usage
  readonly log: ReadonlyArray<LoggedEvent>
  /** Its open requests, oldest first. */
  readonly waiting: ReadonlyArray<Waiting>
  /** What the model would be offered now. */
  readonly tools: ReadonlyArray<Tool["spec"]>
  /** The model is asked for JSON that fits `output`, and is told what is wrong with an answer that does not. */
  prompt<Output>(prompt: Prompt, options: TypedOptions<Output>): Promise<TurnResult & { readonly output: Output }>
  /** Runs a turn to its end, or until a request is deferred. Aborting cancels the turn. */
  prompt(prompt: Prompt, options?: SendOptions & Abortable): Promise<TurnResult>
  /** Answers a deferred request, and waits for the rest of its turn as `prompt` does. */
  answer(id: string, answer: ApprovalAnswer | ReadonlyArray<Answer>, options?: Abortable): Promise<TurnResult>
  /** Queues a turn, and resolves once the message is stored. */
  followup(message: Prompt, options?: SendOptions): Promise<void>
  /** For the next step. Starts a turn if none is running. */
  steer(message: Prompt, options?: SendOptions): Promise<void>
  /** Adds context without starting a turn. */
  inject(message: Prompt, options?: SendOptions): Promise<void>
  /** Interrupts the open turn, closes its requests, and drops queued prompts. */
  cancel(): Promise<void>
  /** Waits until no turn is running or queued, or until a request is deferred. */
  idle(options?: Abortable): Promise<void>
  /** From now, or from the event numbered `from`. It ends after `close`, or when `signal` is aborted. */
  events(options?: Abortable & { readonly from?: number | undefined }): AsyncIterable<SessionEvent>
  command(
    line: string,
    options?: Abortable
  ): Promise<{ readonly kind: "success" | "error" | "blocked"; readonly text: string }>
  setModel(name: string): Promise<void>
  setPermissions(change: PermissionOptions): Promise<void>
  setTitle(title: string): Promise<void>
  /** The log stays. */
  close(): Promise<void>
  [Symbol.asyncDispose](): Promise<void>
}

export interface ChatOptions {
  /** Where it is mounted, which is `useChat`'s `api`. By default `/api/chat`. */
  readonly path?: string | undefined
  /** Whether the browser may answer this request. By default it may answer none. */
  readonly mayAnswer?:
    ((request: ApprovalRequest, caller: { readonly owner: string }) => Awaitable<boolean>) | undefined
  /** What the browser is told of a failure. By default, nothing of its cause. */
  readonly describeFailure?:
    ((failure: { readonly of: "tool" | "turn"; readonly message: string }) => string) | undefined
  /** By default 8 MiB. */
  readonly maxBodyBytes?: number | undefined
}

/** Who is asking, as your own authentication has it. The rest is as for `openOrResume`. */
export interface ChatCaller extends Omit<OpenOptions, "id" | "owner" | "signal"> {
  readonly owner: string
  /** For this caller, in place of the handler's. */
  readonly mayAnswer?: ChatOptions["mayAnswer"]
}

export interface ChatHandler<Context = unknown> {
  (request: Request, caller: ChatCaller & WithContext<Context>): Promise<Response>
  /** The session behind one of an owner's chats. */
  sessionId(owner: string, chatId: string): string
}
