import * as Schema from "effect/Schema"
import { ApprovalAnswer } from "./Approval.js"
import { ClientHalf, ClientReport, HostCall, PluginInfo, RunAnswer, RunResult } from "./DynamicPlugin.js"
import { Content, Usage, UserMessage } from "./Message.js"
import { ProgressEvent } from "./Progress.js"
import { ApprovalPolicy, GitMode, NetworkMode, SandboxMode } from "./Permissions.js"
import { Answer } from "./Question.js"
import { InboxTarget, SessionEvent, SessionHeader } from "./SessionEvent.js"
import { Resolution, Waiting } from "./Waiting.js"

export { Waiting }

const optionalString = Schema.optional(Schema.String)
const Nothing = Schema.Struct({})

/** `unloaded`: only its log is kept. Whatever needs more resumes it. */
export const SessionStatus = Schema.Literal("running", "idle", "unloaded")
export type SessionStatus = typeof SessionStatus.Type

export const SessionInfo = Schema.Struct({
  header: SessionHeader,
  status: SessionStatus,
  title: optionalString,
  preset: Schema.String,
  model: optionalString,
  /** 0 while the session is blank. */
  turn: Schema.Number,
  usage: Usage,
  /** The sequence number of the next event. */
  nextSeq: Schema.Number,
  /** How many requests wait for a person. Absent if none does. */
  waiting: Schema.optional(Schema.Number)
}).annotations({ identifier: "SessionInfo" })
export type SessionInfo = typeof SessionInfo.Type

const Delta = Schema.Struct({
  type: Schema.Literal("assistant/delta"),
  seq: Schema.optional(Schema.Undefined),
  data: Schema.Union(
    Schema.Struct({ kind: Schema.Literal("text", "reasoning"), text: Schema.String }),
    Schema.Struct({
      kind: Schema.Literal("retry"),
      attempt: Schema.Number,
      delayMs: Schema.Number,
      reason: Schema.String
    })
  )
})

/** The Schema of a `WatchedEvent`. */
export const WatchedEventSchema = Schema.Union(SessionEvent, Delta, ProgressEvent)

/** The Schema of an `McpStatus`. */
export const McpServerStatus = Schema.Struct({
  id: Schema.String,
  name: Schema.String,
  transport: Schema.Literal("stdio", "streamable-http"),
  state: Schema.Union(
    Schema.TaggedStruct("Connecting", {}),
    Schema.TaggedStruct("Connected", { since: Schema.Number }),
    Schema.TaggedStruct("Reconnecting", { attempt: Schema.Number, error: Schema.String }),
    Schema.TaggedStruct("Failed", {
      error: Schema.String,
      needsLogin: Schema.Boolean,
      inConfig: Schema.optional(Schema.Boolean)
    }),
    Schema.TaggedStruct("Closed", {})
  ),
  tools: Schema.Number,
  source: optionalString,
  revision: optionalString,
  preset: optionalString,
  workspace: optionalString,
  sessionId: optionalString
}).annotations({ identifier: "McpServerStatus" })
export type McpServerStatus = typeof McpServerStatus.Type

/** What is going on now. Two of them merge by joining their lists. */
export const Overview = Schema.Struct({
  live: Schema.Array(
    Schema.Struct({
      id: Schema.String,
      status: SessionStatus,
      title: optionalString,
      owner: optionalString,
      /** The session that delegated to it. */
      parentId: optionalString,
      /** Absent until the session has had a dynamic plugin. It differs after each change to one. */
      pluginsRevision: optionalString,
      /** A run waits for a page to load its client half. */
      awaitsPage: Schema.Boolean
    })
  ),
  /** Oldest first. */
  waiting: Schema.Array(Waiting),
  mcpServers: Schema.Array(McpServerStatus)
}).annotations({ identifier: "Overview" })
export type Overview = typeof Overview.Type

export const MessageId = Schema.String.pipe(Schema.minLength(1), Schema.maxLength(200))

/** The Schema of a `QueuedMessage`. */
export const QueuedMessage = Schema.Struct({ message: UserMessage, target: InboxTarget, startsTurn: Schema.Boolean })

const Prompt = Schema.Struct({ content: Schema.NonEmptyArray(Content), messageId: Schema.optional(MessageId) })
const Accepted = Schema.Struct({ accepted: Schema.Boolean })
/** `winner` is how the request had already ended. */
const Answered = Schema.Struct({ ...Accepted.fields, winner: Schema.optional(Resolution) })

/** All that can be asked of one session. Each input and output is a JSON object. */
export const operations = {
  /** Its caller chooses the id. Without a workspace, the first that is served. */
  create: {
    input: Schema.Struct({
      workspace: optionalString,
      preset: optionalString,
      model: optionalString,
      permission: optionalString,
      owner: Schema.optional(Schema.NonEmptyString),
      /** Single permission settings. Each overrides what the `permission` preset says. */
      knobs: Schema.optional(
        Schema.Struct({
          sandbox: SandboxMode,
          approval: ApprovalPolicy,
          network: NetworkMode,
          git: Schema.optional(GitMode)
        })
      ),
      title: optionalString
    }),
    output: SessionInfo
  },
  /** The session id of this operation is that of the new session. `from` is the session to copy. */
  fork: { input: Schema.Struct({ from: Schema.String, title: optionalString }), output: SessionInfo },
  describe: { input: Nothing, output: SessionInfo },
  delete: { input: Nothing, output: Nothing },
  /** Returns once the message is stored. */
  prompt: { input: Prompt, output: Nothing },
  steer: { input: Prompt, output: Nothing },
  cancel: { input: Nothing, output: Nothing },
  /** Cancels, and gives the waiting messages that it dropped. */
  stop: { input: Nothing, output: Schema.Struct({ dropped: Schema.Array(UserMessage) }) },
  queue: { input: Nothing, output: Schema.Struct({ messages: Schema.Array(QueuedMessage) }) },
  removeQueued: {
    input: Schema.Struct({ messageId: Schema.String }),
    output: Schema.Struct({ removed: Schema.Boolean })
  },
  /** Runs the messages that an earlier process left waiting. */
  startQueue: { input: Nothing, output: Nothing },
  /** Loads the session, so that it goes on with what is due: an answered call, an expiry or a promised message. */
  attend: { input: Schema.Struct({ startQueue: Schema.Boolean }), output: Nothing },
  recompose: { input: Schema.Struct({ preset: Schema.String }), output: SessionInfo },
  commands: {
    input: Nothing,
    output: Schema.Struct({
      commands: Schema.Array(Schema.Struct({ name: Schema.String, description: Schema.String, hint: optionalString }))
    })
  },
  /** Waits for the command, and for the turn that it starts. */
  command: {
    input: Schema.Struct({ line: Schema.String }),
    output: Schema.Struct({ kind: Schema.Literal("success", "error", "blocked"), text: Schema.String })
  },
  /**
   * Waits for neither the command nor its turn. `queued` means that the command gave a prompt, which has the images. A
   * repeated `messageId` runs nothing.
   */
  submitCommand: {
    input: Schema.Struct({ line: Schema.String, images: Schema.Array(Content), messageId: MessageId }),
    output: Schema.Struct({ queued: Schema.Boolean, blocked: optionalString })
  },
  /** Changes those that are given. `permission` names a permission preset. */
  configure: {
    input: Schema.Struct({
      title: Schema.optional(Schema.Trim.pipe(Schema.minLength(1), Schema.maxLength(200))),
      model: optionalString,
      permission: optionalString
    }),
    output: SessionInfo
  },
  /** The first answer is accepted. A later one, or one to an unknown request, is not. */
  answerApproval: { input: Schema.Struct({ id: Schema.String, answer: ApprovalAnswer }), output: Answered },
  answerQuestions: { input: Schema.Struct({ id: Schema.String, answers: Schema.Array(Answer) }), output: Answered },
  answerRun: { input: Schema.Struct({ id: Schema.String, answer: RunAnswer }), output: Answered },
  plugins: {
    input: Nothing,
    output: Schema.Struct({ plugins: Schema.Array(PluginInfo), clientHalves: Schema.Array(ClientHalf) })
  },
  /** As the person. To roll back, run an older package. */
  runPlugin: { input: Schema.Struct({ pluginId: Schema.String, packageId: Schema.String }), output: RunResult },
  stopPlugin: { input: Schema.Struct({ pluginId: Schema.String }), output: Nothing },
  reportClient: { input: Schema.Struct({ pluginRunId: Schema.String, report: ClientReport }), output: Accepted },
  /** With `ticket: ""`, a slow call gives a ticket in place of its value. Ask again with that to collect it. */
  callHost: {
    input: Schema.Struct({ ...HostCall.fields, ticket: optionalString }),
    output: Schema.Struct({ value: Schema.optional(Schema.Unknown), ticket: optionalString })
  }
} as const

export type AnyOperation = keyof typeof operations

/** The operations of release 0.1. This union never grows, so a `switch` over it stays complete. */
export type Operation =
  | "create"
  | "fork"
  | "describe"
  | "delete"
  | "prompt"
  | "steer"
  | "cancel"
  | "recompose"
  | "commands"
  | "command"
  | "answerApproval"
  | "answerQuestions"
  | "answerRun"
  | "plugins"
  | "runPlugin"
  | "stopPlugin"
  | "reportClient"
  | "callHost"

export type Input<Name extends AnyOperation> = (typeof operations)[Name]["input"]["Type"]
export type Output<Name extends AnyOperation> = (typeof operations)[Name]["output"]["Type"]
