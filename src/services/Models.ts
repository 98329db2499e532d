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
}

export class ModelError extends Data.TaggedError("ModelError")<{
  /** Only `busy` and `connection` (refused, cut or stalled) are worth another try. */
  readonly reason:
    "authentication" | "no-credit" | "unknown-model" | "context-overflow" | "invalid-request" | "busy" | "connection"
  readonly model: string
  /** Says what to do about it. */
  readonly message: string
  readonly retryAfterMs?: number | undefined
  readonly cause?: unknown
}> {}

export interface ModelInfo {
  /** In tokens, if known. */
  readonly contextWindow: number | undefined
  readonly images: boolean
}

export interface ModelClient {
  readonly info: Effect.Effect<ModelInfo>
  /** `onDelta` is called synchronously from the socket, and must be quick and never throw. */
  readonly generate: (
    request: ModelRequest,
    onDelta?: (delta: ModelDelta) => void
  ) => Effect.Effect<ModelReply, ModelError>
}

/** A model that a host can use, as `Model.deepseek(…)` and its siblings make it. */
export interface ModelDefinition {
  /** `PROVIDER/NAME`. Sessions log it, and find the model by it again on resume. */
  readonly name: string
  /** Runs once per host, on first use. The client makes single attempts: `Models` adds the retries. */
  readonly connect: Effect.Effect<ModelClient, ModelError, Scope.Scope | Attachments>
}

export interface ModelsService {
  /** For a session whose options and preset name none. */
  readonly defaultModel: string | undefined
  readonly get: (name: string) => Effect.Effect<ModelClient, ModelError>
}

/** Routes requests to models by name. */
export class Models extends Context.Tag("bridle/host/Models")<Models, ModelsService>() {}
