import type {
  LanguageModelV3Message,
  LanguageModelV3Prompt,
  LanguageModelV3ToolResultOutput,
  SharedV3ProviderOptions
} from "@ai-sdk/provider"
import type { AssistantBlock, Content, JsonObject, Message, ToolMessage } from "../../../services/Message.js"
import type { ModelRequest } from "../../../services/Models.js"
import { asObject, parseJson } from "../../shared/text/json.js"
import { imageNote, type LoadedImages, whyNotLoaded } from "../images/ImageLoader.js"
import { replayedArguments, wellFormedJson } from "../json.js"

/** A message of the conversation. */
export type Said = Exclude<LanguageModelV3Message, { role: "system" }>

type AssistantPart = Extract<LanguageModelV3Message, { role: "assistant" }>["content"][number]

type Shown =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "file"; readonly data: string; readonly mediaType: string }

export interface Reader {
  readonly model: string
  readonly takesImages: boolean
  readonly images: LoadedImages
}

/** Both are JSON objects by provider; the SDK's type only spells out that their values are JSON too. */
export const toProviderOptions = (byProvider: JsonObject): SharedV3ProviderOptions =>
  byProvider as SharedV3ProviderOptions

export const wellFormed = (value: JsonObject): JsonObject => asObject(parseJson(wellFormedJson(value)))

/** Anthropic caches only up to a marker. Other providers ignore it. */
const cacheMarker = { anthropic: { cacheControl: { type: "ephemeral" } } }

/** An id from another provider may hold characters that Anthropic refuses, or be too long for OpenAI. */
const portableId = (id: string): string =>
  id.replace(/[^\w-]/g, (character) => `_${character.charCodeAt(0).toString(16)}`).slice(-64)

const toShown = (content: ReadonlyArray<Content>, { images, takesImages }: Reader): Array<Shown> =>
  content.flatMap((block): Array<Shown> => {
    if (block.type === "text")
      return block.text.trim() === "" ? [] : [{ type: "text", text: block.text.toWellFormed() }]
    const image = images.get(block.attachment.attachmentId)
    return image === undefined
      ? [{ type: "text", text: imageNote(block.attachment, whyNotLoaded(takesImages)).toWellFormed() }]
      : [{ type: "file", ...image }]
  })

const toOutput = ({ content, isError }: ToolMessage, reader: Reader): LanguageModelV3ToolResultOutput => {
  const parts = toShown(content, reader)
  if (parts.every((part) => part.type === "text")) {
    return { type: isError ? "error-text" : "text", value: parts.map(({ text }) => text).join("\n") || "(no output)" }
  }
  return {
    type: "content",
    value: parts.map((part) => (part.type === "text" ? part : { ...part, type: "image-data" }))
  }
}

/** Signatures and encrypted reasoning are good only for the model that made them. */
const toAssistantParts = (block: AssistantBlock, model: string): Array<AssistantPart> => {
  const { bridle, ...metadata } = block.providerMetadata ?? {}
  const own = bridle?.["model"] === model
  const handedBack = own && { providerOptions: toProviderOptions(metadata) }
  if (block.type === "tool-call") {
    const input = wellFormed(replayedArguments(block.arguments))
    return [{ type: "tool-call", toolCallId: portableId(block.id), toolName: block.name, input, ...handedBack }]
  }
  const kept = block.type === "reasoning" ? own : block.text.trim() !== ""
  return kept ? [{ type: block.type, text: block.text.toWellFormed(), ...handedBack }] : []
}

/** Gives nothing for a reply that holds nothing to hand back. */
export const toSaid = (message: Message, reader: Reader): Array<Said> => {
  switch (message.role) {
    case "user": {
      const content = toShown(message.content, reader)
      return [{ role: "user", content: content.length > 0 ? content : [{ type: "text", text: "(empty message)" }] }]
    }
    case "assistant": {
      const content = message.content.flatMap((block) => toAssistantParts(block, reader.model))
      return content.some(({ type }) => type !== "reasoning") ? [{ role: "assistant", content }] : []
    }
    case "tool": {
      const call = { toolCallId: portableId(message.callId), toolName: message.name }
      return [{ role: "tool", content: [{ type: "tool-result", ...call, output: toOutput(message, reader) }] }]
    }
  }
}

/**
 * Marks the end of this request and of the previous one, so the cached prefix is found however many blocks follow it.
 */
export const withCacheMarkers = <M extends LanguageModelV3Message>(messages: ReadonlyArray<M>): Array<M> => {
  const marked = [messages.findLastIndex(({ role }) => role === "assistant") - 1, messages.length - 1]
  return messages.map((message, position) =>
    marked.includes(position) ? { ...message, providerOptions: cacheMarker } : message
  )
}

export const toPrompt = ({ system, messages }: ModelRequest, reader: Reader): LanguageModelV3Prompt => {
  const prompt: Array<LanguageModelV3Message> = []
  if (system.trim() !== "")
    prompt.push({ role: "system", content: system.toWellFormed(), providerOptions: cacheMarker })
  for (const message of messages.flatMap((each) => toSaid(each, reader))) {
    const last = prompt.at(-1)
    // Some providers want the results of one step in one message.
    if (message.role === "tool" && last?.role === "tool") last.content.push(...message.content)
    else prompt.push(message)
  }
  return withCacheMarkers(prompt)
}
