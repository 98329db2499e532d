import { McpError } from "../../../services/McpConnector.js"
import { oneLine } from "../../shared/text/clip.js"
import { asObject, asString, parseJson } from "../../shared/text/json.js"
import { headerMismatch, unsupportedRevision } from "./errors.js"
import { answeredId, failRequest, isRequestId, malformed, type RequestId, toMessage } from "./messages.js"
import { type Fetch, networkError } from "./network.js"
import { readEvents, readText } from "./replyBody.js"
import type { Transport } from "./sdk.js"

export interface HttpWatchOptions {
  readonly fetch: Fetch
  readonly maxBytes: number
  readonly onLost: (error: McpError) => void
  readonly receiver: Pick<Transport, "onmessage">
}

const errorBodyBytes = 64 * 1024
const errorTextLength = 1_000
const legacyHint = "The old HTTP+SSE transport is not supported. Use the server's Streamable HTTP address, often /mcp."

const asMcpError = (error: unknown): McpError => (error instanceof McpError ? error : networkError(error))

const isEventStream = ({ headers }: Response): boolean =>
  /^text\/event-stream\b/i.test(headers.get("content-type") ?? "")

const isRedirect = ({ status }: Response): boolean => status >= 300 && status < 400

const isSessionRefusal = ({ status }: Response): boolean => status === 404 || status === 400

const isModern = ({ headers }: RequestInit): boolean => new Headers(headers).has("mcp-method")

const expired = (): McpError => new McpError({ reason: "expired", message: "It no longer knows this session." })

const cut = (): McpError => new McpError({ reason: "lost", message: "Its reply ended before the answer came." })

/** The SDK takes a 405 to mean that the server offers no stream, and does not try to open it again. */
const noStream = (): Response => new Response(null, { status: 405 })

interface OpenRequest {
  readonly abort: AbortController
  /** Whether a reply that was cut can be resumed. Only the legacy protocol allows that. */
  readonly resumable: boolean
  /** The server's own requests that came in its reply. */
  readonly asked: Set<RequestId>
}

/**
 * The `fetch` under the SDK's Streamable HTTP transport. By itself that transport notices neither a dead server, an
 * expired session nor a cut reply, has no size limit, and leaves a cancelled request's socket open.
 */
export class HttpWatch {
  /** Requests that await an answer. */
  readonly #open = new Map<RequestId, OpenRequest>()
  /** The request that each ended stream was answering, by the event id that the SDK will resume it from. */
  readonly #resumable = new Map<string, RequestId>()
  #hadStandingStream = false

  constructor(private readonly options: HttpWatchOptions) {}

  readonly fetch: Fetch = async (url, init = {}) => {
    if (init.method === "GET") return this.#listen(url, init)
    const { id, method, params } = asObject(parseJson(asString(init.body) ?? ""))
    if (method !== undefined && isRequestId(id)) return this.#request(url, init, id, method)
    const { requestId } = asObject(params)
    if (method === "notifications/cancelled" && isRequestId(requestId)) this.abandon(requestId)
    return this.#send(url, init)
  }

  /** Closes the socket of a request that nobody waits for any more. */
  abandon(id: RequestId | undefined): void {
    if (id === undefined) return
    this.#open.get(id)?.abort.abort()
    this.#open.delete(id)
  }

  abandonAll(): void {
    for (const id of this.#open.keys()) this.abandon(id)
  }

  originOf(serversRequest: RequestId): RequestId | undefined {
    return [...this.#open].find(([, { asked }]) => asked.has(serversRequest))?.[0]
  }

  async #send(url: string | URL, init: RequestInit): Promise<Response> {
    try {
      return await this.options.fetch(url, init)
    } catch (cause) {
      const error = asMcpError(cause)
      // Report the lost connection only after this request has failed as `unavailable`. Otherwise it would fail with an
      // unknown outcome, as the other requests do.
      if (error.reason === "unavailable") setImmediate(() => this.options.onLost(error))
      throw error
    }
  }

  async #request(url: string | URL, init: RequestInit, id: RequestId, method: unknown): Promise<Response> {
    const abort = new AbortController()
    this.#open.set(id, { abort, resumable: !isModern(init), asked: new Set() })
    try {
      const response = await this.#send(url, { ...init, signal: abort.signal })
      if (isRedirect(response)) return response
      if (!response.ok) {
        const body = await readText(response, errorBodyBytes).catch(() => "")
        const { error } = asObject(parseJson(body))
        const { code } = asObject(error)
        if (response.status >= 500 || (code !== unsupportedRevision && code !== headerMismatch)) {
          throw await this.#refusal(url, init, { method, status: response.status, body })
        }
        this.#open.delete(id)
        return Response.json({ jsonrpc: "2.0", id, error })
      }
      if (isEventStream(response)) return this.#follow(response, id, undefined)
      const text = await readText(response, this.options.maxBytes)
      const answers = [parseJson(text)].flat().filter((value) => String(answeredId(value)) === String(id))
      const message = toMessage(answers[0])
      if (message === undefined) throw malformed()
      this.#open.delete(id)
      const headers = new Headers(response.headers)
      headers.set("content-type", "application/json")
      return new Response(JSON.stringify(message), { headers })
    } catch (error) {
      this.#open.delete(id)
      throw asMcpError(error)
    }
  }

  async #refusal(
    url: string | URL,
    init: RequestInit,
    { method, status, body }: { readonly method: unknown; readonly status: number; readonly body: string }
  ): Promise<McpError> {
    const inSession = new Headers(init.headers).has("mcp-session-id")
    if (inSession && (status === 404 || (status === 400 && (await this.#refusesPing(url, init))))) return expired()
    const detail = asString(asObject(asObject(parseJson(body))["error"])["message"]) ?? body
    const legacy = !inSession && [404, 405].includes(status) && new URL(url).pathname.endsWith("/sse")
    const message = `It answered with HTTP ${status}. ${legacy ? legacyHint : oneLine(detail, errorTextLength)}`.trim()
    // If the modern health check is refused like this, an older server has replaced the one that was connected.
    if (method === "server/discover" && [400, 404, 405].includes(status))
      return new McpError({ reason: "expired", message })
    return new McpError({ reason: status >= 500 ? "lost" : "refused", message })
  }

  /** Some servers answer an unknown session with 400. A ping tells that from a request that really is bad. */
  async #refusesPing(url: string | URL, init: RequestInit): Promise<boolean> {
    const body = JSON.stringify({ jsonrpc: "2.0", id: crypto.randomUUID(), method: "ping" })
    const response = await this.#send(url, { ...init, body })
    await response.body?.cancel()
    return isSessionRefusal(response)
  }

  /** Opens the server's standing event stream, or resumes a reply that was cut. */
  async #listen(url: string | URL, init: RequestInit): Promise<Response> {
    const from = new Headers(init.headers).get("last-event-id") ?? undefined
    const id = from === undefined ? undefined : this.#resumable.get(from)
    const signal = id === undefined ? init.signal : this.#open.get(id)?.abort.signal
    const response =
      init.signal?.aborted || !signal ? noStream() : await this.#send(url, { ...init, signal }).catch(() => undefined)
    if (response !== undefined && isRedirect(response)) return response
    if (from !== undefined) this.#resumable.delete(from)
    if (response?.ok && isEventStream(response)) {
      this.#hadStandingStream ||= id === undefined
      return this.#follow(response, id, from)
    }
    await response?.body?.cancel()
    if (id !== undefined) this.#fail(id, cut())
    else if (this.#hadStandingStream && response && isSessionRefusal(response)) this.options.onLost(expired())
    else if (this.#hadStandingStream && response?.status !== 405) return new Response(null, { status: 503 })
    return noStream()
  }

  #follow(response: Response, id: RequestId | undefined, resumedFrom: string | undefined): Response {
    const events = readEvents(response, this.options.maxBytes, {
      resumedFrom,
      onMessage: (value) => this.#receive(value, id),
      onEnd: (lastEventId, error) => {
        if (id === undefined || !this.#open.has(id)) return id === undefined && !(error instanceof McpError)
        if (lastEventId === undefined || error instanceof McpError || !this.#open.get(id)?.resumable) {
          this.#fail(id, error instanceof McpError ? error : cut())
          return false
        }
        this.#resumable.set(lastEventId, id)
        return true
      }
    })
    return new Response(events, { headers: response.headers })
  }

  #receive(value: unknown, inReplyTo: RequestId | undefined): void {
    const [message, answered] = [toMessage(value), answeredId(value)]
    // Some servers send a numeric id back as text.
    const id = answered === undefined || this.#open.has(answered) ? answered : Number(answered)
    if (message === undefined) return id === undefined ? undefined : this.#fail(id, malformed())
    if (id !== undefined) this.#open.delete(id)
    else if (inReplyTo !== undefined && "id" in message && message.id !== undefined)
      this.#open.get(inReplyTo)?.asked.add(message.id)
    this.options.receiver.onmessage?.(message)
  }

  #fail(id: RequestId, error: McpError): void {
    if (this.#open.delete(id)) failRequest(this.options.receiver, id, error)
  }
}
