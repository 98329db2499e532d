import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Shell } from "../../services/Shell.js"
import { Workspace } from "../../services/Workspace.js"
import { overShell } from "../shared/files/workspace.js"

/** Files on this machine's disk. `Shell` runs the processes, and says what the sandbox allows at a path. */
export const layer: Layer.Layer<Workspace, never, Shell> = Layer.effect(
  Workspace,
  Effect.map(Shell, (shell) => overShell(shell))
)
