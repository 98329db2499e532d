import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import type { SessionHandle } from "../../services/Session.js"
import { NotFound } from "../../services/SessionGateway.js"
import type { Output } from "../../services/SessionOperations.js"
import type { OperationError } from "./refusals.js"
import { briefly } from "./submitCommand.js"

/** How long a finished call's answer is kept, since the page may go away before it collects the answer. */
const keptFor = "2 minutes"

/** Calls of host halves that outlast their request. The caller gets a ticket, and asks again with it. */
export class HostCalls {
  readonly #slow = new Map<
    string,
    { readonly sessionId: string; readonly fiber: Fiber.Fiber<unknown, OperationError> }
  >()

  start(
    session: SessionHandle,
    call: Effect.Effect<unknown, OperationError>
  ): Effect.Effect<Output<"callHost">, OperationError> {
    return Effect.gen(this, function* () {
      const ticket = crypto.randomUUID()
      const fiber = yield* Effect.forkIn(Effect.interruptible(call), session.scope)
      this.#slow.set(ticket, { sessionId: session.id, fiber })
      const forget = Effect.sync(() => this.#slow.delete(ticket))
      const expiry = Effect.zipRight(Fiber.await(fiber), Effect.sleep(keptFor))
      return yield* Effect.onExit(this.collect(session.id, ticket), (exit): Effect.Effect<unknown> =>
        exit._tag === "Success" && exit.value.ticket !== undefined
          ? Effect.forkIn(Effect.ensuring(Effect.interruptible(expiry), forget), session.scope)
          : forget
      )
    })
  }

  collect(sessionId: string, ticket: string): Effect.Effect<Output<"callHost">, OperationError> {
    return Effect.gen(this, function* () {
      const slow = this.#slow.get(ticket)
      if (slow?.sessionId !== sessionId)
        return yield* new NotFound({ code: "not-found", message: "The call's answer is no longer kept." })
      const ended = yield* Effect.timeoutOption(Effect.interruptible(Fiber.await(slow.fiber)), briefly)
      if (Option.isNone(ended)) return { ticket }
      this.#slow.delete(ticket)
      return { value: yield* ended.value }
    })
  }
}
