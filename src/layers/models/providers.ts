export type Provider = "deepseek" | "anthropic" | "openai" | "google" | "openrouter" | "ollama" | "openai-compatible"

interface Facts {
  readonly baseUrl?: string
  /**
   * The key's variables, the usual one first. A provider that has any needs a key. No other provider gets their values.
   */
  readonly keyVariables?: readonly [string, ...Array<string>]
  /** The largest request that it takes. */
  readonly requestBytes?: number
}

export const providers: Readonly<Record<Provider, Facts>> = {
  deepseek: { baseUrl: "https://api.deepseek.com", keyVariables: ["DEEPSEEK_API_KEY"] },
  anthropic: { baseUrl: "https://api.anthropic.com/v1", keyVariables: ["ANTHROPIC_API_KEY"], requestBytes: 32e6 },
  openai: { baseUrl: "https://api.openai.com/v1", keyVariables: ["OPENAI_API_KEY"], requestBytes: 50e6 },
  google: {
    baseUrl: "https://generativelanguage.googleapis.com/v1beta/openai",
    keyVariables: ["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"]
  },
  openrouter: { baseUrl: "https://openrouter.ai/api/v1", keyVariables: ["OPENROUTER_API_KEY"] },
  ollama: { baseUrl: "http://127.0.0.1:11434/v1" },
  "openai-compatible": {}
}

export const isProvider = (name: string): name is Provider => Object.hasOwn(providers, name)

/** Whether an address is at the provider's own service, whatever the model is called. */
export const isAt = (provider: Provider, { hostname }: URL): boolean =>
  hostname === URL.parse(providers[provider].baseUrl ?? "")?.hostname

/** The catalogue does not say which models take images. */
export const takesOnlyText = (name: string): boolean =>
  /^(deepseek\/deepseek-v4-pro|openai(\.\w+)?\/o3-mini)/.test(name)

/** Such as 5.5 for `claude-sonnet-5-5`, in any platform's spelling. 0 for other models, and for Claude 3. */
export const claudeVersion = (id: string): number => {
  const [, major = 0, minor = 0] = /claude-[a-z]+-(\d+)(?:[-.](\d)(?!\d))?/.exec(id) ?? []
  return Number(`${major}.${minor}`)
}
