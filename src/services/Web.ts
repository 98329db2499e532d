import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"

export class WebError extends Data.TaggedError("WebError")<{
  /** For the log, such as `WEB_FETCH_TOO_LARGE`. */
  readonly code: string
  readonly message: string
}> {}

export interface WebRequest {
  readonly url: URL
  /** The only addresses to connect to, in order. They have been checked, so the host's name is not looked up again. */
  readonly addresses: ReadonlyArray<string> | undefined
  /** Takes the place of `addresses`. */
  readonly proxy: string | undefined
  readonly headers: Readonly<Record<string, string>>
  /** Makes it a POST. */
  readonly body?: string | undefined
  /** The size limit of the response's body, once it is decompressed. */
  readonly maxBytes: number
}

export interface WebResponse {
  readonly status: number
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string>>
  readonly body: Uint8Array
}

export interface WebConnectorService {
  /** Every address of a host name. */
  readonly resolve: (host: string) => Effect.Effect<ReadonlyArray<string>, WebError>
  /** One exchange, which follows no redirect. Without `addresses` or `proxy`, it looks the host up itself. */
  readonly send: (request: WebRequest) => Effect.Effect<WebResponse, WebError>
  /** Changes where a command under an allow-list connects, after its address was checked. By default, no change. */
  readonly reroute?:
    ((address: string, port: number) => { readonly address: string; readonly port: number }) | undefined
}

/** How the web tools, and commands under an allow-list, reach the network. It is optional: without one, they use this machine's. */
export class WebConnector extends Context.Tag("bridle/host/WebConnector")<WebConnector, WebConnectorService>() {}

export interface SearchResult {
  readonly url: string
  readonly title: string
  readonly snippet: string
}

export interface WebSearchService {
  /** Where the queries go. Rules and grants see it as `web_search(domain:HOST)`. */
  readonly host: string
  /** A failure's message goes to the model. */
  readonly search: (query: string, maxResults: number) => Effect.Effect<ReadonlyArray<SearchResult>, unknown>
}

/** A search provider. `tool-web` offers `web_search` when a plugin of the host, or an earlier row, provides one. */
export class WebSearch extends Context.Tag("bridle/WebSearch")<WebSearch, WebSearchService>() {}
