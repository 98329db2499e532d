import * as Effect from "effect/Effect"
import { describeError } from "../../layers/shared/text/describeError.js"
import { Shell } from "../../services/Shell.js"
import * as Host from "../host/Host.js"

/** Runs a command in the sandbox. If that fails: why, and what to do. */
export const sandboxProblem: Effect.Effect<string | undefined> = Effect.flatMap(Shell, (shell) => shell.probe).pipe(
  Effect.map((status) => (status.usable ? undefined : `${status.problem} ${status.remedy}`)),
  Effect.provide(Host.layer({ network: "off" })),
  Effect.catchAll((error) => Effect.succeed(describeError(error)))
)
