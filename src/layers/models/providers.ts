import type { ModelInfo } from "../../services/Models.js"

export type Provider = "deepseek" | "anthropic" | "openai" | "ollama" | "openai-compatible"

/** A provider with a `keyVariable` needs a key. No other provider is ever sent that variable's value. */
export const providers: Readonly<Record<Provider, { readonly baseUrl?: string; readonly keyVariable?: string }>> = {
  deepseek: { baseUrl: "https://api.deepseek.com", keyVariable: "DEEPSEEK_API_KEY" },
  anthropic: { baseUrl: "https://api.anthropic.com/v1", keyVariable: "ANTHROPIC_API_KEY" },
  openai: { baseUrl: "https://api.openai.com/v1", keyVariable: "OPENAI_API_KEY" },
  ollama: { baseUrl: "http://127.0.0.1:11434/v1" },
  "openai-compatible": {}
}

export const isProvider = (name: string): name is Provider => Object.hasOwn(providers, name)

// The first match wins. Where a family's models differ, the window is the smallest: compacting early is harmless.
const families: ReadonlyArray<readonly [RegExp, ModelInfo]> = [
  [/^deepseek\/deepseek-v4-pro/, { contextWindow: 1_000_000, images: false }],
  [/^deepseek\/deepseek-flash/, { contextWindow: 1_000_000, images: true }],
  [/^anthropic[^/]*\/claude-/, { contextWindow: 200_000, images: true }],
  [/^openai(\.\w+)?\/(gpt-4o|gpt-5.*-chat)/, { contextWindow: 128_000, images: true }],
  [/^openai(\.\w+)?\/gpt-4\.1/, { contextWindow: 1_000_000, images: true }],
  [/^openai(\.\w+)?\/gpt-5/, { contextWindow: 272_000, images: true }],
  [/^openai(\.\w+)?\/o3-mini/, { contextWindow: 200_000, images: false }],
  [/^openai(\.\w+)?\/o[34]/, { contextWindow: 200_000, images: true }]
]

export const knownModel = (name: string): ModelInfo | undefined => families.find(([family]) => family.test(name))?.[1]
