/** A plugin that an agent wrote and a person kept: the command that saves it, and the row that starts it. */
import { createHash } from "node:crypto"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { ConfigError } from "../../../services/ConfigError.js"
import type { PluginInfo } from "../../../services/DynamicPlugin.js"
import { DynamicRunner } from "../../../services/DynamicRunner.js"
import { Notices } from "../../../services/Notices.js"
import * as Plugin from "../../../services/Plugin.js"
import { Presets } from "../../../services/Presets.js"
import { Registry } from "../../../services/Registry.js"
import { Session } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import { readConfigFile } from "../../shared/config/configFile.js"
import { oneLine } from "../../shared/text/clip.js"
import { describeError } from "../../shared/text/describeError.js"

const rowName = "saved-plugin"

const Config = Schema.Struct({
  name: Schema.String,
  purpose: Schema.String,
  idPrefix: Schema.optionalWith(Schema.String, { default: () => "saved" }),
  /** The files with its two halves, from the preset's folder. */
  host: Schema.optional(Schema.String),
  client: Schema.optional(Schema.String)
})

const start = Effect.fnUntraced(function* ({ name, purpose, idPrefix, host, client }: typeof Config.Type) {
  const session = yield* Session
  // As with any plugin that an agent wrote, a subagent does not have it.
  if (session.parent !== undefined) return
  const { directory = "." } = (yield* Registry).origin
  const { limits } = yield* Settings
  const read = Effect.fnUntraced(function* (given: string | undefined) {
    if (given === undefined) return undefined
    const file = path.resolve(directory, given)
    const text = yield* readConfigFile(file, limits.configFileBytes)
    return text ?? (yield* new ConfigError({ file, problem: "There is no such file." }))
  })
  const code = { host: yield* read(host), client: yield* read(client) }
  const plugins = yield* DynamicRunner.pluginsOf(session)
  if (plugins.startSaved === undefined) return yield* Effect.fail("This host's DynamicRunner cannot start one.")
  yield* plugins.startSaved({ plugin: { kind: "new", idPrefix }, name, purpose, code })
})

/** The `saved-plugin` row. One that does not start is a warning, and the session goes on without it. */
export const plugin: Plugin.Configurable<
  typeof Config.Encoded,
  never,
  never,
  never,
  DynamicRunner | Registry | Session | Settings | Notices
> = Plugin.make({
  name: rowName,
  config: Config,
  needs: [DynamicRunner],
  session: (config) =>
    Layer.scopedDiscard(
      Effect.catchAll(start(config), (error) =>
        Notices.warn(`The saved plugin "${oneLine(config.name, 100)}" did not start. ${describeError(error)}`)
      )
    )
})

/** Names that differ only in what an id cannot hold, such as "C++" and "C#", are told apart by a digest. */
const rowIdOf = (idPrefix: string, name: string): string => {
  const id = [idPrefix, ...(name.toLowerCase().match(/[a-z0-9]+/g) ?? [])].join("-")
  if (id.length <= 48 && /^[a-z0-9 -]+$/i.test(name)) return id
  return `${id.slice(0, 39)}-${createHash("sha256").update(name).digest("hex").slice(0, 8)}`
}

/**
 * Saves the package that is running, unless that is no longer the `expected` one. The row's id comes from the name of
 * the plugin's first package, so saving a later version replaces the same row.
 */
export const save = Effect.fnUntraced(function* (
  { pluginId, packages, activeRun }: PluginInfo,
  preset: string,
  expected?: string
) {
  const running = packages.find(({ packageId }) => packageId === activeRun?.packageId)
  if (running === undefined)
    return yield* Effect.fail(`${pluginId} is not running. Run the package to keep, then save it.`)
  if (expected !== undefined && expected !== running.packageId) {
    return yield* Effect.fail(`Nothing was saved: ${pluginId} is running ${running.packageId}, not ${expected}.`)
  }
  const addRow = Option.getOrUndefined(yield* Effect.serviceOption(Presets))?.addRow
  if (addRow === undefined) return yield* Effect.fail("This host's presets cannot be written to.")
  const { name } = packages[0] ?? running
  const idPrefix = pluginId.replace(/-\d+$/, "")
  const { host, client } = running.code
  const { folder, replaced, extended } = yield* addRow(preset, {
    id: rowIdOf(idPrefix, name),
    name: rowName,
    config: { name, purpose: running.purpose, idPrefix },
    files: { ...(host && { host }), ...(client && { client }) },
    base: (yield* Session).preset
  })
  return (
    `Saved ${running.packageId} of ${pluginId} in ${folder}` +
    (extended ? `, a new preset that extends "${extended}".` : replaced ? ", in place of its earlier version." : ".") +
    ` It starts with each session of that preset: --preset ${preset}.`
  )
})
