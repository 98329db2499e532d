import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { PointInput } from "./ExtensionPoints.js"
import type { JsonObject } from "./Message.js"
import type { SessionHandle } from "./Session.js"
import { define, type EventType } from "./SessionEvent.js"

export const HookDialect = Schema.Literal("claude-code", "codex")
export type HookDialect = typeof HookDialect.Type

/** One handler, with its placeholders filled in. */
export type HookAction =
  | {
      readonly type: "command"
      readonly argv: readonly [string, ...Array<string>]
      readonly cwd: string
      /** Laid over the host's environment less its secrets. */
      readonly env: Readonly<Record<string, string>>
      readonly stdin: string
    }
  | { readonly type: "http"; readonly url: string; readonly headers: Readonly<Record<string, string>> }
  /** A `model` that the host does not have gives way to the session's. */
  | { readonly type: "prompt"; readonly prompt: string; readonly model: string | undefined }
  | { readonly type: "mcp_tool"; readonly server: string; readonly tool: string; readonly input: JsonObject }

export interface HookRequest {
  readonly dialect: HookDialect
  /** As the hook's own program names it, such as `PreToolUse`. */
  readonly event: string
  /** The command, URL, prompt or tool, as the config has it. */
  readonly label: string
  readonly payload: JsonObject
  readonly action: HookAction
  readonly session: SessionHandle
  /** To be called with a command's first line of output as soon as it is whole: it may ask for the background. */
  readonly onFirstLine: (line: string) => void
}

/** An HTTP body, a tool's result or a model's answer is `stdout`, with code 0. */
export interface HookExit {
  readonly code: number
  readonly stdout: string
  readonly stderr: string
}

/** The handler gave no answer. The message completes "The hook …", as in "could not start: …". */
export class HookFailure extends Data.TaggedError("HookFailure")<{
  readonly message: string
  /** The start of an answer that was too long. It counts only if it blocks. */
  readonly partial?: HookExit | undefined
}> {}

export interface HookRunnerService {
  /**
   * Interrupted at the hook's deadline, which ends all that it started. What a hook leaves running when it exits by
   * itself may live until the Scope closes.
   */
  readonly run: (request: HookRequest) => Effect.Effect<HookExit, HookFailure, Scope.Scope>
}

/** Runs one hook handler. Matching, deadlines and the meaning of a reply are settled before and after it. */
export class HookRunner extends Context.Tag("bridle/host/HookRunner")<HookRunner, HookRunnerService>() {}

const run = { turn: Schema.Number, point: Schema.String, handlerId: Schema.String }

const InvokedData = Schema.Struct({
  ...run,
  dialect: HookDialect,
  label: Schema.String,
  /** The file and the field that it was written in. */
  source: Schema.String,
  matcher: Schema.optional(Schema.String),
  /** The hook's own words for a spinner. */
  statusMessage: Schema.optional(Schema.String)
})

/** Bells, window titles (OSC 0, 1, 2) and desktop notifications (OSC 9, 99, 777), and nothing else. */
export const TerminalSequence: Schema.Schema<string> = Schema.String.pipe(
  Schema.maxLength(4096),
  // To some terminals, a number after "9;" is a command.
  // oxlint-disable-next-line no-control-regex
  Schema.pattern(/^(?:\x07|\x1b\](?:[012];|9;(?!\d+(?:;|\p{Cc}))|99;|777;notify;)\P{Cc}*(?:\x07|\x1b\\))+$/u)
)

const ResultData = Schema.Struct({
  ...run,
  /** `error`: it failed or timed out, and the action went on. */
  decision: Schema.Literal("allow", "ask", "deny", "stop", "pass", "error", "cancelled"),
  exitCode: Schema.optional(Schema.Number),
  stderrSummary: Schema.optional(Schema.String),
  durationMs: Schema.Number,
  /** For an interactive terminal, to be written as it is. */
  terminalSequence: Schema.optional(TerminalSequence)
})

export const HookInvoked: EventType<typeof InvokedData.Type> = define("hook/invoked", InvokedData, { ignorable: true })

/** Has the `handlerId` of its `hook/invoked`. */
export const HookResult: EventType<typeof ResultData.Type> = define("hook/result", ResultData, { ignorable: true })

const SkillData = Schema.Struct({ path: Schema.String })

/** The hooks in this skill's frontmatter are active from here on. A host that cannot restore them does not resume. */
export const SkillHooksLoaded: EventType<typeof SkillData.Type> = define("hook/skill", SkillData, { ignorable: false })

declare module "./ExtensionPoints.js" {
  interface ExtensionPoints {
    /** A hook says that it has changed the skills on disk. */
    "skill/reload": { readonly input: Record<string, never>; readonly output: never }
    /** A plugin has looked for the session's skills, and can answer `skill/recall` from now on. */
    "skill/scanned": { readonly input: Record<string, never>; readonly output: never }
    /** Asks for the header of the skill in this file as it is now, without invoking it. */
    "skill/recall": { readonly input: { readonly path: string }; readonly output: PointInput<"skill/invoked"> }
  }
}
