import * as Effect from "effect/Effect"
import { defaultLimits } from "../../../services/Limits.js"
import { type Line, rowsOf } from "../../chat/terminal/layout.js"
import type { HostFlags } from "../flags.js"
import { printLine } from "../output.js"
import type { CliHandler } from "../parsing/command.js"
import { ConfigError } from "../../../services/ConfigError.js"
import { loadSetup } from "../setup.js"
import { survey } from "./survey.js"
import { surveyLines } from "./surveyLines.js"
import * as Trust from "./Trust.js"

type TrustInput = Pick<HostFlags, "cwd" | "profile"> & { readonly show: boolean; readonly revoke: boolean }

const print = (line: Line): Effect.Effect<void> =>
  printLine(rowsOf(line, process.stdout.columns || Infinity).join("\n"), line.style)

export const trustCommand: CliHandler<TrustInput> = (input) =>
  Effect.gen(function* () {
    if (input.show && input.revoke) return yield* new ConfigError({ problem: "Give --show or --revoke, not both." })
    const { home, workspace, profile, trusts } = yield* loadSetup(input)
    if (input.revoke) {
      yield* Trust.revoke(home, workspace)
      return yield* printLine(`${workspace} is not trusted any more.`)
    }
    const found = yield* survey(workspace, { ...defaultLimits, ...profile.values.limits })
    const lines =
      found.items.length > 0
        ? yield* surveyLines(home, found)
        : [{ text: `${workspace} has no hooks, MCP servers or presets.` }]
    yield* Effect.forEach(lines, print)
    if (input.show) {
      if (!(yield* trusts(workspace))) return yield* printLine("It is not trusted.")
      const isWhole = Object.keys(found.prompts).length === 0 || (yield* trusts(workspace, undefined, "prompts"))
      return yield* printLine(
        isWhole ? "It is trusted." : "It is trusted, but not its inline shell, agents' hooks or outside imports."
      )
    }
    yield* Trust.grant(home, found)
    yield* printLine('Trusted until such files change. "bridle trust --revoke" takes it back.')
  })
