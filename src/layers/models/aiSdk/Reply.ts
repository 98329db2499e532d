import type { LanguageModelV3StreamPart, LanguageModelV3Usage, SharedV3ProviderMetadata } from "@ai-sdk/provider"
import type { AssistantBlock, JsonObject, Usage } from "../../../services/Message.js"
import type { ModelDelta, ModelError, ModelReply } from "../../../services/Models.js"
import type { Target } from "../Endpoint.js"
import { failure, filtered, unfinished } from "../failures.js"

interface Passage {
  readonly type: "text" | "reasoning"
  text: string
  providerMetadata: Record<string, JsonObject>
}

const toUsage = ({ inputTokens, outputTokens }: LanguageModelV3Usage): Usage => ({
  inputTokens: inputTokens.total ?? 0,
  outputTokens: outputTokens.total ?? 0,
  ...(inputTokens.cacheRead !== undefined && { cacheReadTokens: inputTokens.cacheRead }),
  ...(inputTokens.cacheWrite !== undefined && { cacheWriteTokens: inputTokens.cacheWrite })
})

/** Gathers the parts of one reply. */
export class Reply {
  private readonly content: Array<AssistantBlock> = []
  private readonly passages = new Map<string, Passage>()
  private finish: Extract<LanguageModelV3StreamPart, { type: "finish" }> | undefined

  constructor(
    private readonly target: Target,
    private readonly onDelta: ((delta: ModelDelta) => void) | undefined
  ) {}

  add(part: LanguageModelV3StreamPart): void {
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
        return this.addToPassage("text", part)
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end":
        return this.addToPassage("reasoning", part)
      case "tool-call":
        if (part.providerExecuted === true) return
        return void this.content.push({
          type: "tool-call",
          id: part.toolCallId,
          name: part.toolName,
          arguments: part.input.trim() === "" ? "{}" : part.input,
          providerMetadata: { ...part.providerMetadata, bridle: { model: this.target.name } }
        })
      case "finish":
        this.finish = part
    }
  }

  result(): ModelReply | ModelError {
    const { target, finish, content } = this
    if (finish === undefined) return unfinished(target)
    const { unified, raw } = finish.finishReason
    if (unified === "other" && raw === undefined) return unfinished(target)
    if (unified === "error") return failure(target, "busy", `the reply ended with "${raw ?? unified}"`)
    if (unified === "content-filter") return filtered(target)
    if (raw === "model_context_window_exceeded") return failure(target, "context-overflow", "the reply did not fit")
    return { content, finish: unified === "length" ? "length" : "stop", usage: toUsage(finish.usage) }
  }

  private addToPassage(
    type: Passage["type"],
    part: { readonly id: string; readonly delta?: string; readonly providerMetadata?: SharedV3ProviderMetadata }
  ): void {
    const key = `${type} ${part.id}`
    let passage = this.passages.get(key)
    if (passage === undefined) {
      passage = { type, text: "", providerMetadata: { bridle: { model: this.target.name } } }
      this.passages.set(key, passage)
      this.content.push(passage)
    }
    for (const [provider, fields] of Object.entries(part.providerMetadata ?? {})) {
      passage.providerMetadata[provider] = { ...passage.providerMetadata[provider], ...fields }
    }
    if (!part.delta) return
    passage.text += part.delta
    this.onDelta?.({ kind: type, text: part.delta })
  }
}
