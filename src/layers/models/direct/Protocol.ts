import type { JsonObject } from "../../../services/Message.js"
import type { ToolSpec } from "../../../services/Models.js"
import type { Said } from "../aiSdk/prompt.js"
import type { StreamPart } from "../aiSdk/specification.js"
import type { ProviderRefusal } from "../failures.js"

/** What an event of a reply amounts to. */
export type ReplyEvent =
  | StreamPart
  | { readonly type: "refusal"; readonly refusal: ProviderRefusal }
  | { readonly type: "unreadable"; readonly kind: string }

/** The two parts of a provider's protocol that a step repeats: writing the conversation, and reading a reply. */
export interface Protocol {
  /** The field of a request that holds the conversation. */
  readonly field: string
  /** Whether `write` and `reader` are still correct under these options of the AI SDK's package. */
  readonly covers: (options: JsonObject) => boolean
  /** `settings` is the rest of the request. The first message never follows one from the same side. */
  readonly write: (messages: ReadonlyArray<Said>, settings: JsonObject) => ReadonlyArray<JsonObject>
  /** More fields for one conversation's requests. */
  readonly fieldsFor?: (conversationId: string, settings: JsonObject) => JsonObject
  /** Makes the reader of one reply. */
  readonly reader: (tools: ReadonlyArray<ToolSpec>, emit: (reading: ReplyEvent) => void) => (event: JsonObject) => void
}

type Tokens = { readonly [Kind in "input" | "output" | "cacheRead" | "cacheWrite"]: number | undefined }

export type Finish = Extract<StreamPart, { type: "finish" }>

export const usageOf = ({ input, output, cacheRead, cacheWrite }: Tokens): Finish["usage"] => ({
  inputTokens: { total: input, noCache: undefined, cacheRead, cacheWrite },
  outputTokens: { total: output, text: undefined, reasoning: undefined }
})
