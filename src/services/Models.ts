import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Attachments } from "./Attachments.js"
import type { AssistantBlock, JsonObject, Message, Usage } from "./Message.js"

/** A tool as the model is told of it. The same tool is always the same object, so its encoding can be cached. */
export interface ToolSpec {
  readonly name: string
  readonly description: string
  readonly parameters: JsonObject
}

export interface ModelRequest {
  readonly system: string
  /**
   * A session passes the same array at every step and only ever appends to it; rewritten history is a new array.
   * So a client may cache its encoding by identity, and must copy it to keep it.
   */
  readonly messages: ReadonlyArray<Message>
  readonly tools: ReadonlyArray<ToolSpec>
  readonly maxOutputTokens?: number | undefined
}

/** Live progress of one request. After `retry`, the text and reasoning so far are void. */
export type ModelDelta =
  | { readonly kind: "text" | "reasoning"; readonly text: string }
  | { readonly kind: "retry"; readonly attempt: number; readonly delayMs: number; readonly reason: string }

export interface ModelReply {
  /** Call ids may be empty or repeated, as the provider sent them. The session replaces those. */
  readonly content: ReadonlyArray<AssistantBlock>
  /** `length`: cut by the output limit. */
  readonly finish: "stop" | "length"
  readonly usage: Usage
  /** The fallback that answered, if it was not the model that was asked. */
  readonly model?: string | undefined
}

export class ModelError extends Data.TaggedError("ModelError")<{
  /** Only `busy` and `connection` (refused, cut or stalled) are worth another try. */
  readonly reason:
    "authentication" | "no-credit" | "unknown-model" | "context-overflow" | "invalid-request" | "busy" | "connection"
  readonly model: string
  /** Says what to do about it. */
  readonly message: string
  readonly retryAfterMs?: number | undefined
  /** The HTTP status, if the provider gave one. */
  readonly status?: number | undefined
  readonly cause?: unknown
}> {}

export interface ModelInfo {
  /** In tokens, if known. */
  readonly contextWindow: number | undefined
  readonly images: boolean
}

/** In dollars for a million tokens. Cached tokens cost as much as other input, unless they have prices of their own. */
export interface ModelPrice {
  readonly input: number
  readonly output: number
  readonly cacheRead?: number | undefined
  readonly cacheWrite?: number | undefined
}

/** What has come of a reply so far. It changes as more arrives. */
export interface ReplyProgress {
  /** The size so far of the reply's text, reasoning and calls. */
  readonly bytes: number
  /** What the provider has reported. */
  readonly usage: Usage | undefined
}

/** The rest of what passes between a caller and a client. Callbacks must be quick and never throw. */
export interface GenerateOptions {
  /** The same for all requests of one conversation, so that a provider can route them to one cache. */
  readonly conversationId?: string | undefined
  /** One of the model's fallbacks to begin with, since those before it have just failed. */
  readonly startWith?: string | undefined
  /** The request goes on with a fallback. */
  readonly onFallback?: ((model: string, cause: ModelError) => void) | undefined
  /** A try used tokens and gave no reply: it was cancelled, or it broke off. */
  readonly onUnfinished?: ((usage: Usage, model: string) => void) | undefined
  /** For the person, as when a reply holds content that cannot be shown. */
  readonly onWarning?: ((text: string) => void) | undefined
  /** What the client's own `withAccount` gave for this request, so that it need not look again. */
  readonly account?: object | undefined
  /**
   * A client calls this as it sends each attempt, so that `Models` can estimate the usage of one that never finishes.
   */
  readonly onSent?: ((progress: ReplyProgress) => void) | undefined
}

export interface ModelClient {
  readonly info: Effect.Effect<ModelInfo>
  /** `onDelta` is called synchronously from the socket, and must be quick and never throw. */
  readonly generate: (
    request: ModelRequest,
    onDelta?: (delta: ModelDelta) => void,
    options?: GenerateOptions
  ) => Effect.Effect<ModelReply, ModelError>
  /** What one request with this usage costs now, in dollars. Absent if the price is unknown. */
  readonly cost?: ((usage: Usage) => number) | undefined
  /**
   * For a client whose key depends on the caller: runs `use` with an object that stands for the caller's key. Requests
   * with different accounts wait in different lines, so that one's rate limit does not hold up the others.
   */
  readonly withAccount?:
    (<A>(use: (account: object) => Effect.Effect<A, ModelError>) => Effect.Effect<A, ModelError>) | undefined
  /** The models that a request may go on with. */
  readonly fallback?: ReadonlyArray<string> | undefined
}

/** A model that a host can use, as `Model.deepseek(…)` and its siblings make it. */
export interface ModelDefinition {
  /** `PROVIDER/NAME`. Sessions log it, and find the model by it again on resume. */
  readonly name: string
  /** Runs once, on first use, and all sessions that have this object share the client. The client makes single attempts: `Models` adds the retries. */
  readonly connect: Effect.Effect<ModelClient, ModelError, Scope.Scope | Attachments>
  /** Models to go on with, in order, when this one's retries are spent or it has no credit. */
  readonly fallback?: ReadonlyArray<string> | undefined
  /** The most requests that a host sends it at once with one key. Others wait their turn. */
  readonly maxConcurrent?: number | undefined
}

export interface ModelsService {
  /** For a session whose options and preset name none. */
  readonly defaultModel: string | undefined
  readonly get: (name: string) => Effect.Effect<ModelClient, ModelError>
  /** Whether the host lists this very definition. A service without it cannot take a session's own definition. */
  readonly lists?: ((definition: ModelDefinition) => boolean) | undefined
}

export interface SessionModelsService {
  /** The definition that the session was opened with. In this session, that model's name refers to this definition. */
  readonly given: ModelDefinition | undefined
  /** The clients that belong to this session alone, by model name. */
  clients: Map<string, ModelClient> | undefined
  /** Closes with the session. */
  readonly scope: Scope.Scope
}

/** Where `Models` keeps what it must not use for another session. */
export class SessionModels extends Context.Tag("bridle/session/core/SessionModels")<
  SessionModels,
  SessionModelsService
>() {}

/** Routes requests to models by name. */
export class Models extends Context.Tag("bridle/host/Models")<Models, ModelsService>() {}
