import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { Notices } from "../../../services/Notices.js"
import { Shell } from "../../../services/Shell.js"
import { describeError } from "../../shared/text/describeError.js"

// The files are shell, as in `export PATH="$PATH:bin"`, so a shell reads them. An empty entry parts the two lists.
const script = 'env -0; printf "\\0"; for file; do . "$file" </dev/null >/dev/null 2>&1; done; command -p env -0'

const shellsOwn = /^(_|SHLVL|PWD|OLDPWD)=/

/** The variables that the files which hooks wrote as `CLAUDE_ENV_FILE` export. */
export const exportedBy = (
  files: ReadonlyArray<string>,
  cwd: string
): Effect.Effect<Record<string, string>, never, Shell | Notices> =>
  Effect.gen(function* () {
    const child = yield* (yield* Shell).spawn({
      argv: ["bash", "-c", script, "bash", ...files],
      cwd,
      confinement: "none"
    })
    const output = yield* Stream.mkString(Stream.decodeText(child.stdout))
    const [before = [], after = []] = output.split("\0\0").map((list) => list.split("\0"))
    const changed = after.filter((entry) => entry.includes("=") && !before.includes(entry) && !shellsOwn.test(entry))
    return Object.fromEntries(
      changed.map((entry) => [entry.slice(0, entry.indexOf("=")), entry.slice(entry.indexOf("=") + 1)])
    )
  }).pipe(
    Effect.scoped,
    Effect.timeout("10 seconds"),
    Effect.catchAll((error) =>
      Effect.as(Notices.warn(`What hooks wrote to CLAUDE_ENV_FILE could not be read: ${describeError(error)}`), {})
    )
  )
