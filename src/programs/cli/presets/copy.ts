import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { metadataFiles } from "../../../layers/presets/metadata.js"
import { idRule, idsIn } from "../../../layers/presets/roots.js"
import { isMap } from "../../../layers/presets/writtenRows.js"
import { describeError } from "../../../layers/shared/text/describeError.js"
import { formatYaml, readYamlFile } from "../../../layers/shared/config/yamlFile.js"
import { ConfigError } from "../../../services/ConfigError.js"
import { isId } from "../../../services/Preset.js"
import { printAside, printLine } from "../output.js"
import type { CliHandler } from "../parsing/command.js"
import { type PresetsInput, openRoster, warn } from "./roster.js"

/** Copies a tree for its owner only, following links so that the copy stands alone. `above` detects link cycles. */
const copyTree = (from: string, to: string, above: ReadonlyArray<string>): void => {
  const stats = fs.statSync(from)
  if (stats.isDirectory()) {
    const real = fs.realpathSync(from)
    if (above.includes(real)) throw new Error(`${from} leads back into the copy or its source.`)
    fs.mkdirSync(to, { mode: 0o700 })
    for (const name of fs.readdirSync(from)) copyTree(path.join(from, name), path.join(to, name), [...above, real])
  } else if (stats.isFile()) {
    fs.copyFileSync(from, to)
    fs.chmodSync(to, 0o600 | (stats.mode & 0o100))
  } else throw new Error(`${from} is neither a file nor a folder.`)
}

const attempt = <A>(action: () => A): Effect.Effect<A, ConfigError> =>
  Effect.try({
    try: action,
    catch: (error) => new ConfigError({ problem: `Nothing was copied: ${describeError(error)}` })
  })

export const copy: CliHandler<PresetsInput<{ from: string; to: string }>> = (input) =>
  Effect.gen(function* () {
    const { from, to } = input
    const { setup, roster } = yield* openRoster(input)
    const [source = ""] = (yield* roster.find(from)).folders
    if (!isId(to)) return yield* new ConfigError({ problem: `"${to}" is not a preset id. ${idRule}` })
    if ((yield* idsIn(roster.library.roots)).includes(to)) {
      return yield* new ConfigError({ problem: `There is already a preset "${to}". Choose another id.` })
    }

    // Copy under a name that is not a valid id, so that a running host never sees half a preset.
    const root = path.join(setup.home, "presets")
    const staging = yield* Effect.acquireRelease(
      attempt(() => {
        fs.mkdirSync(root, { recursive: true, mode: 0o700 })
        return fs.realpathSync(fs.mkdtempSync(path.join(root, ".copy-")))
      }),
      (folder) => Effect.sync(() => fs.rmSync(folder, { recursive: true, force: true }))
    )
    const draft = path.join(staging, to)
    yield* attempt(() => copyTree(source, draft, [staging]))
    for (const name of metadataFiles) {
      const metadata = (yield* readYamlFile(path.join(source, name), roster.library.limits))?.value
      if (!isMap(metadata)) continue
      const { name: _name, order: _order, ...kept } = metadata
      yield* attempt(() => fs.writeFileSync(path.join(draft, name), formatYaml(kept)))
    }
    yield* attempt(() => fs.renameSync(draft, path.join(root, to)))

    yield* printLine(path.join(root, to))
    yield* warn((yield* roster.find(to)).problems)
    yield* printAside(`Edit its agent.cordis.yml, then use it with --preset ${to}.`, "dim")
  })
