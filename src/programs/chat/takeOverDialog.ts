import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Rule from "../../layers/permissions/Rule.js"
import { defaultLimits } from "../../services/Limits.js"
import type { Setup } from "../cli/setup.js"
import { findUnused } from "../cli/setups/findUnused.js"
import { blank, type Line } from "./terminal/layout.js"
import type { Terminal } from "./terminal/Terminal.js"

/** Offers, once, to write the person's Claude Code or Codex set-up into the profile. */
export const offerTakeOver = (setup: Setup, terminal: Terminal): Effect.Effect<"written" | "unchanged" | "left"> =>
  Effect.gen(function* () {
    const { home, profile } = setup
    const marker = path.join(home, "takeover-offered")
    if (fs.existsSync(marker)) return "unchanged"
    const offers = (yield* findUnused(setup, setup.workspace)).flatMap(({ takeOver, ...unused }) => {
      // Skip a rule that does not parse, since it would make the whole profile invalid. The notice still names its
      // file.
      const isUsable = (value: string): boolean => takeOver?.key[0] !== "rules" || Either.isRight(Rule.parse(value))
      const values = takeOver?.values.filter(isUsable) ?? []
      return takeOver === undefined || values.length === 0 ? [] : [{ ...unused, key: takeOver.key, values }]
    })
    if (offers.length === 0) return "unchanged"

    const write = Effect.flatMap(
      Effect.promise(() => import("../../layers/shared/config/editYaml.js")),
      ({ editYaml, addToList }) =>
        editYaml(profile.file, defaultLimits.configFileBytes, (document) => {
          for (const { key, values } of offers) addToList(document, key, values)
        })
    )
    const remember = Effect.try(() => {
      fs.mkdirSync(home, { recursive: true, mode: 0o700 })
      fs.writeFileSync(marker, "")
    })
    return yield* terminal.dialog((dialog) =>
      Effect.gen(function* () {
        dialog.print([
          { text: "Bridle can take over your Claude Code or Codex set-up:", style: "yellow" },
          ...offers.flatMap(({ file, what, key, values }): Array<Line> => [
            { lead: "  ", text: `${file}: ${what}` },
            ...values.map((value): Line => ({ lead: "    │ ", text: `${key.join(".")}: ${value}`, fit: "exact" }))
          ]),
          { text: "Hooks, MCP servers and plugins run outside the sandbox. You are asked only once." }
        ])
        const hint = `y: add these to ${profile.file}   n: leave them`
        let typed: string | undefined = ""
        while (typed !== undefined && !/^\s*(y|yes|n|no)\s*$/i.test(typed)) {
          typed = yield* dialog.read([{ text: hint, style: "bold" }], "Take over? ")
        }
        if (typed === undefined) return "left" as const
        const accepts = /y/i.test(typed)
        const written = yield* Effect.either(accepts ? write : Effect.void)
        if (Either.isLeft(written)) {
          dialog.print([{ text: `warning: ${written.left.message}`, style: "yellow" }, blank])
          return "unchanged" as const
        }
        yield* Effect.ignore(remember)
        dialog.print([{ text: accepts ? "Added." : 'Left. "bridle doctor" lists them.', style: "bold" }, blank])
        return accepts ? ("written" as const) : ("unchanged" as const)
      })
    )
  })
