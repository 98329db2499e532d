import type * as Effect from "effect/Effect"
import type { ApprovalRequest } from "./Approval.js"
import type { Content, JsonObject, UserMessage } from "./Message.js"
import type { ModelError } from "./Models.js"
import type { Access, SandboxMode } from "./Permissions.js"
import type { TurnEndReason } from "./SessionEvent.js"
import type { Skill } from "./Skill.js"
import type { Outcome } from "./Tool.js"
import type { TurnError } from "./Turn.js"

export interface CallInfo {
  readonly callId: string
  readonly name: string
  /** As JSON, with any rewrite so far. They have passed the tool's Schema. */
  readonly arguments: JsonObject
  readonly access: Access | undefined
  /** The plugin that made the call, if the model did not. */
  readonly caller: string | undefined
}

export interface Verdict {
  /** Leave it out to pass, which is not an allow. An allow covers only the arguments that it saw or wrote. */
  readonly decision?: "allow" | "ask" | "deny" | undefined
  readonly reason?: string | undefined
  /** Replaces the arguments, which are then decoded and judged again. */
  readonly arguments?: JsonObject | undefined
  /** Runs the call under this mode if it is narrower than the session's, and refuses any escalation. */
  readonly sandbox?: SandboxMode | undefined
  /** Reaches the model at the next step. */
  readonly context?: ReadonlyArray<UserMessage> | undefined
}

export interface FinishedCall {
  readonly call: CallInfo
  readonly outcome: Outcome
  /** False if the call was refused before its tool started. */
  readonly executed: boolean
  readonly durationMs: number
}

export interface Review {
  /** Replaces what the model is shown. */
  readonly content?: string | ReadonlyArray<Content> | undefined
  /** Replaces the result with an error that holds this feedback. */
  readonly block?: string | undefined
  readonly context?: ReadonlyArray<UserMessage> | undefined
}

export interface Point<Input, Output = never> {
  readonly input: Input
  readonly output: Output
}

interface Blocked {
  readonly block?: string | undefined
}

/** What an MCP server is told when it asks the person for input. */
export interface ElicitationAnswer {
  readonly action: "accept" | "decline" | "cancel"
  readonly content?: JsonObject | undefined
}

/**
 * Where a plugin can listen. Listeners are awaited one at a time: the host's, the preset's, then the session's. One
 * that returns nothing passes. One that fails is reported to the person and passes, except where noted.
 * A plugin adds points of its own by augmenting this interface, and raises them with `session.emit`.
 */
export interface ExtensionPoints {
  /** Before the session is handed to its opener, and again for the new preset's listeners after `recompose`. */
  "agent/session-start": Point<{ readonly source: "startup" | "resume" | "fork" | "clear" }>
  /** The last turn is over; the session's plugins are still there. */
  "agent/session-end": Point<{ readonly reason: "clear" | "exit" | "other" }>
  /**
   * Before each request, with the inbox messages that it would add. Tools and prompt are assembled afterwards.
   * `reject` drops the messages and ends the turn as `blocked`, and so does a listener that fails.
   */
  "agent/pre-step": Point<
    { readonly turn: number; readonly step: number; readonly messages: ReadonlyArray<UserMessage> },
    | { readonly kind: "enter"; readonly messages: ReadonlyArray<UserMessage> }
    | { readonly kind: "reject"; readonly reason?: string | undefined }
  >
  /** A turn that waited for a person goes on, perhaps in a new process. Register any tool that its calls need now. */
  "agent/turn-resume": Point<{ readonly turn: number }>
  /** A request failed for good. `retry` sends it again with the history as it is now, at most three times a step. */
  "agent/request-error": Point<{ readonly error: ModelError }, "retry">
  /** The model has nothing more to do. Steer the session to make it go on. */
  "agent/turn-stopping": Point<{ readonly turn: number; readonly text: string }>
  /** However the turn ended, just before `turn/end` is logged. Nothing interrupts it, and it must not wait for the turn. */
  "agent/turn-end": Point<{
    readonly turn: number
    readonly text: string
    readonly reason: TurnEndReason
    readonly error?: TurnError | undefined
  }>

  /** Every listener runs and the strictest verdict wins. One that fails denies the call. */
  "tools/pre-execute": Point<CallInfo, Verdict>
  /** Wraps the tool's body; the first listener is the outermost. One that fails fails the call. `sandbox` is the mode that it runs in. */
  "tools/execute": Point<
    { readonly call: CallInfo; readonly next: Effect.Effect<Outcome>; readonly sandbox?: SandboxMode | undefined },
    Outcome
  >
  /** Also for refused and failed calls. One that fails withholds the result, which it may have been there to redact. */
  "tools/post-execute": Point<FinishedCall, Review>
  /** The final, capped result. */
  "tools/result": Point<FinishedCall>
  /** All calls of one reply have their results. */
  "tools/batch-end": Point<{ readonly calls: ReadonlyArray<FinishedCall> }>

  /**
   * Before the person is asked, and never under policy `never`. A refusal, or a listener that fails, rejects the call.
   * An allow counts only when the cause is `rule` or `access`; its `arguments` meet the deny rules again.
   */
  "approval/request": Point<
    ApprovalRequest,
    | { readonly outcome: "allowed-once"; readonly arguments?: JsonObject | undefined }
    | { readonly outcome: "rejected"; readonly feedback?: string | undefined }
  >

  /**
   * Raised by a plugin that is about to work on what the turn has changed, outside any call, as a hook that formats
   * files does. Once it has finished, it runs what each listener returned.
   */
  "workspace/rework": Point<void, Effect.Effect<void>>

  /** A background job has ended, and its notice, if it gets one, is queued. */
  "job/end": Point<{ readonly id: string }>

  /** No command has this name yet. If a listener registers it, perhaps after waiting for a server, it runs. */
  "command/unknown": Point<{ readonly name: string }>
  /** A command is about to send `prompt` to the model. */
  "command/expand": Point<
    { readonly name: string; readonly args: string; readonly prompt: string },
    Blocked & { readonly context?: ReadonlyArray<UserMessage> | undefined }
  >
  "compaction/start": Point<{ readonly trigger: "manual" | "auto"; readonly instructions: string }, Blocked>
  /** `context` goes into the history right after the summary. Use it for text that a summary must not lose. */
  "compaction/end": Point<
    { readonly trigger: "manual" | "auto"; readonly summary: string },
    { readonly context?: ReadonlyArray<UserMessage> | undefined }
  >
  "instructions/loaded": Point<{
    readonly path: string
    readonly owner: "user" | "project"
    /** Absent for a file that every session here starts with. */
    readonly reason?: "import" | "folder" | "paths" | undefined
  }>
  /** Asks for the skills that the model may load. Of two with one name, the later listener's wins. */
  "skill/list": Point<void, ReadonlyArray<Skill>>
  /** A skill was invoked. `frontmatter` is its whole header; `trusted` says whether that may run code. */
  "skill/invoked": Point<{
    readonly name: string
    readonly path: string
    readonly frontmatter: JsonObject
    readonly trusted: boolean
  }>

  /** An MCP server asks for input. An answer takes the place of the person's. */
  "mcp/elicitation": Point<
    { readonly server: string; readonly message: string; readonly requestedSchema: JsonObject },
    ElicitationAnswer
  >
  /** The answer is about to be sent. Another replaces it. */
  "mcp/elicitation-result": Point<{ readonly server: string } & ElicitationAnswer, ElicitationAnswer>
}

export type PointName = keyof ExtensionPoints
export type PointInput<Name extends PointName> = ExtensionPoints[Name]["input"]
export type PointOutput<Name extends PointName> = ExtensionPoints[Name]["output"]

export type Listener<Name extends PointName, R> = (
  input: PointInput<Name>
) => Effect.Effect<PointOutput<Name> | void, unknown, R>
