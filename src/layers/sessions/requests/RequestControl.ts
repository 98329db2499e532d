import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type { Deferral } from "../../../services/Approval.js"
import type { RequestAnswer, RequestError, ToInbox } from "../../../services/Requests.js"
import type { StoreError } from "../../../services/SessionStore.js"
import type { Resolution, Waiting } from "../../../services/Waiting.js"

export interface Asking<E> {
  readonly id: string
  /** Logs the request. */
  readonly open: () => void
  /** Whether its call can go on from the log alone. */
  readonly durable: boolean
  /** Runs first, and may settle the request. Until it ends, nobody sees the request or can answer it. */
  readonly screen?: Effect.Effect<Resolution | undefined> | undefined
  readonly ask: Effect.Effect<Resolution | Deferral | ToInbox, E>
}

/** What the loop and the pipeline use of `OpenRequests`, which says what each member does. */
export interface RequestControl {
  readonly listed: ReadonlyArray<Waiting>
  ask<E>(asking: Asking<E>): Effect.Effect<Resolution, E | StoreError>
  park(id: string, how: { durable: boolean; deferred: boolean }, timeout: Duration.DurationInput | undefined): void
  resolution(id: string): Effect.Effect<Resolution>
  answer(id: string, answer: RequestAnswer, onAccepted?: () => void): Effect.Effect<void, RequestError | StoreError>
  expire(): Effect.Effect<void>
  withdraw(id: string): void
  release(): void
}
