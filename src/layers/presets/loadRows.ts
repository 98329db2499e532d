import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { typesWantedIn } from "../shared/effect/errorWording.js"
import type * as Plugin from "../../services/Plugin.js"
import type { Row } from "../../services/Presets.js"
import { describeCause } from "../shared/text/describeError.js"
import { retype } from "../shared/config/retype.js"
import type { PlannedRow } from "./planRows.js"

/** A secret this short is hidden only where it is quoted, or it would match inside ordinary words. */
const shortText = 4

const conceal = (message: string, secrets: PlannedRow["secrets"]): string =>
  [...secrets]
    .sort(([a], [b]) => b.length - a.length)
    .reduce((text, [secret, shown]) => {
      const quoted = JSON.stringify(secret)
      const forms = secret.length < shortText ? [quoted] : [quoted, quoted.slice(1, -1), secret]
      return forms.reduce((partly, form) => partly.replaceAll(form, () => shown), text)
    }, message)

/** The same plugin, except that it takes a number or a flag that was written as text. */
const lenient = (plugin: Plugin.Any): Plugin.Any => ({
  ...plugin,
  configure: (config) =>
    Either.orElse(plugin.configure(config), (problem) => plugin.configure(retype(config, typesWantedIn(problem))))
})

/** The same plugin, except that its complaints do not repeat what came from the environment. */
const discreet = (plugin: Plugin.Any, secrets: PlannedRow["secrets"]): Plugin.Any => {
  if (secrets.size === 0) return plugin
  const guard = (part: Plugin.Parts["standing"]): Plugin.Parts["standing"] =>
    part &&
    (() => Layer.catchAllCause(Layer.suspend(part), (cause) => Layer.fail(conceal(describeCause(cause), secrets))))
  return {
    ...plugin,
    configure: (config) =>
      Either.mapBoth(plugin.configure(config), {
        onLeft: (problem) => conceal(problem, secrets),
        onRight: (parts) => ({
          ...parts,
          standing: guard(parts.standing),
          session: guard(parts.session),
          warnings: parts.warnings.map((warning) => conceal(warning, secrets))
        })
      })
  }
}

/** Imports each row's plugin. Local modules are read anew, so no two generations or hosts share their state. */
export const loadRows = (
  planned: ReadonlyArray<PlannedRow>,
  mustIsolate: boolean
): Effect.Effect<readonly [problems: Array<string>, rows: Array<Row>]> =>
  Effect.suspend(() => {
    const version = randomUUID()
    return Effect.partition(planned, ({ source, secrets, ...row }) =>
      Effect.mapBoth(source.load(version), {
        onFailure: ({ problem }) => `${row.label}: ${problem}`,
        onSuccess: (plugin): Row => ({ ...row, plugin: discreet(lenient(plugin), secrets), mustIsolate })
      })
    )
  })
