// How the session view's items look in the AI SDK's terms. The stream and the stored history share these.
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type {
  CallItem,
  CallState,
  Item,
  MessageItem,
  RequestItem,
  TurnEndItem
} from "../../../layers/shared/view/items.js"
import type { ApprovalRequest } from "../../../services/Approval.js"
import { type JsonObject, textOf } from "../../../services/Message.js"
import type { ChatOptions } from "../types.js"

/** What one caller may see and do. */
export interface Audience {
  readonly mayAnswer: (request: ApprovalRequest) => Effect.Effect<boolean>
  readonly describeFailure: NonNullable<ChatOptions["describeFailure"]>
}

/** Context that plugins add is for the model alone. */
export const isFromUser = (item: Item): item is MessageItem =>
  item.kind === "message" && item.message.source.kind === "user"

/** A call that waits behind another is hidden, since `useChat` sends answers only once no call of the step is open. */
export const isShownCall = (item: Item): item is CallItem =>
  item.kind === "call" && item.caller === undefined && (item.state !== "pending" || item.request !== undefined)

export const replyIdFor = (messageId: string): string => `${messageId}-reply`

/** A request that is someone else's to answer is not shown as one, so the page has no button that cannot work. */
export const isOffered = ({ state, parked, waiting }: RequestItem, audience: Audience): Effect.Effect<boolean> =>
  state === "waiting" && parked && waiting.kind === "approval"
    ? audience.mayAnswer(waiting.request)
    : Effect.succeed(false)

const endings: Partial<Record<CallState, string>> = {
  denied: "This call is not allowed.",
  expired: "Nobody answered in time, so this call did not run.",
  unanswered: "Nobody could be asked, so this call did not run.",
  cancelled: "This call was cancelled.",
  interrupted: "This call was interrupted, and may or may not have taken effect."
}

export type PartOutcome =
  | { readonly state: "output-available"; readonly output: unknown }
  | { readonly state: "output-error"; readonly errorText: string }
  | { readonly state: "output-denied" }

/** `undefined` until the call has a result. */
export const outcomeOf = ({ state, result }: CallItem, { describeFailure }: Audience): PartOutcome | undefined => {
  if (result === undefined) return undefined
  if (state === "rejected") return { state: "output-denied" }
  const text = textOf(result.content)
  if (state !== "completed") {
    return { state: "output-error", errorText: endings[state] ?? describeFailure({ of: "tool", message: text }) }
  }
  // The log has what the model was shown, which for an object or a list is its JSON.
  const parsed = /^[[{]/.test(text) ? Schema.decodeUnknownOption(Schema.parseJson())(text) : Option.none()
  return { state: "output-available", output: Option.getOrElse(parsed, () => text) }
}

/** A reply's `metadata`. `status` is how its turn ended, or else `running` or `waiting`. */
export const metadataOf = (
  { reason }: TurnEndItem,
  { describeFailure }: Audience
): { status: string; error?: string } =>
  reason.kind === "error"
    ? { status: reason.kind, error: describeFailure({ of: "turn", message: reason.message }) }
    : { status: reason.kind }

export const inputOf = (call: CallItem): JsonObject => call.arguments ?? {}
