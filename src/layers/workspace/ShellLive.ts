import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { Settings } from "../../services/Settings.js"
import { Shell } from "../../services/Shell.js"
import { cachedOnSuccess } from "../shared/effect/cachedOnSuccess.js"

/** Real processes, confined by bubblewrap on Linux and `sandbox-exec` on macOS. Its code loads on first use. */
export const layer: Layer.Layer<Shell, never, Settings> = Layer.scoped(
  Shell,
  Effect.gen(function* () {
    const settings = yield* Settings
    const lifetime = yield* Effect.flatMap(Effect.scope, (scope) => Scope.fork(scope, ExecutionStrategy.sequential))
    const shell = Effect.promise(() => import("./makeShell.js")).pipe(
      Effect.map(({ makeShell }) => makeShell(settings)),
      Effect.tap(({ close }) => Scope.addFinalizer(lifetime, close)),
      cachedOnSuccess
    )
    return Shell.of({
      spawn: (request) => Effect.flatMap(shell, ({ spawn }) => spawn(request)),
      locate: (path, confinement) => Effect.flatMap(shell, ({ locate }) => locate(path, confinement)),
      accessTo: (confinement) => Effect.flatMap(shell, ({ accessTo }) => accessTo(confinement)),
      describe: (confinement) => Effect.flatMap(shell, ({ describe }) => describe(confinement)),
      probe: Effect.flatMap(shell, ({ probe }) => probe)
    })
  })
)
