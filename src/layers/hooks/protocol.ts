/** The neutral protocol. A dialect is a codec between it and one program: config in, payload out, reply in. */
import type * as Either from "effect/Either"
import type { CallInfo, ElicitationAnswer, FinishedCall, PointInput } from "../../services/ExtensionPoints.js"
import type { HookAction, HookDialect, HookExit, HookFailure } from "../../services/HookRunner.js"
import type { JobInfo } from "../../services/Jobs.js"
import type { JsonObject } from "../../services/Message.js"
import type { SessionHandle, TurnError } from "../../services/Session.js"
import type { BuiltInEvent } from "../../services/SessionEvent.js"
import type { SettingsService } from "../../services/Settings.js"
import type { Handler } from "./config/Handler.js"

export type ToolUse = Pick<CallInfo, "callId" | "name" | "arguments">

/** What happened, in Bridle's terms. In a subagent, `start` and `stop` mean the subagent's own start and stop. */
export type Occurrence =
  | { readonly kind: "start"; readonly source: PointInput<"agent/session-start">["source"] }
  | { readonly kind: "end"; readonly reason: PointInput<"agent/session-end">["reason"] }
  /** `typed` is the command that gave the text, if one did. */
  | { readonly kind: "prompt"; readonly text: string; readonly typed?: string | undefined }
  | ({ readonly kind: "expansion" } & PointInput<"command/expand">)
  | { readonly kind: "call"; readonly call: ToolUse }
  | { readonly kind: "approval"; readonly call: ToolUse }
  | ({ readonly kind: "result" } & FinishedCall)
  | { readonly kind: "batch"; readonly calls: ReadonlyArray<FinishedCall> }
  /** `active`: a hook has kept this turn going. `idleBlocks`: how many times since the last tool call. */
  | {
      readonly kind: "stop"
      readonly text: string
      readonly active: boolean
      readonly idleBlocks: number
      readonly runningJobs: ReadonlyArray<JobInfo>
    }
  | { readonly kind: "failure"; readonly message: string; readonly error: TurnError | undefined }
  | { readonly kind: "interrupt"; readonly cause: string }
  | { readonly kind: "notification"; readonly type: string; readonly message: string }
  | ({ readonly kind: "compacting" } & PointInput<"compaction/start">)
  | ({ readonly kind: "compacted" } & PointInput<"compaction/end">)
  | ({ readonly kind: "instructions" } & PointInput<"instructions/loaded">)
  | ({ readonly kind: "elicitation" } & PointInput<"mcp/elicitation">)
  | ({ readonly kind: "elicited" } & PointInput<"mcp/elicitation-result">)

/** An occurrence as one program would raise it. */
export interface NativeEvent {
  readonly name: string
  /** What matchers are tried on: a name and its aliases. */
  readonly subjects?: ReadonlyArray<string> | undefined
  readonly fields: JsonObject
}

/** Where a hook was written, and what that gives it. */
export interface HookSource {
  readonly file: string
  /** The plugin or skill that it belongs to. */
  readonly root?: string | undefined
  readonly kind: "settings" | "plugin" | "skill"
  readonly env: Readonly<Record<string, string>>
  /** More that `${NAME}` stands for in a command's `args`. */
  readonly placeholders?: Readonly<Record<string, string>> | undefined
  /** A plugin's own folder for state, made before its first hook runs. */
  readonly dataDir?: string | undefined
}

export interface Hook {
  readonly dialect: Dialect
  readonly source: HookSource
  readonly event: string
  /** Its place in the file, for messages, and as the indexes of its matcher group and of the handler in that. */
  readonly field: string
  readonly position: readonly [number, number]
  readonly matcher: string | undefined
  readonly matches: (subject: string) => boolean
  readonly handler: Handler
  readonly label: string
  readonly timeoutMs: number
}

/** What any number of hooks, of either dialect, ask for. Texts are worded as their reader is to get them. */
export interface HookOutcome {
  readonly decision?: "allow" | "ask" | "deny" | undefined
  readonly reason?: string | undefined
  /** The call's new arguments, in Bridle's form. */
  readonly arguments?: JsonObject | undefined
  /** Takes the place of the tool's output. Before a call, the tool does not run. */
  readonly output?: string | undefined
  /** For the model. */
  readonly context?: ReadonlyArray<string> | undefined
  /** Also for the model, but it is part of a decision, so it is dropped if the hook ran in the background. */
  readonly feedback?: ReadonlyArray<string> | undefined
  /** For the person. */
  readonly messages?: ReadonlyArray<string> | undefined
  /** What was wrong with a reply. Each completes "The hook …". */
  readonly warnings?: ReadonlyArray<string> | undefined
  readonly failed?: boolean | undefined
  /** Ends the turn after the running step. */
  readonly stop?: string | undefined
  /** Ends the turn at once. */
  readonly interrupt?: boolean | undefined
  readonly title?: string | undefined
  readonly firstPrompt?: string | undefined
  readonly reloadSkills?: boolean | undefined
  readonly elicitation?: ElicitationAnswer | undefined
  /** Logged with the hook's own result, where a terminal finds it. It is not merged with other hooks' outcomes. */
  readonly terminalSequence?: string | undefined
}

/** One run of one hook. */
export interface HookRun {
  readonly hook: Hook
  readonly occurrence: Occurrence
  readonly session: SessionHandle
}

/** What a payload says of the session. */
export interface HookSite {
  readonly session: SessionHandle
  /** The session's own transcript. `rootTranscript` is that of the root session, which differs for a subagent. */
  readonly transcript: string
  readonly rootTranscript: string
  readonly contextWindow: number | undefined
  /** The current folder of the session's persistent shell, if it has one. */
  readonly shellFolder: string | undefined
}

export interface TranscriptFormat {
  /** The transcript's path, relative to the root session's folder. */
  readonly fileName: (session: SessionHandle) => string
  /** Gives a function that is fed the session's events in order, and returns the rows for each. */
  readonly start: (session: SessionHandle, branch: string) => (event: BuiltInEvent) => ReadonlyArray<JsonObject>
}

export interface Dialect {
  readonly name: HookDialect

  /** The events that occur in Bridle. */
  readonly events: ReadonlyArray<string>
  /** The program's other events. */
  readonly absentEvents: ReadonlyArray<string>
  /** Events with nothing for a matcher to match. */
  readonly unmatchedEvents: ReadonlyArray<string>
  /** The handler fields that the program knows. */
  readonly handlerFields: ReadonlyArray<string>
  /** On the left, why the program would never match with it. */
  readonly matcher: (pattern: string, event: string) => Either.Either<(subject: string) => boolean, string>
  /** Why the program would not run this type of handler on this event, if it would not. */
  readonly refusesType: (type: string, event: string) => string | undefined
  readonly timeoutMs: (handler: Handler, event: string, usualMs: number) => number

  /** In the order that they fire. */
  readonly present: (occurrence: Occurrence, session: SessionHandle) => ReadonlyArray<NativeEvent>
  /** The fields that a payload has besides its event's own. */
  readonly envelope: (event: string, surroundings: HookSite) => JsonObject
  readonly action: (
    run: HookRun,
    payload: JsonObject,
    host: { readonly settings: SettingsService; readonly envFile: string }
  ) => HookAction
  readonly transcript: TranscriptFormat

  readonly read: (run: HookRun, result: HookExit | HookFailure) => HookOutcome
  /** The outcome, with `feedback`, if this exit of a background hook should wake the model. Otherwise undefined. */
  readonly rewake?: (run: HookRun, exit: HookExit) => HookOutcome | undefined
  /** If the text is too long for the model, gives a function from a file with the whole text to a short version. */
  readonly shorten: (text: string, hook: Hook) => ((file: string) => string) | undefined
  readonly traits: {
    /** Hooks in a plugin's manifest add to its `hooks/hooks.json`. Otherwise they take its place. */
    readonly manifestAddsHooks: boolean
    /** The same handler in several settings runs once. */
    readonly runsDuplicatesOnce: boolean
    /** Whether replies are taken in the order that they came, with the last denial's reason, or in the config's. */
    readonly replyOrder: "finished" | "config"
    /** A first line of `{"async":true}` sends a command to the background. */
    readonly asyncHandshake: boolean
    /** A background hook's `systemMessage` goes to the model. */
    readonly lateMessagesReachModel: boolean
    readonly maxBackground: number
  }
}

/** The session at the top of a chain of subagents. */
export const rootOf = (session: SessionHandle): SessionHandle => (session.parent ? rootOf(session.parent) : session)

export const placeOf = ({ source, field }: Hook): string => `${source.file}: ${field}`
