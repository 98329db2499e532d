import type { RequestOutcome, RunRequest } from "../../../services/DynamicPlugin.js"
import type { HookInvoked, HookResult } from "../../../services/HookRunner.js"
import type { UserMessage } from "../../../services/Message.js"
import type { CoreEventData, EventType } from "../../../services/SessionEvent.js"
import type { Tone } from "../ui/parts.js"

type DataOf<T> = T extends EventType<infer Data> ? Data : never

/** One entry of a transcript. A change replaces it, so what is the same object needs no drawing. */
export type Item =
  | { readonly kind: "message"; readonly message: UserMessage }
  | { readonly kind: "text" | "reasoning"; readonly text: string }
  | {
      readonly kind: "tool"
      readonly call: CoreEventData<"tool/call">
      readonly rewritten?: boolean
      readonly approval?: CoreEventData<"approval/decided">["outcome"] | "asked"
      readonly result?: CoreEventData<"tool/result">
    }
  | { readonly kind: "hook"; readonly hook: DataOf<typeof HookInvoked>; readonly result?: DataOf<typeof HookResult> }
  | { readonly kind: "command"; readonly line: string; readonly result?: CoreEventData<"command/done"> }
  | { readonly kind: "run"; readonly request: RunRequest; readonly outcome?: RequestOutcome }
  | { readonly kind: "note"; readonly tone: Tone; readonly text: string }

export type ItemOf<Kind extends Item["kind"]> = Extract<Item, { readonly kind: Kind }>
