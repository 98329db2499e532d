import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as FiberRefs from "effect/FiberRefs"
import * as Tracer from "effect/Tracer"
import { contextOf, servicesWhere } from "../../../services/effect/serviceMap.js"
import { isLoggedTurnKey, isTurnKey } from "../../../services/Lifetime.js"
import type { JsonObject } from "../../../services/Message.js"
import { readFiber, replaceFiberState } from "../../shared/effect/fiberState.js"

/**
 * What a turn inherits from whoever sent its prompt. It inherits nothing from anyone who wakes, answers or resumes it.
 */
export interface Prompter {
  /**
   * The prompter's `ConfigProvider`, loggers, annotations, async context and so on. Absent if restored from the log.
   */
  readonly refs?: FiberRefs.FiberRefs | undefined
  /** Its `Session.TurnTag` services. */
  readonly services: ReadonlyArray<readonly [string, unknown]>
  readonly span?: Tracer.AnySpan | undefined
}

export const currentPrompter: Effect.Effect<Prompter> = readFiber((context, refs) => ({
  refs,
  services: servicesWhere(context, isTurnKey),
  span: Context.getOrElse(context, Tracer.ParentSpan, () => undefined)
}))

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
export const actAs = (prompter: Prompter, hostRefs: FiberRefs.FiberRefs, isolate: boolean): Effect.Effect<void> =>
  replaceFiberState(prompter.refs ?? hostRefs, contextOf(new Map(prompter.services)), isolate)
