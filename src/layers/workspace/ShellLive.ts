import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Settings } from "../../services/Settings.js"
import { Shell } from "../../services/Shell.js"
import type { LiveShell } from "./makeShell.js"

/** Real processes, confined by bubblewrap on Linux and `sandbox-exec` on macOS. Its code loads on first use. */
export const layer: Layer.Layer<Shell, never, Settings> = Layer.scoped(
  Shell,
  Effect.gen(function* () {
    const settings = yield* Settings
    let loading: Promise<LiveShell> | undefined
    const shell = Effect.promise(
      () => (loading ??= import("./makeShell.js").then(({ makeShell }) => makeShell(settings)))
    )
    yield* Effect.addFinalizer(() =>
      loading === undefined ? Effect.void : Effect.flatMap(shell, ({ close }) => close)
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
