import {
  type AssistantBlock,
  type AssistantMessage,
  type Content,
  type JsonObject,
  type Message,
  textOf
} from "../../../services/Message.js"
import { asObject } from "../../shared/text/json.js"
import { imageNote, type LoadedImages, whyNotLoaded } from "../images/ImageLoader.js"
import { replayedArguments, wellFormedJson } from "../json.js"
import { JsonList } from "../wire/JsonList.js"
import type { ChatDialect } from "./ChatDialect.js"
import type { ReasoningField } from "./ChatReply.js"

type Part =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "image_url"; readonly image_url: { readonly url: string } }

/** Gemini wants a signature on each step's first call. This is what its manual gives for a call that it did not make. */
const foreignCall = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } }

const textIn = (parts: ReadonlyArray<Part>): string =>
  parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n")

/** One conversation as Chat Completions messages. Each is encoded once, so a step costs the same however late it is. */
export class History {
  /** How many of the conversation's messages have been added. */
  count = 0
  private readonly list = new JsonList()
  private reasoningField: ReasoningField | undefined

  constructor(private readonly dialect: ChatDialect) {
    this.reasoningField = dialect.reasoningField
  }

  /** The messages' JSON, with commas between. Later additions never change these bytes. */
  get bytes(): Buffer {
    return this.list.bytes
  }

  add(messages: ReadonlyArray<Message>, images: LoadedImages): void {
    // A tool message cannot hold images, and nothing may come between the results of one step.
    let shown: Array<Part> = []
    for (const [position, message] of messages.entries()) {
      if (message.role === "assistant") this.addAssistant(message)
      else {
        const parts = message.content.map((block) => this.toPart(block, images))
        const pictures = parts.filter((part) => part.type === "image_url")
        if (message.role === "user")
          this.list.add({ role: "user", content: pictures.length > 0 ? parts : textIn(parts) })
        else {
          const content = textIn(parts) || (pictures.length > 0 ? "The image follows." : "")
          this.list.add({ role: "tool", tool_call_id: message.callId, content })
          if (pictures.length > 0) shown.push({ type: "text", text: `From tool call ${message.callId}:` }, ...pictures)
        }
      }
      if (shown.length > 0 && messages[position + 1]?.role !== "tool") {
        this.list.add({ role: "user", content: shown })
        shown = []
      }
    }
    this.count += messages.length
  }

  private toPart(block: Content, images: LoadedImages): Part {
    if (block.type === "text") return { type: "text", text: block.text }
    const image = images.get(block.attachment.attachmentId)
    return image === undefined
      ? { type: "text", text: imageNote(block.attachment, whyNotLoaded(this.dialect.images)) }
      : { type: "image_url", image_url: { url: `data:${image.mediaType};base64,${image.data}` } }
  }

  /** What this same model attached to a block. No other server could read it. */
  private originOf(block: AssistantBlock): JsonObject {
    const origin = block.providerMetadata?.["chatCompletions"]
    return origin?.["model"] === this.dialect.model ? origin : {}
  }

  private addAssistant({ content: blocks }: AssistantMessage): void {
    const { dialect } = this
    const calls: Array<JsonObject> = []
    let reasoning = ""
    let attached: JsonObject = {}
    for (const block of blocks) {
      const { field, fields } = this.originOf(block)
      if (block.type === "tool-call") {
        const input = wellFormedJson(replayedArguments(block.arguments))
        const extra = dialect.accepted({
          ...(dialect.signsCalls && calls.length === 0 && foreignCall),
          ...asObject(fields)
        })
        calls.push({ id: block.id, type: "function", function: { name: block.name, arguments: input }, ...extra })
      } else if (block.type === "reasoning") {
        reasoning += block.text
        attached = { ...attached, ...asObject(fields) }
        if (field === "reasoning" || field === "reasoning_content" || field === "thinking")
          this.reasoningField ??= field
      }
    }
    const content = textOf(blocks)
    if (content.trim() === "" && calls.length === 0) return
    const message: Record<string, unknown> = { role: "assistant", content, ...dialect.accepted(attached) }
    if (this.reasoningField === "thinking") {
      const asParts = (text: string): Array<Part> => (text === "" ? [] : [{ type: "text", text }])
      if (reasoning !== "")
        message["content"] = [{ type: "thinking", thinking: asParts(reasoning) }, ...asParts(content)]
    } else if (this.reasoningField !== undefined) {
      // DeepSeek refuses an assistant message without the field, even one that had no reasoning.
      message[this.reasoningField] = reasoning
    }
    if (calls.length > 0) message["tool_calls"] = calls
    this.list.add(message)
  }
}
