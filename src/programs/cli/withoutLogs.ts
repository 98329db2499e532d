import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as HashSet from "effect/HashSet"
import * as Logger from "effect/Logger"
import type * as Scope from "effect/Scope"

/** Until the scope closes, drops the log entries that the person is shown in a better way. Call it before building a host. */
export const withoutLogs = (
  isShown: (entry: Logger.Logger.Options<unknown>) => boolean
): Effect.Effect<void, never, Scope.Scope> =>
  Effect.locallyScopedWith(
    FiberRef.currentLoggers,
    HashSet.map((logger) => Logger.make((entry) => (isShown(entry) ? undefined : logger.log(entry))))
  )
