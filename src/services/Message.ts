import * as Schema from "effect/Schema"

export const ImageMediaType = Schema.Literal("image/png", "image/jpeg", "image/gif", "image/webp")
export type ImageMediaType = typeof ImageMediaType.Type

/** Names stored bytes. Logs and messages carry this, never the bytes. */
export const AttachmentRef = Schema.Struct({
  attachmentId: Schema.String.pipe(Schema.pattern(/^sha256:[0-9a-f]{64}$/)),
  mediaType: ImageMediaType,
  bytes: Schema.Number,
  name: Schema.optional(Schema.String)
})
export type AttachmentRef = typeof AttachmentRef.Type

export const JsonObject = Schema.Record({ key: Schema.String, value: Schema.Unknown })
export type JsonObject = typeof JsonObject.Type

export const TextBlock = Schema.Struct({ type: Schema.Literal("text"), text: Schema.String })
export type TextBlock = typeof TextBlock.Type

export const ImageBlock = Schema.Struct({ type: Schema.Literal("image"), attachment: AttachmentRef })
export type ImageBlock = typeof ImageBlock.Type

/** What a person or a tool can show the model. */
export const Content = Schema.Union(TextBlock, ImageBlock)
export type Content = typeof Content.Type

/** Whatever the provider wants handed back with a block, such as a signature. */
const providerMetadata = Schema.optional(Schema.Record({ key: Schema.String, value: JsonObject }))

export const ToolCallBlock = Schema.Struct({
  type: Schema.Literal("tool-call"),
  id: Schema.String,
  name: Schema.String,
  /** The model's own JSON text, which may be broken. */
  arguments: Schema.String,
  providerMetadata
})
export type ToolCallBlock = typeof ToolCallBlock.Type

export const AssistantBlock = Schema.Union(
  Schema.Struct({ type: Schema.Literal("text"), text: Schema.String, providerMetadata }),
  Schema.Struct({ type: Schema.Literal("reasoning"), text: Schema.String, providerMetadata }),
  ToolCallBlock
)
export type AssistantBlock = typeof AssistantBlock.Type

/** Who wrote a user-role message: `user`, `plugin`, or another producer's kind, with fields of its own. */
export const MessageSource = Schema.Struct(
  { kind: Schema.String, plugin: Schema.optional(Schema.String) },
  { key: Schema.String, value: Schema.Unknown }
)
export type MessageSource = typeof MessageSource.Type

export const UserMessage = Schema.Struct({
  id: Schema.String,
  role: Schema.Literal("user"),
  content: Schema.Array(Content),
  source: MessageSource
})
export type UserMessage = typeof UserMessage.Type

export const AssistantMessage = Schema.Struct({
  role: Schema.Literal("assistant"),
  content: Schema.Array(AssistantBlock)
})
export type AssistantMessage = typeof AssistantMessage.Type

export const ToolMessage = Schema.Struct({
  role: Schema.Literal("tool"),
  callId: Schema.String,
  name: Schema.String,
  content: Schema.Array(Content),
  isError: Schema.Boolean
})
export type ToolMessage = typeof ToolMessage.Type

export type Message = UserMessage | AssistantMessage | ToolMessage

/** `inputTokens` is the whole prompt, cached or not. */
export const Usage = Schema.Struct({
  inputTokens: Schema.Number,
  outputTokens: Schema.Number,
  cacheReadTokens: Schema.optional(Schema.Number),
  cacheWriteTokens: Schema.optional(Schema.Number),
  /** In dollars. Absent if the price of any of these tokens is unknown. */
  cost: Schema.optional(Schema.Number),
  /** Some of the tokens were not reported, as for a cancelled reply, and are worked out from the size of the text. */
  estimated: Schema.optional(Schema.Boolean)
})
export type Usage = typeof Usage.Type

export const noUsage: Usage = { inputTokens: 0, outputTokens: 0 }

export const hasTokens = ({ inputTokens, outputTokens }: Usage): boolean => inputTokens + outputTokens > 0

const isUnpriced = (usage: Usage): boolean => usage.cost === undefined && hasTokens(usage)

export const addUsage = (a: Usage, b: Usage): Usage => {
  const isPriced = (a.cost ?? b.cost) !== undefined && !isUnpriced(a) && !isUnpriced(b)
  return {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    cacheReadTokens: (a.cacheReadTokens ?? 0) + (b.cacheReadTokens ?? 0),
    cacheWriteTokens: (a.cacheWriteTokens ?? 0) + (b.cacheWriteTokens ?? 0),
    ...(isPriced && { cost: roundCost((a.cost ?? 0) + (b.cost ?? 0)) }),
    ...((a.estimated || b.estimated) && { estimated: true })
  }
}

/** Rounds away floating-point error, so that ten replies of $0.10 reach a limit of $1. */
export const roundCost = (dollars: number): number => Math.round(dollars * 1e12) / 1e12

export const toContent = (content: string | ReadonlyArray<Content>): ReadonlyArray<Content> =>
  typeof content === "string" ? [{ type: "text", text: content }] : content

/** The text blocks, one after another on their own lines. */
export const textOf = (blocks: ReadonlyArray<Content | AssistantBlock>): string =>
  blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n")

export const userMessage = (
  content: string | ReadonlyArray<Content>,
  source: MessageSource = { kind: "user" }
): UserMessage => ({ id: crypto.randomUUID(), role: "user", content: toContent(content), source })

/** Context that a plugin adds for the model. */
export const pluginMessage = (plugin: string, content: string | ReadonlyArray<Content>): UserMessage =>
  userMessage(content, { kind: "plugin", plugin })
