// `Effect.withSpan`, `Effect.mapInputContext` and `Effect.onExit` in fewer operations, since every step needs them.
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberRef from "effect/FiberRef"
import * as Scope from "effect/Scope"
import * as Tracer from "effect/Tracer"

type Services = Context.Context<never>

/**
 * Runs `next` with the effect's Exit, however it ends. Call it uninterruptibly, or an interruption would skip `next`.
 */
export const afterwards = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  next: (exit: Exit.Exit<A, E>) => Effect.Effect<A, E>
): Effect.Effect<A, E, R> =>
  Effect.matchCauseEffect(effect, {
    onSuccess: (value) => next(Exit.succeed(value)),
    onFailure: (cause) => next(Exit.failCause(cause))
  })

/** Call it uninterruptibly. `inner` must hold whatever `effect` requires. */
const swapping = <A, E, R>(
  outer: Services,
  inner: Services,
  effect: Effect.Effect<A, E, R>,
  onExit?: (exit: Exit.Exit<A, E>) => void
): Effect.Effect<A, E, R> => {
  const leave = (exit: Exit.Exit<A, E>): Effect.Effect<A, E> =>
    Effect.flatMap(FiberRef.set(FiberRef.currentContext, outer), () => {
      onExit?.(exit)
      return exit
    })
  return afterwards(
    Effect.flatMap(FiberRef.set(FiberRef.currentContext, inner), () => effect),
    leave
  )
}

/** Runs an effect with the services that `choose` gives, and no others. */
export const withinServices = <A, E>(
  effect: Effect.Effect<A, E, unknown>,
  choose: (outer: Services) => Services
): Effect.Effect<A, E> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.withFiberRuntime<A, E>(({ currentContext: outer }) =>
      // The swap meets the requirements, which the compiler cannot see.
      swapping(outer, choose(outer), restore(effect as Effect.Effect<A, E>))
    )
  )

/** `Scope.extend`, for an effect that needs nothing else. */
export const withinScope = <A, E>(effect: Effect.Effect<A, E, Scope.Scope>, scope: Scope.Scope): Effect.Effect<A, E> =>
  withinServices(effect, (outer) => Context.add(outer, Scope.Scope, scope))

/** Runs an effect in a new span. `onExit` is called however it ends, before the span does. */
export const withinSpan = <A, E, R>(
  name: string,
  { attributes, parent }: Pick<Tracer.SpanOptions, "attributes" | "parent">,
  effect: Effect.Effect<A, E, R>,
  onExit?: (exit: Exit.Exit<A, E>, span: Tracer.Span) => void
): Effect.Effect<A, E, R> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.flatMap(Effect.makeSpan(name, { attributes, parent, captureStackTrace: false }), (span) =>
      Effect.withFiberRuntime<A, E, R>((fiber) => {
        const outer = fiber.currentContext
        return swapping(outer, Context.add(outer, Tracer.ParentSpan, span), restore(effect), (exit) => {
          onExit?.(exit, span)
          if (span.status._tag === "Ended") return
          const timed = fiber.getFiberRef(FiberRef.currentTracerTimingEnabled)
          span.end(timed ? Context.get(fiber.currentDefaultServices, Clock.Clock).unsafeCurrentTimeNanos() : 0n, exit)
        })
      })
    )
  )
