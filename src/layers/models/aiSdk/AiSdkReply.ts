import type { LanguageModelV3Usage, SharedV3ProviderMetadata } from "@ai-sdk/provider"
import type { AssistantBlock, JsonObject, Usage } from "../../../services/Message.js"
import type { GenerateOptions, ModelDelta, ModelError, ModelReply } from "../../../services/Models.js"
import { asObject } from "../../shared/text/json.js"
import type { Target } from "../Endpoint.js"
import { failure, filtered, unfinished, unreadable } from "../failures.js"
import { stringOr } from "../json.js"
import { callOverheadBytes, Tally } from "../Tally.js"
import { usageAtStart } from "./claude.js"
import type { StreamPart } from "./specification.js"

interface Passage {
  readonly type: "text" | "reasoning"
  text: string
  providerMetadata: Record<string, JsonObject>
}

const maxUnreadKinds = 10

const toUsage = ({ inputTokens, outputTokens }: LanguageModelV3Usage): Usage => ({
  inputTokens: inputTokens.total ?? 0,
  outputTokens: outputTokens.total ?? 0,
  ...(inputTokens.cacheRead !== undefined && { cacheReadTokens: inputTokens.cacheRead }),
  ...(inputTokens.cacheWrite !== undefined && { cacheWriteTokens: inputTokens.cacheWrite })
})

/** Gathers the parts of one reply. */
export class AiSdkReply {
  readonly tally: Tally
  /** The size so far of each call whose arguments are streamed, by its id. */
  private readonly argumentBytes = new Map<string, number>()
  private readonly unread = new Set<string>()
  private readonly content: Array<AssistantBlock> = []
  private readonly passages = new Map<string, Passage>()
  private finish: Extract<StreamPart, { type: "finish" }> | undefined

  constructor(
    private readonly target: Target,
    private readonly onDelta: ((delta: ModelDelta) => void) | undefined,
    private readonly onWarning: GenerateOptions["onWarning"]
  ) {
    this.tally = new Tally(target)
  }

  add(part: StreamPart): void {
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
        return this.addToPassage("text", part)
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end":
        return this.addToPassage("reasoning", part)
      case "tool-input-start":
        return this.tally.addOverhead(callOverheadBytes)
      case "tool-input-delta":
        return void this.argumentBytes.set(
          part.id,
          this.tally.addArguments(this.argumentBytes.get(part.id) ?? 0, part.delta)
        )
      case "tool-call":
        if (part.providerExecuted === true) return this.leaveOut("a call that the provider ran itself")
        if (!this.argumentBytes.delete(part.toolCallId)) this.tally.addArguments(0, part.input)
        this.tally.addOverhead(callOverheadBytes)
        return void this.content.push({
          type: "tool-call",
          id: part.toolCallId,
          name: part.toolName,
          arguments: part.input.trim() === "" ? "{}" : part.input,
          providerMetadata: { ...part.providerMetadata, bridle: { model: this.target.name } }
        })
      case "file":
      case "reasoning-file":
      case "source":
      case "custom":
        return this.leaveOut(part.type)
      case "raw":
        this.tally.usage ??= usageAtStart(part.rawValue)
        return
      case "finish":
        this.finish = part
        if (part.usage.outputTokens.total !== undefined) this.tally.usage = toUsage(part.usage)
    }
  }

  /** Notes content of a kind that a session cannot hold. */
  leaveOut(kind: string): void {
    if (this.unread.size < maxUnreadKinds) this.unread.add(kind)
  }

  isFinished(): boolean {
    return this.finish !== undefined
  }

  result(): ModelReply | ModelError {
    const { target, finish, content } = this
    if (finish === undefined) return unfinished(target)
    const { unified, raw } = finish.finishReason
    if (unified === "other" && raw === undefined) return unfinished(target)
    if (unified === "error" || unified === "interrupted")
      return failure(target, "busy", `the reply ended with "${raw ?? unified}"`)
    if (unified === "content-filter") {
      const { category, explanation } = asObject(finish.providerMetadata?.["anthropic"]?.["stopDetails"])
      return filtered(target, stringOr(category), stringOr(explanation))
    }
    if (raw === "model_context_window_exceeded") return failure(target, "context-overflow", "the reply did not fit")
    if (this.unread.size > 0) this.onWarning?.(unreadable(target, this.unread))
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
      this.tally.addOverhead(callOverheadBytes)
    }
    for (const [provider, fields] of Object.entries(part.providerMetadata ?? {})) {
      passage.providerMetadata[provider] = { ...passage.providerMetadata[provider], ...fields }
    }
    if (!part.delta) return
    this.tally.addText(part.delta)
    passage.text += part.delta
    this.onDelta?.({ kind: type, text: part.delta })
  }
}
