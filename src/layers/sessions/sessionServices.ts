import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { notEffect4 } from "../../services/effect/effect4.js"
import { contextOf, servicesIn, servicesWhere } from "../../services/effect/serviceMap.js"
import { isSessionKey, isTurnKey, serviceName } from "../../services/Lifetime.js"
import type { AnyLayer } from "../../services/Plugin.js"
import { SessionError } from "../../services/Session.js"
import type { SessionHeader } from "../../services/SessionEvent.js"
import { describeCause } from "../shared/text/describeError.js"
import { isRuntimeKey } from "./mount/guards.js"

export type RebuildServices = (header: SessionHeader) => AnyLayer

type Entries = ReadonlyArray<[string, unknown]>

/** A session's `Session.Tag` services. */
export interface SessionServices {
  readonly entries: Entries
  /** Whether only the opener supplied one of them. If so, the host could not load the session again by itself. */
  readonly fromOpener: boolean
}

const isOpenersKey = (key: string): boolean => isSessionKey(key) && !isRuntimeKey(key) && !isTurnKey(key)

/** The `Session.Tag` services of whoever is opening a session. */
export const openerServices: Effect.Effect<Entries> = Effect.map(Effect.context<never>(), (context) =>
  servicesWhere(context, isOpenersKey)
)

/**
 * Builds a session's services. Those that the host makes from the header replace the opener's, so that a session is the
 * same on every node.
 */
export const servicesFor = (
  host: { readonly sessionServices: RebuildServices | undefined; readonly services: ReadonlyMap<string, unknown> },
  header: SessionHeader,
  given: Entries,
  scope: Scope.Scope
): Effect.Effect<SessionServices, SessionError> => {
  const { sessionServices } = host
  if (sessionServices === undefined) return Effect.succeed({ entries: given, fromOpener: given.length > 0 })
  const refuse = (problem: string): SessionError =>
    new SessionError({
      reason: "missing-service",
      sessionId: header.id,
      message: `The host's sessionServices ${problem}`
    })
  return Effect.suspend(() => Layer.buildWithScope(notEffect4(sessionServices(header), "Its result"), scope)).pipe(
    Effect.mapInputContext((_: Context.Context<never>) => contextOf(new Map(host.services))),
    Effect.catchAllCause((cause) => refuse(`failed for session ${header.id}: ${describeCause(cause)}`)),
    Effect.map(servicesIn),
    Effect.flatMap((built) => {
      const stray = [...built.keys()].find((key) => !isOpenersKey(key))
      if (stray !== undefined) return refuse(`provides ${serviceName(stray)}, which is not a Session.Tag service.`)
      const others = given.filter(([key]) => !built.has(key))
      return Effect.succeed({ entries: [...others, ...built], fromOpener: others.length > 0 })
    })
  )
}
