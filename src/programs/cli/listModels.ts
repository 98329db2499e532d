import * as Effect from "effect/Effect"
import { idsAt, lookUp } from "../../layers/models/catalogue.js"
import { servedBy } from "../../layers/models/served.js"
import { grouped } from "../../layers/shared/text/describeUsage.js"
import type { ModelPrice } from "../../services/Models.js"
import type { HostFlags } from "./flags.js"
import { type ModelAccess, accessTo } from "./models.js"
import { printAside, printJson, printNotice, printTable } from "./output.js"
import type { CliHandler } from "./parsing/command.js"
import { loadSetup, type Setup } from "./setup.js"

type ModelsInput = Partial<HostFlags> & { readonly json: boolean; readonly words: ReadonlyArray<string> }

interface KnownModel {
  readonly name: string
  readonly source: "catalogue" | "profile" | "server"
  readonly contextWindow?: number | undefined
}

/** `null` is unknown. */
interface ModelRow extends Omit<KnownModel, "contextWindow"> {
  readonly contextWindow: number | null
  readonly price: ModelPrice | null
}

const split = (name: string): { readonly provider: string; readonly id: string } => {
  const [provider = "", ...rest] = name.trim().split("/")
  return { provider, id: rest.join("/") }
}

/** Asks each server that the flags or the profile name. With no address for Ollama, its usual one is tried quietly. */
const fromServers = (
  { flags, model, profile }: Setup,
  named: ReadonlyArray<string>,
  access: (name: string) => ModelAccess
): Effect.Effect<Array<KnownModel>> => {
  // A base URL with no model names no provider, so ask it as an OpenAI-compatible server.
  const isBare = model === undefined && (flags.baseUrl ?? profile.values.baseUrl) !== undefined
  const triesOllama = !isBare && flags.baseUrl === undefined && !named.some((name) => name.startsWith("ollama/"))
  const names = [...(isBare ? ["openai-compatible/"] : []), ...named, ...(triesOllama ? ["ollama/"] : [])]
  const servers = new Map<string, Effect.Effect<Array<KnownModel>>>()
  for (const name of names) {
    const { provider } = split(name)
    const { options, withKeys } = access(name)
    if (provider !== "ollama" && provider !== "openai-compatible") continue
    const isGuess = name === "ollama/"
    const asked = withKeys(servedBy(provider, options)).pipe(
      Effect.map((served) =>
        served.map(({ id, contextWindow }): KnownModel => ({
          name: `${provider}/${id}`,
          source: "server",
          contextWindow
        }))
      ),
      Effect.catchAll(({ message }) =>
        Effect.as(isGuess ? Effect.void : printNotice({ level: "warning", text: message }), [])
      )
    )
    const address = `${provider} ${options.baseUrl}`
    if (!servers.has(address)) servers.set(address, asked)
  }
  return Effect.map(Effect.all([...servers.values()], { concurrency: "unbounded" }), (lists) => lists.flat())
}

const toRow = ({ name, source, contextWindow }: KnownModel, { options }: ModelAccess): ModelRow => {
  const baseUrl = URL.parse(options.baseUrl ?? "") ?? undefined
  const known = lookUp({ ...split(name), baseUrl })
  return {
    name,
    source,
    contextWindow: options.contextWindow ?? contextWindow ?? known.contextWindow ?? null,
    price: options.price ?? known.price ?? null
  }
}

const toCells = ({ name, source, contextWindow, price }: ModelRow): Array<string> => {
  const { input, output, cacheRead = input, cacheWrite = input } = price ?? {}
  const prices = [input, output, cacheRead, cacheWrite].map((each) =>
    each === undefined ? "unknown" : `$${each.toFixed(4).replace(/0{1,2}$/, "")}`
  )
  return [name, contextWindow === null ? "unknown" : grouped(contextWindow), ...prices, source]
}

export const listModels: CliHandler<ModelsInput> = (input) =>
  Effect.gen(function* () {
    const setup = yield* loadSetup(input)
    const { json, words } = input
    const access = accessTo(setup)
    const named = [
      ...(setup.model === undefined ? [] : [setup.model.trim()]),
      ...Object.keys(setup.profile.values.models ?? {})
    ]
    // OpenRouter has hundreds of models, which would bury the rest. List them only for a search or for JSON.
    const withOpenRouter = json || words.length > 0
    const hosted = ["anthropic", "openai", "google", "deepseek", ...(withOpenRouter ? ["openrouter"] : [])]
    const found: Array<KnownModel> = [
      ...hosted.flatMap((provider) =>
        idsAt(provider).map((id): KnownModel => ({ name: `${provider}/${id}`, source: "catalogue" }))
      ),
      ...named.map((name): KnownModel => ({ name, source: "profile" })),
      ...(yield* fromServers(setup, named, access))
    ]
    const rows = [...new Map(found.map((each) => [each.name, each])).values()]
      .filter(({ name }) => words.every((word) => name.toLowerCase().includes(word.toLowerCase())))
      .map((each) => toRow(each, access(each.name)))

    if (json) return yield* printJson(rows)
    if (rows.length === 0) return yield* printAside(`No model's name has ${words.join(" and ")} in it.`)
    yield* printTable(["NAME", "WINDOW", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "FROM"], rows.map(toCells))
    const more = withOpenRouter ? "" : ' For OpenRouter\'s models, see "bridle models openrouter".'
    return yield* printAside(
      `Prices are for a million tokens. Some rise for long prompts, or at busy hours.${more}`,
      "dim"
    )
  })
