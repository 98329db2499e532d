/** The rows that provide `WebSearch`. Their addresses are the person's choice, so they may be private ones. */
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Plugin from "../../../services/Plugin.js"
import { type SearchResult, WebError, WebSearch } from "../../../services/Web.js"
import { isLoopback } from "../../shared/network/loopback.js"
import { oneLine } from "../../shared/text/clip.js"
import { hostOf } from "../../shared/network/hostSubject.js"
import { parseUrl } from "./url.js"

export interface ProviderConfig {
  readonly baseURL?: string | undefined
  readonly apiKey?: string | undefined
}

export type SearchPlugin = Plugin.Configurable<ProviderConfig, WebSearch>

interface Api<Body> {
  readonly name: string
  readonly baseURL?: string
  /** The variable that holds the key, and the header that takes it. */
  readonly key?: { readonly variable: string; readonly header: string }
  readonly request: (query: string, count: number) => { readonly path: string; readonly body?: unknown }
  readonly Body: Schema.Schema<Body>
  readonly results: (body: Body) => ReadonlyArray<SearchResult>
  /** What a 403 usually means. */
  readonly forbidden?: string
}

const Text = Schema.optional(Schema.NullOr(Schema.String))
const Hit = Schema.Struct({ url: Schema.String, title: Text, content: Text, description: Text, text: Text })
const Hits = Schema.Struct({ results: Schema.Array(Hit) })

const toResults = (hits: typeof Hits.Type | undefined): Array<SearchResult> =>
  (hits?.results ?? []).map(({ url, title, content, description, text }) => ({
    url,
    title: title ?? url,
    snippet: content ?? description ?? text ?? ""
  }))

const make = Effect.fnUntraced(function* <Body>(api: Api<Body>, config: ProviderConfig) {
  const baseURL = config.baseURL ?? api.baseURL
  if (baseURL === undefined) return yield* Effect.fail("Give baseURL, the address of the server.")
  const base = yield* parseUrl(baseURL.replace(/\/*$/, "/"))
  const key = config.apiKey ?? (api.key && (yield* Config.withDefault(Config.string(api.key.variable), ""))) ?? ""
  if (api.key && key === "") return yield* Effect.fail(`Set ${api.key.variable}, or give apiKey.`)
  const { connector, proxyFor } = yield* Effect.promise(() => import("./connector.js"))
  const network = yield* connector
  const fail = (why: string): WebError =>
    new WebError({ code: "WEB_SEARCH_FAILED", message: oneLine(key === "" ? why : why.replaceAll(key, "[key]"), 400) })

  const search = Effect.fnUntraced(function* (query: string, count: number) {
    const { path, body } = api.request(query, count)
    const url = new URL(path, base)
    const response = yield* network.send({
      url,
      addresses: undefined,
      proxy: isLoopback(url) ? undefined : proxyFor(url),
      headers: {
        accept: "application/json",
        "content-type": "application/json",
        ...(api.key && { [api.key.header]: key })
      },
      body: body === undefined ? undefined : JSON.stringify(body),
      maxBytes: 5_000_000
    })
    const text = new TextDecoder().decode(response.body)
    if (response.status !== 200) {
      return yield* fail(
        `${base.host} answered ${response.status}. ${(response.status === 403 && api.forbidden) || text}`
      )
    }
    const decoded = Schema.decodeUnknown(Schema.parseJson(api.Body))(text)
    return api.results(yield* Effect.mapError(decoded, () => fail(`${base.host} gave no list of results: ${text}`)))
  })
  return WebSearch.of({
    host: hostOf(base),
    search: (query, count) => Effect.mapError(search(query, count), ({ message }) => fail(message))
  })
})

const row = <Body>(api: Api<Body>): SearchPlugin =>
  Plugin.make({
    name: `web-search-${api.name}`,
    config: Schema.Struct({ baseURL: Schema.optional(Schema.String), apiKey: Schema.optional(Schema.String) }),
    provides: [WebSearch],
    warnings: ({ apiKey }) => (apiKey !== undefined && api.key === undefined ? ["apiKey is not used."] : []),
    standing: (config) => Layer.effect(WebSearch, make(api, config))
  })

export const searxng: SearchPlugin = row({
  name: "searxng",
  request: (q) => ({ path: `search?${new URLSearchParams({ q, format: "json" }).toString()}` }),
  Body: Hits,
  results: toResults,
  forbidden: 'Its settings.yml may lack "json" under search.formats.'
})

export const brave: SearchPlugin = row({
  name: "brave",
  baseURL: "https://api.search.brave.com",
  key: { variable: "BRAVE_API_KEY", header: "x-subscription-token" },
  request: (q, count) => {
    const query = new URLSearchParams({ q, count: String(Math.min(count, 20)), text_decorations: "false" })
    return { path: `res/v1/web/search?${query.toString()}` }
  },
  Body: Schema.Struct({ type: Schema.String, web: Schema.optional(Hits) }),
  results: ({ web }) => toResults(web)
})

export const exa: SearchPlugin = row({
  name: "exa",
  baseURL: "https://api.exa.ai",
  key: { variable: "EXA_API_KEY", header: "x-api-key" },
  request: (query, numResults) => ({
    path: "search",
    body: { query, numResults, contents: { text: { maxCharacters: 600 } } }
  }),
  Body: Hits,
  results: toResults
})
