import type { AttachmentError } from "./Attachments.js"
import type { Usage } from "./Message.js"
import type { ModelError } from "./Models.js"
import type { SessionError } from "./SessionParts.js"
import type { StoreError } from "./SessionStore.js"
import type { Waiting } from "./Waiting.js"

export type TurnError = ModelError | StoreError | AttachmentError | SessionError

/** `max-tokens` is the output limit of one request; `token-budget` is the turn's total, or the session's `maxCost`. */
export type StopReason = "completed" | "blocked" | "aborted" | "max-steps" | "max-tokens" | "token-budget"

export interface TurnResult {
  /** The model's last words in this turn. */
  readonly text: string
  readonly stopReason: StopReason
  /** Why it was blocked, if a reason was given, or which limit on cost it reached. */
  readonly stopMessage?: string | undefined
  /** With `blocked`: the turn is not over, and goes on when these are answered. */
  readonly waiting?: ReadonlyArray<Waiting> | undefined
  readonly steps: number
  readonly usage: Usage
}
