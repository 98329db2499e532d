import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { type AnyKey, baseUrlOf, type Options } from "../../layers/models/Endpoint.js"
import * as Model from "../../layers/models/Model.js"
import { type Provider, providers } from "../../layers/models/providers.js"
import { defaultLimits } from "../../services/Limits.js"
import { userMessage } from "../../services/Message.js"
import { storageLayer } from "../cli/hostLayer.js"
import { askKey, askProvider } from "../cli/login/dialogs.js"
import { keyFile, saveKey } from "../cli/login/keys.js"
import { accessTo } from "../cli/models.js"
import { modelsOf } from "../cli/offeredModels.js"
import { type Setup, variable } from "../cli/setup.js"
import { errorLines } from "./converse.js"
import { blank } from "./terminal/layout.js"
import type { Dialog, Terminal } from "./terminal/Terminal.js"

const askAddress = (dialog: Dialog, provider: Provider): Effect.Effect<string | undefined> => {
  const usual = providers[provider].baseUrl ?? "http://127.0.0.1:8080/v1"
  const typed = dialog.read([{ text: `The server's address. Enter alone is ${usual}.`, style: "bold" }], "Address: ")
  return Effect.map(typed, (text) => (text === undefined ? undefined : text.trim() || usual))
}

const check = (setup: Setup, name: string, options: Options<AnyKey>): Effect.Effect<unknown, unknown> =>
  Model.fromName(name, { ...options, stallTimeout: "2 minutes" }).pipe(
    Effect.flatMap(({ connect }) => connect),
    Effect.flatMap((client) =>
      client.generate({ system: "Be brief.", messages: [userMessage("Say OK.")], tools: [], maxOutputTokens: 16 })
    ),
    Effect.scoped,
    Effect.provide(storageLayer(setup))
  )

/** False if the person left. Nothing is saved before the model has answered. */
const attempt = (setup: Setup, dialog: Dialog): Effect.Effect<boolean, unknown> =>
  Effect.gen(function* () {
    const provider = yield* askProvider(dialog)
    if (provider === undefined) return false
    const { keyVariables } = providers[provider]
    const given = accessTo(setup)(`${provider}/`).options
    const asksAddress = keyVariables === undefined && given.baseUrl === undefined
    const baseUrl = asksAddress ? yield* askAddress(dialog, provider) : given.baseUrl
    if (asksAddress && baseUrl === undefined) return false
    yield* baseUrlOf(provider, "*", baseUrl)

    const known = accessTo({ ...setup, flags: { ...setup.flags, baseUrl } })(`${provider}/`).options
    const isInEnvironment = ["BRIDLE_API_KEY", ...(keyVariables ?? [])].some(variable)
    const ifEmpty = known.apiKey ? "keeps the stored one" : keyVariables ? undefined : "is for no key"
    const key = isInEnvironment || provider === "ollama" ? "" : yield* askKey(dialog, provider, ifEmpty)
    if (key === undefined) return false
    const options = key === "" ? known : { ...known, apiKey: Redacted.make(key), keySource: "what you typed" }

    const ids: Array<string> = yield* Effect.catchAll(modelsOf(provider, options), ({ message }) =>
      Effect.sync(() => (dialog.print([{ text: `warning: ${message}`, style: "yellow" }]), []))
    )
    const choices = ids.map((id) => ({ value: id, label: id }))
    const hint = [{ text: "Choose a model, or type its name.", style: "bold" } as const]
    const id = yield* dialog.read(hint, "Model: ", { choices, orTyped: true })
    if (id === undefined) return false
    const name = id.startsWith(`${provider}/`) && !ids.includes(id) ? id : `${provider}/${id}`

    dialog.print([{ text: `Checking ${name} with one short request…`, style: "dim" }])
    yield* check(setup, name, options)
    if (key !== "") yield* saveKey(setup.home, provider, { key, baseUrl })
    const { editYaml } = yield* Effect.promise(() => import("../../layers/shared/config/editYaml.js"))
    yield* editYaml(setup.profile.file, defaultLimits.configFileBytes, (document) => {
      document.set("model", name)
      if (baseUrl !== undefined) document.set("baseUrl", baseUrl)
    })
    const andKey = key === "" ? "" : `, and the key in ${keyFile(setup.home)}`
    dialog.print([{ text: `It answered. The model is saved in ${setup.profile.file}${andKey}.` }, blank])
    return true
  })

/** Asks which model to use, until one answers, and saves it in the profile. False if the person left instead. */
export const chooseModel = (setup: Setup, terminal: Terminal): Effect.Effect<boolean> =>
  terminal.dialog((dialog) => {
    dialog.print([{ text: "No model is set yet. Choose one now, or press Esc to leave.", style: "yellow" }])
    const reported = Effect.tapError(attempt(setup, dialog), (error) =>
      Effect.sync(() => dialog.print(errorLines(error)))
    )
    return Effect.eventually(reported)
  })
