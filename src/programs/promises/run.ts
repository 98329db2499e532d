// Where promises meet Effect, in both directions.
import { isGeneratorObject } from "node:util/types"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { bindAsyncContext } from "../../layers/shared/effect/asyncContext.js"
import { Session } from "../../services/Session.js"
import type { JsonObject } from "./data.js"
import type { CallOrigin } from "./types.js"

/** Call it before any `await`, so that the effect runs in the caller's async context. It rejects with the error itself. */
export const run = async <A, E>(effect: Effect.Effect<A, E>, signal?: AbortSignal): Promise<A> => {
  signal?.throwIfAborted()
  const fiber = Effect.runFork(bindAsyncContext(effect))
  // Effect's own `signal` option never removes its listener, and one signal may serve many calls.
  const interrupt = (): void => fiber.unsafeInterruptAsFork(fiber.id())
  signal?.addEventListener("abort", interrupt)
  const exit = await new Promise<Exit.Exit<A, E>>((resolve) => fiber.addObserver(resolve))
  signal?.removeEventListener("abort", interrupt)
  if (Exit.isSuccess(exit)) return exit.value
  signal?.throwIfAborted()
  throw Cause.originalError(Cause.squash(exit.cause))
}

/** For a turn that has no prompter in this process, such as one that goes on after a restart. */
class OpenerContext extends Session.Tag("context")<OpenerContext, object>() {}

/** Callers may share a session, and each one's turns have their own context. */
class PrompterContext extends Session.TurnTag("prompterContext")<PrompterContext, object>() {}

export const asOpener = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  context: object | undefined
): Effect.Effect<A, E, R> => (context === undefined ? effect : Effect.provideService(effect, OpenerContext, context))

export const asPrompter = <A, E>(effect: Effect.Effect<A, E>, context: object | undefined): Effect.Effect<A, E> =>
  Effect.provideService(effect, PrompterContext, context ?? {})

/** Who the running tool or answerer works for. */
export const currentCaller: Effect.Effect<Omit<CallOrigin<object | JsonObject>, "signal">, never, Session> = Effect.map(
  Effect.all([Session, Effect.serviceOption(PrompterContext), Effect.serviceOption(OpenerContext)]),
  ([{ id, header }, prompter, opener]) => ({
    sessionId: id,
    owner: header.owner,
    context: Option.getOrElse(Option.firstSomeOf([prompter, opener]), () => ({}))
  })
)

/** Runs a user's function. An Effect or a generator that it returns would never run, and would pass for its result. */
export const callUser = <A>(call: (signal: AbortSignal) => A | PromiseLike<A>): Effect.Effect<A, unknown> =>
  Effect.tryPromise({
    try: async (signal) => {
      const result = await call(signal)
      if (isGeneratorObject(result)) throw new TypeError('A function for "bridle/promises" cannot be a generator.')
      if (!Effect.isEffect(result) && !Predicate.hasProperty(result, "~effect/Effect")) return result
      throw new TypeError('A function for "bridle/promises" returned an Effect. Run it with Effect.runPromise.')
    },
    catch: (error) => error
  })
