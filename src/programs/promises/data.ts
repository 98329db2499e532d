// The data that `bridle/promises` takes and gives, written out so that no type here needs Effect. The compiler checks
// each against the core's own, where the two meet.

export type JsonObject = Readonly<Record<string, unknown>>

export interface Usage {
  /** The whole prompt, cached or not. */
  readonly inputTokens: number
  readonly outputTokens: number
  readonly cacheReadTokens?: number | undefined
  readonly cacheWriteTokens?: number | undefined
  /** In dollars. Absent if a price is unknown. */
  readonly cost?: number | undefined
  readonly estimated?: boolean | undefined
}

export type Content =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "image"; readonly attachment: { readonly attachmentId: string; readonly mediaType: string } }

export interface UserMessage {
  readonly id: string
  readonly role: "user"
  readonly content: ReadonlyArray<Content>
  /** `user`, unless a plugin or another agent wrote it. */
  readonly source: { readonly kind: string }
}

export interface AssistantMessage {
  readonly role: "assistant"
  readonly content: ReadonlyArray<
    | { readonly type: "text" | "reasoning"; readonly text: string }
    | { readonly type: "tool-call"; readonly id: string; readonly name: string; readonly arguments: string }
  >
}

export interface ToolMessage {
  readonly role: "tool"
  readonly callId: string
  readonly name: string
  readonly content: ReadonlyArray<Content>
  readonly isError: boolean
}

export type Message = UserMessage | AssistantMessage | ToolMessage

export interface Preview {
  readonly kind: "command" | "diff" | "source" | "text"
  readonly text: string
  readonly title?: string | undefined
}

export interface ApprovalRequest {
  readonly id: string
  readonly sessionId: string
  readonly toolName: string
  readonly callId: string
  /** Final: what is approved is what runs. */
  readonly arguments: JsonObject
  readonly cause: "listener" | "rule" | "access" | "escalation"
  readonly reason?: string | undefined
  readonly preview?: Preview | undefined
  /** The call asks for more than the sandbox allows. */
  readonly escalation?: { readonly mode: SandboxMode } | undefined
  /** The rules that an answer with `grant` would allow for the rest of the session. */
  readonly grant?: ReadonlyArray<string> | undefined
  readonly subagent?: { readonly sessionId: string; readonly title?: string | undefined } | undefined
}

export type ApprovalAnswer =
  | { readonly outcome: "allowed-once"; readonly grant?: boolean | undefined }
  /** `feedback` goes to the model. */
  | { readonly outcome: "rejected"; readonly feedback?: string | undefined }
  | { readonly outcome: "cancelled" | "unavailable" }

/** Leaves the request in the log, for `session.answer` in this process or a later one. */
export interface Deferral {
  readonly outcome: "deferred"
  /** In milliseconds. By default it waits for good. */
  readonly expiresIn?: number | undefined
}

export interface Question {
  readonly id: string
  readonly question: string
  readonly header?: string | undefined
  readonly detail?: string | undefined
  readonly options?: ReadonlyArray<{ readonly label: string; readonly description?: string | undefined }> | undefined
  readonly multiSelect?: boolean | undefined
}

export interface Answer {
  readonly id: string
  readonly selected: ReadonlyArray<string>
  readonly custom?: string | undefined
}

/** Something that a person has to answer. Times are epoch milliseconds. */
export type Waiting = {
  readonly id: string
  readonly sessionId: string
  readonly askedAt: number
  readonly expiresAt: number
} & (
  | { readonly kind: "approval"; readonly request: ApprovalRequest }
  | { readonly kind: "questions"; readonly questions: ReadonlyArray<Question> }
  | { readonly kind: "run" }
)

export interface TurnResult {
  /** The model's last words in this turn. */
  readonly text: string
  readonly stopReason: "completed" | "blocked" | "aborted" | "max-steps" | "max-tokens" | "token-budget"
  readonly stopMessage?: string | undefined
  /** With `blocked`: the turn is not over, and goes on when these are answered. */
  readonly waiting?: ReadonlyArray<Waiting> | undefined
  readonly steps: number
  readonly usage: Usage
}

export interface SessionHeader {
  readonly id: string
  readonly createdAt: number
  readonly cwd: string
  readonly agentPreset: string
  readonly owner?: string | undefined
  readonly parentSession?: string | undefined
}

export interface SessionSummary {
  readonly id: string
  readonly updatedAt: number
  readonly header?: SessionHeader | undefined
  readonly title?: string | undefined
  readonly damaged?: string | undefined
}

/** One line of a session's log. `isEvent` narrows it. */
export interface LoggedEvent {
  readonly type: string
  readonly seq: number
  readonly time: number
  readonly data: unknown
}

/** Part of a reply as it is written. After `retry`, the text and reasoning so far are void. */
export interface DeltaEvent {
  readonly type: "assistant/delta"
  readonly seq?: undefined
  readonly data:
    | { readonly kind: "text" | "reasoning"; readonly text: string }
    | { readonly kind: "retry"; readonly attempt: number; readonly delayMs: number; readonly reason: string }
}

export type SessionEvent = LoggedEvent | DeltaEvent

/** The events that most programs read. docs/session-log.md has them all. */
export interface EventData {
  "assistant/delta": DeltaEvent["data"]
  "turn/start": { readonly turn: number }
  "turn/end": { readonly turn: number; readonly reason: { readonly kind: string } }
  "user/message": UserMessage
  "assistant/message": { readonly message: AssistantMessage; readonly usage?: Usage | undefined }
  "tool/call": { readonly callId: string; readonly name: string; readonly arguments: string }
  "tool/result": { readonly message: ToolMessage; readonly meta?: JsonObject | undefined }
  "approval/asked": Omit<ApprovalRequest, "sessionId">
  "approval/decided": { readonly id: string; readonly outcome: ApprovalAnswer["outcome"] }
  "request/waiting": { readonly id: string }
}

export const isEvent = <Type extends keyof EventData>(
  event: SessionEvent,
  type: Type
): event is SessionEvent & { readonly type: Type; readonly data: EventData[Type] } => event.type === type

export type SandboxMode = "read-only" | "workspace-write" | "danger-full-access"

export interface PermissionOptions {
  readonly permission?: string | undefined
  readonly sandbox?: SandboxMode | undefined
  readonly approval?: "ask" | "never" | undefined
  readonly network?: "on" | "off" | undefined
  /** While the network is on, commands and the web tools reach only these hosts. */
  readonly allowDomains?: ReadonlyArray<string> | "any" | undefined
  readonly git?: "read" | "ask" | "write" | undefined
  readonly addDirs?: ReadonlyArray<string> | undefined
  readonly rules?: { readonly [Kind in "allow" | "ask" | "deny"]?: ReadonlyArray<string> | undefined } | undefined
}

export interface TurnLimits {
  readonly maxSteps?: number
  readonly tokenBudget?: number
  /** In dollars, for the whole session. */
  readonly maxCost?: number
  readonly maxOutputTokens?: number
}

/** Each error's fields, by its `_tag`. */
export interface ErrorFields {
  ModelError: { readonly reason: string; readonly model: string; readonly status?: number | undefined }
  StoreError: { readonly reason: "not-found" | "exists" | "locked" | "fenced" | "damaged" | "unavailable" }
  SessionError: { readonly reason: string; readonly sessionId: string }
  RequestError: { readonly reason: "not-found" | "closed" | "wrong-kind"; readonly winner?: { outcome: string } }
  NoTypedAnswer: { readonly turn: TurnResult }
  AttachmentError: { readonly code: string }
  ConfigError: unknown
  DatabaseError: unknown
  InvalidPermission: unknown
  PresetError: unknown
  UnknownCommand: unknown
}

/** What a promise rejects with, unless it was aborted or its caller made a mistake (`TypeError`). */
export type BridleError<Tag extends keyof ErrorFields = keyof ErrorFields> = {
  [T in Tag]: Error & { readonly _tag: T } & ErrorFields[T]
}[Tag]

export const isError = <Tag extends keyof ErrorFields>(error: unknown, tag: Tag): error is BridleError<Tag> =>
  error instanceof Error && "_tag" in error && error._tag === tag
