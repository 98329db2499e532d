import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as FiberRefs from "effect/FiberRefs"
import * as Tracer from "effect/Tracer"
import { isLoggedTurnKey, isTurnKey } from "../../../services/Lifetime.js"
import type { JsonObject } from "../../../services/Message.js"
import { isBound, withoutContext } from "../../shared/effect/asyncContext.js"

/** What a turn takes from whoever asked for it. It takes nothing from whoever else wakes it, answers it or resumes it. */
export interface Prompter {
  /** Its `ConfigProvider`, loggers, annotations, bound async context and so on. Absent once only the log is left. */
  readonly refs?: FiberRefs.FiberRefs | undefined
  /** Its `Session.TurnTag` services. */
  readonly services: ReadonlyArray<readonly [string, unknown]>
  readonly span?: Tracer.AnySpan | undefined
}

export const currentPrompter: Effect.Effect<Prompter> = Effect.withFiberRuntime((fiber) => {
  const { currentContext } = fiber
  return Effect.succeed({
    // A turn may wait for days, and must not keep its prompter's whole request in memory.
    refs: FiberRefs.delete(fiber.getFiberRefs(), FiberRef.currentContext),
    services: [...currentContext.unsafeMap].filter(([key]) => isTurnKey(key)),
    span: Context.getOrElse(currentContext, Tracer.ParentSpan, () => undefined)
  })
})

/** The fields for a log event that let another process give a turn its `logged` services. */
export const toLogged = (prompter: Prompter | undefined): { readonly services?: JsonObject } => {
  const logged = prompter?.services.filter(([key]) => isLoggedTurnKey(key)) ?? []
  return logged.length === 0 ? {} : { services: Object.fromEntries(logged) }
}

export const fromLogged = (services: JsonObject = {}): Prompter => ({
  services: Object.entries(services).filter(([key]) => isLoggedTurnKey(key))
})

/** Whether it has a service that unloading the session would lose. */
export const holdsServices = (prompter: Prompter | undefined): boolean =>
  prompter?.services.some(([key]) => !isLoggedTurnKey(key)) ?? false

/**
 * Gives the current fiber the prompter's FiberRefs and turn services, and drops all that it had. With `isolate`, an
 * async context that the prompter did not bind is left behind too.
 */
export const actAs = (prompter: Prompter, hostRefs: FiberRefs.FiberRefs, isolate: boolean): Effect.Effect<void> => {
  const refs = prompter.refs ?? hostRefs
  const own = FiberRefs.getOrDefault(refs, FiberRef.currentScheduler)
  const scheduler = isolate && !isBound(own) ? withoutContext(own) : own
  const change = Effect.updateFiberRefs((id) =>
    FiberRefs.updateManyAs(refs, {
      forkAs: id,
      entries: [
        [FiberRef.currentContext, [[id, Context.unsafeMake(new Map(prompter.services))]]],
        [FiberRef.currentScheduler, [[id, scheduler]]]
      ]
    })
  )
  return isBound(scheduler) ? Effect.zipRight(change, Effect.yieldNow()) : change
}
