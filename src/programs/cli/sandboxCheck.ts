import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { describeError } from "../../layers/shared/describeError.js"
import { type Confinement, Shell } from "../../services/Shell.js"
import * as Host from "../host/Host.js"

/** Runs a command in the sandbox. If that fails: why, and what to do. */
export const sandboxProblem: Effect.Effect<string | undefined> = Effect.gen(function* () {
  const folder = yield* Effect.acquireRelease(
    Effect.sync(() => fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "bridle-check-")))),
    (made) => Effect.sync(() => fs.rmSync(made, { recursive: true, force: true }))
  )
  const paths = { workspace: folder, tempDir: folder, readable: [], protect: [], hide: [] }
  const confinement: Confinement = { mode: "workspace-write", network: "off", ...paths }
  const child = yield* (yield* Shell).spawn({ argv: ["true"], cwd: folder, confinement })
  const { code } = yield* child.exit
  return code === 0 ? undefined : `A command in the sandbox failed with exit code ${code}.`
}).pipe(
  Effect.scoped,
  Effect.provide(Host.layer()),
  Effect.catchAll((error) => Effect.succeed(describeError(error)))
)
