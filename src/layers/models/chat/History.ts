import {
  type AssistantMessage,
  type Content,
  type JsonObject,
  type Message,
  textOf
} from "../../../services/Message.js"
import { imageNote, type LoadedImages, whyNotLoaded } from "../images.js"
import { replayedArguments, wellFormedJson } from "../json.js"
import type { ReasoningField } from "./Reply.js"

type Part =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "image_url"; readonly image_url: { readonly url: string } }

export interface Dialect {
  readonly model: string
  readonly images: boolean
  /** Where the server wants reasoning back. If unknown, it goes back in the field that this model sent it in. */
  readonly reasoningField: ReasoningField | undefined
}

const textIn = (parts: ReadonlyArray<Part>): string =>
  parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n")

/** One conversation as Chat Completions messages. Each is encoded once, so a step costs the same however late it is. */
export class History {
  /** How many of the conversation's messages have been added. */
  count = 0
  private buffer = Buffer.alloc(0)
  private length = 0
  private reasoningField: ReasoningField | undefined

  constructor(private readonly dialect: Dialect) {
    this.reasoningField = dialect.reasoningField
  }

  /** The messages' JSON, with commas between. Later additions never change these bytes. */
  get bytes(): Buffer {
    return this.buffer.subarray(0, this.length)
  }

  add(messages: ReadonlyArray<Message>, images: LoadedImages): void {
    // A tool message cannot hold images, and nothing may come between the results of one step.
    let shown: Array<Part> = []
    for (const [position, message] of messages.entries()) {
      if (message.role === "assistant") this.addAssistant(message)
      else {
        const parts = message.content.map((block) => this.toPart(block, images))
        const pictures = parts.filter((part) => part.type === "image_url")
        if (message.role === "user") this.write({ role: "user", content: pictures.length > 0 ? parts : textIn(parts) })
        else {
          const content = textIn(parts) || (pictures.length > 0 ? "The image follows." : "")
          this.write({ role: "tool", tool_call_id: message.callId, content })
          if (pictures.length > 0) shown.push({ type: "text", text: `From tool call ${message.callId}:` }, ...pictures)
        }
      }
      if (shown.length > 0 && messages[position + 1]?.role !== "tool") {
        this.write({ role: "user", content: shown })
        shown = []
      }
    }
    this.count += messages.length
  }

  private toPart(block: Content, images: LoadedImages): Part {
    if (block.type === "text") return { type: "text", text: block.text }
    const data = images.get(block.attachment.attachmentId)
    return data === undefined
      ? { type: "text", text: imageNote(block.attachment, whyNotLoaded(this.dialect.images)) }
      : { type: "image_url", image_url: { url: `data:${block.attachment.mediaType};base64,${data}` } }
  }

  private addAssistant({ content: blocks }: AssistantMessage): void {
    const calls: Array<JsonObject> = []
    let reasoning = ""
    for (const block of blocks) {
      if (block.type === "tool-call") {
        const input = wellFormedJson(replayedArguments(block.arguments))
        calls.push({ id: block.id, type: "function", function: { name: block.name, arguments: input } })
      } else if (block.type === "reasoning") {
        reasoning += block.text
        const origin = block.providerMetadata?.["chatCompletions"]
        if (origin?.["model"] === this.dialect.model) {
          this.reasoningField ??= origin["field"] === "reasoning" ? "reasoning" : "reasoning_content"
        }
      }
    }
    const content = textOf(blocks)
    if (content.trim() === "" && calls.length === 0) return
    const message: Record<string, unknown> = { role: "assistant", content }
    // DeepSeek refuses an assistant message without the field, even one that had no reasoning.
    if (this.reasoningField !== undefined) message[this.reasoningField] = reasoning
    if (calls.length > 0) message["tool_calls"] = calls
    this.write(message)
  }

  private write(message: JsonObject): void {
    const json = (this.length === 0 ? "" : ",") + wellFormedJson(message)
    const needed = this.length + Buffer.byteLength(json)
    if (needed > this.buffer.length) {
      const larger = Buffer.allocUnsafeSlow(Math.max(1024, Math.ceil(needed * 1.5)))
      this.buffer.copy(larger, 0, 0, this.length)
      this.buffer = larger
    }
    this.length += this.buffer.write(json, this.length)
  }
}
