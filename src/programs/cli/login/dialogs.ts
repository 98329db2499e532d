import * as Effect from "effect/Effect"
import { isProvider, type Provider, providers } from "../../../layers/models/providers.js"
import type { Dialog } from "../../chat/terminal/Terminal.js"

/** Why the text is not a valid key, if it is not. The message never quotes the text, which may contain a key. */
export const keyFault = (key: string): string | undefined => {
  if (key === "") return "The key is empty."
  if (key.length > 8192 || /[^!-~]/.test(key)) return "That has spaces or characters that no key has. Copy it again."
  return /^["']|^[A-Z_]+_KEY=/.test(key) ? "Give the key alone, with no name or quotes." : undefined
}

export const askProvider = (dialog: Dialog): Effect.Effect<Provider | undefined> => {
  const choices = Object.entries(providers).map(([name, { keyVariables }]) => ({
    value: name,
    label: name,
    description: keyVariables === undefined ? "a server of your own" : "hosted, with a key"
  }))
  const chosen = dialog.read([{ text: "Choose a provider with the arrows, or type.", style: "bold" }], "Provider: ", {
    choices
  })
  return Effect.map(chosen, (name) => (name !== undefined && isProvider(name) ? name : undefined))
}

/** `ifEmpty` allows no key, and says what that means. */
export const askKey = (dialog: Dialog, provider: Provider, ifEmpty?: string): Effect.Effect<string | undefined> =>
  Effect.gen(function* () {
    let hint = `Paste your key for ${provider}. It is not shown.${ifEmpty ? ` Enter alone ${ifEmpty}.` : ""}`
    for (;;) {
      const key = (yield* dialog.read([{ text: hint, style: "bold" }], "Key: ", { secret: true }))?.trim()
      const fault = key === undefined || (key === "" && ifEmpty) ? undefined : keyFault(key)
      if (fault === undefined) return key
      hint = fault
    }
  })
