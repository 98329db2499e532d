import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Settings } from "../../services/Settings.js"
import { Shell, type ShellService } from "../../services/Shell.js"

/** Real processes, confined by bubblewrap on Linux and `sandbox-exec` on macOS. Its code loads on first use. */
export const layer: Layer.Layer<Shell, never, Settings> = Layer.effect(
  Shell,
  Effect.map(Settings, (settings) => {
    let loading: Promise<ShellService> | undefined
    const shell = Effect.promise(
      () => (loading ??= import("./makeShell.js").then(({ makeShell }) => makeShell(settings)))
    )
    return Shell.of({
      spawn: (request) => Effect.flatMap(shell, ({ spawn }) => spawn(request)),
      locate: (path, confinement) => Effect.flatMap(shell, ({ locate }) => locate(path, confinement)),
      probe: Effect.flatMap(shell, ({ probe }) => probe)
    })
  })
)
