import * as Effect from "effect/Effect"
import type { ConfigError } from "../../services/ConfigError.js"
import { defaultLimits } from "../../services/Limits.js"
import type { Setup } from "../cli/setup.js"
import { type SurveyItem, survey } from "../cli/trust/survey.js"
import { grant } from "../cli/trust/Trust.js"
import { blank } from "./terminal/layout.js"
import type { Terminal } from "./terminal/Terminal.js"

/** Asks only if this run would load something of an untrusted workspace. False if the person left instead. */
export const offerTrust = (setup: Setup, terminal: Terminal): Effect.Effect<boolean, ConfigError> =>
  Effect.gen(function* () {
    const { home, workspace, hooks, profile } = setup
    if (yield* setup.trusts(workspace, undefined, "prompts")) return true
    const surveyed = yield* Effect.either(survey(workspace, { ...defaultLimits, ...profile.values.limits }))
    if (surveyed._tag === "Left") {
      terminal.print([{ text: `warning: ${surveyed.left.message}`, style: "yellow" }])
      return true
    }
    const found = surveyed.right
    const wouldLoad = ({ kind }: SurveyItem): boolean =>
      (kind !== "claude-code" && kind !== "codex") || hooks.includes(kind)
    if (!found.items.some(wouldLoad)) return true
    if (Object.keys(found.prompts).length === 0 && (yield* setup.trusts(workspace))) return true

    const { surveyLines } = yield* Effect.promise(() => import("../cli/trust/surveyLines.js"))
    const lines = yield* surveyLines(home, found)
    return yield* terminal.dialog((dialog) =>
      Effect.gen(function* () {
        dialog.print(lines)
        const hint = "y: trust these files until they change   n: go on without them"
        let typed: string | undefined = ""
        while (typed !== undefined && !/^\s*(y|yes|n|no)\s*$/i.test(typed)) {
          typed = yield* dialog.read([{ text: hint, style: "bold" }], "Trust? ")
        }
        if (typed === undefined) return false
        const trusted = /y/i.test(typed)
        if (trusted) yield* grant(home, found)
        dialog.print([{ text: trusted ? "Trusted." : "Not trusted.", style: "bold" }, blank])
        return true
      })
    )
  })
