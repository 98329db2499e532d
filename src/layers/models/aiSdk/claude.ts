// What Claude needs beyond the AI SDK's defaults, on Anthropic's own API and on the platforms that resell it.
import type { JsonObject, Usage } from "../../../services/Message.js"
import type { ModelError } from "../../../services/Models.js"
import { asObject } from "../../shared/text/json.js"
import { numberOr } from "../json.js"
import { claudeVersion } from "../providers.js"
import type { LanguageModel, StreamPart } from "./specification.js"

/**
 * Whether the model thinks by default, and signs each thinking block with the prompt, tools and all earlier messages.
 */
export const bindsThinking = ({ provider, modelId }: LanguageModel): boolean =>
  provider.includes("anthropic") && claudeVersion(modelId) >= (/fable|mythos/.test(modelId) ? 5.1 : 5.5)

/** Asks to be shown the thinking, and for a block whose prefix has changed to be dropped instead of refused. */
export const withThinkingDefaults = (byProvider: JsonObject): JsonObject => {
  const anthropic = asObject(byProvider["anthropic"])
  const thinking = {
    type: "adaptive",
    display: "summarized",
    blockBinding: { prefixMismatchBehavior: "drop_block" },
    ...asObject(anthropic["thinking"])
  }
  return thinking.type === "adaptive" ? { ...byProvider, anthropic: { ...anthropic, thinking } } : byProvider
}

/**
 * Whether a gateway refused the thinking-binding setting, because it does not know it or strips its beta header. The
 * error for a stale thinking block also names the setting, so that error is excluded.
 */
export const refusesBinding = ({ reason, message }: ModelError): boolean =>
  reason === "invalid-request" &&
  /block_binding|thinking-binding/.test(message) &&
  !message.includes("bound to a different")

const isPing = (part: StreamPart): boolean =>
  part.type === "ping" || (part.type === "raw" && asObject(part.rawValue)["type"] === "ping")

/** How long pings alone keep a request alive, while Claude thinks without showing it. */
const longestSilentThinkingMs = 60 * 60_000

/** Tells, for each part of one reply in turn, whether it shows that the model is still at work. */
export const progressOf = (model: LanguageModel): ((part: StreamPart) => boolean) => {
  let mayBeThinking = bindsThinking(model)
  let lastData = performance.now()
  return (part) => {
    if (part.type === "raw" || part.type === "ping") {
      return mayBeThinking && isPing(part) && performance.now() - lastData < longestSilentThinkingMs
    }
    lastData = performance.now()
    if (part.type.startsWith("reasoning")) mayBeThinking = true
    else if (/^(text|tool)/.test(part.type)) mayBeThinking = false
    return true
  }
}

/** The prompt's tokens, which Claude reports before its first word. */
export const usageAtStart = (event: unknown): Usage | undefined => {
  const { type, message } = asObject(event)
  if (type !== "message_start") return undefined
  const usage = asObject(asObject(message)["usage"])
  const cacheReadTokens = numberOr(usage["cache_read_input_tokens"]) ?? 0
  const cacheWriteTokens = numberOr(usage["cache_creation_input_tokens"]) ?? 0
  const inputTokens = (numberOr(usage["input_tokens"]) ?? 0) + cacheReadTokens + cacheWriteTokens
  return { inputTokens, outputTokens: 0, cacheReadTokens, cacheWriteTokens }
}
