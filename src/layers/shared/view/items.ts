import type { ToolKind } from "../../../services/CallDisplay.js"
import type { RequestOutcome } from "../../../services/DynamicPlugin.js"
import type { HookInvoked, HookResult } from "../../../services/HookRunner.js"
import type { Content, JsonObject, Usage, UserMessage } from "../../../services/Message.js"
import type { RunRequest } from "../../../services/RunRequest.js"
import type { EventType, TurnEndReason } from "../../../services/SessionEvent.js"
import type { Todo } from "../../../services/Todos.js"
import type { Interruption, Resolution, Waiting } from "../../../services/Waiting.js"

type DataOf<T> = T extends EventType<infer Data> ? Data : never

interface Keyed {
  /** Unique in its session, and the same through all of the item's changes. */
  readonly key: string
}

/** From a person, a webhook, a parent agent or a plugin, as `message.source` says. */
export interface MessageItem extends Keyed {
  readonly kind: "message"
  readonly message: UserMessage
  /** `queued` waits for a turn of its own, and `steering` for the next step. The model never saw a `dropped` one. */
  readonly state: "queued" | "steering" | "delivered" | "dropped"
  /** Why it was dropped. Absent if a listener refused or replaced it, and in the logs of release 0.1. */
  readonly cause?: "cancelled" | "withdrawn" | undefined
}

/** The model's words in one step. */
export interface ReplyItem extends Keyed {
  readonly kind: "reply"
  readonly text: string
  readonly reasoning: string
  /** `interrupted`: logged as far as it got. `abandoned`: its turn ended, and nothing of it was logged. */
  readonly state: "streaming" | "done" | "interrupted" | "abandoned"
  /** Calls follow it, so it is not the turn's answer. */
  readonly callsTools: boolean
  /** Set when a try fails, which discards the text so far. Cleared once the next try streams something. */
  readonly retry?: { readonly attempt: number; readonly delayMs: number; readonly reason: string } | undefined
}

/**
 * Until its result a call is `pending` (being judged), `waiting` for a person, or `running`. Then it is `completed` or
 * `failed`; `denied` by a rule or listener; `rejected` by a person; `expired` or `unanswered` for want of one;
 * `cancelled` before it started or while it waited; or `interrupted` as it ran, with an unknown outcome.
 */
export type CallState =
  | "pending"
  | "waiting"
  | "running"
  | "completed"
  | "failed"
  | "denied"
  | "rejected"
  | "expired"
  | "unanswered"
  | "cancelled"
  | "interrupted"

export interface CallResult {
  readonly content: ReadonlyArray<Content>
  readonly isError: boolean
  readonly code: string | undefined
  /** The tool's own, such as `diff`, `exitCode` or a subagent's `sessionId`. */
  readonly meta: JsonObject | undefined
}

export interface CallItem extends Keyed {
  readonly kind: "call"
  readonly callId: string
  readonly name: string
  readonly toolKind: ToolKind
  /** One line, to follow the name. It may be empty. */
  readonly title: string
  readonly paths: ReadonlyArray<string>
  /** The arguments after any rewrite. Undefined if the model's text was not a JSON object. */
  readonly arguments: JsonObject | undefined
  /** The model's own text. */
  readonly rawArguments: string
  readonly rewritten: boolean
  /** The plugin that made the call, if the model did not. */
  readonly caller: string | undefined
  readonly state: CallState
  /** The end of what it has printed, with terminal colours. Only from `watch`, and only until its result. */
  readonly output: string
  /** The last request that it made. */
  readonly request?: RequestItem | undefined
  readonly result?: CallResult | undefined
}

export interface RequestItem extends Keyed {
  readonly kind: "request"
  /** What was asked, and its `id`. */
  readonly waiting: Waiting
  readonly callId: string | undefined
  /** `unanswered`: nobody could be asked. */
  readonly state: "waiting" | "answered" | "expired" | "unanswered" | "cancelled"
  /** No answerer is deciding the request, so it waits for a person to find it. */
  readonly parked: boolean
  readonly resolution?: Resolution | undefined
  /** Who answered, if the program said. */
  readonly by?: string | undefined
  /** Why it closed with no answer. */
  readonly cause?: Interruption | undefined
}

export interface NoticeItem extends Keyed {
  readonly kind: "notice"
  readonly level: "info" | "warning"
  readonly text: string
}

export interface CommandItem extends Keyed {
  readonly kind: "command"
  /** With its slash and arguments. */
  readonly line: string
  readonly state: "running" | "completed" | "failed"
  readonly text: string
}

export interface HookItem extends Keyed {
  readonly kind: "hook"
  readonly hook: DataOf<typeof HookInvoked>
  readonly result?: DataOf<typeof HookResult> | undefined
  /** Bridle stopped while it ran, so no result will come. */
  readonly interrupted?: boolean | undefined
}

/** A run of a dynamic plugin that has an interface. */
export interface PluginRunItem extends Keyed {
  readonly kind: "plugin-run"
  readonly request: RunRequest
  readonly outcome?: RequestOutcome | undefined
}

export interface TodosItem extends Keyed {
  readonly kind: "todos"
  readonly todos: ReadonlyArray<Todo>
}

export interface TurnEndItem extends Keyed {
  readonly kind: "turn-end"
  readonly turn: number
  readonly reason: TurnEndReason
  readonly steps: number
  readonly usage: Usage
}

/** A change replaces the item's object, so an identical object needs no redrawing. Later versions may add kinds. */
export type Item =
  | MessageItem
  | ReplyItem
  | CallItem
  | RequestItem
  | NoticeItem
  | CommandItem
  | HookItem
  | PluginRunItem
  | TodosItem
  | TurnEndItem

export type ItemOf<Kind extends Item["kind"]> = Extract<Item, { readonly kind: Kind }>

/** An item that is new, or has changed from `previous`. */
export interface ViewChange {
  readonly item: Item
  readonly previous?: Item | undefined
  /** What a delta added to the item's `text`, `reasoning` or `output`. Absent if that was replaced as a whole. */
  readonly appended?: { readonly to: "text" | "reasoning" | "output"; readonly text: string } | undefined
}
