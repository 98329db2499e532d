/** Writes a row, with its files, to a preset in the person's own root. */
import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { isId } from "../../services/Preset.js"
import { type AddedRow, type NewRow, PresetError } from "../../services/Presets.js"
import { editYaml, putRow } from "../shared/config/editYaml.js"
import { formatYaml } from "../shared/config/yamlFile.js"
import { statOf } from "../shared/files/fileTree.js"
import { describeError } from "../shared/text/describeError.js"
import type { Library, PresetFolder } from "./presetFolder.js"
import { idRule, rowsFile } from "./roots.js"

/** Writes the files under an unused number, so that no earlier version, which the person may have edited, is lost. */
const writeFiles = (folder: string, { id, files }: NewRow): Record<string, string> => {
  const nameOf = (key: string, number: number): string => `plugins/${id}.${number}.${key}.js`
  let number = 1
  while (Object.keys(files).some((key) => statOf(path.join(folder, nameOf(key, number))))) number++
  fs.mkdirSync(path.join(folder, "plugins"), { recursive: true, mode: 0o700 })
  return Object.fromEntries(
    Object.entries(files).map(([key, text]) => {
      fs.writeFileSync(path.join(folder, nameOf(key, number)), text, { flag: "wx", mode: 0o600 })
      return [key, nameOf(key, number)]
    })
  )
}

export const addRow = (
  {
    library,
    find
  }: { readonly library: Library; readonly find: (id: string) => Effect.Effect<PresetFolder, PresetError> },
  root: string | undefined,
  preset: string,
  row: NewRow
): Effect.Effect<AddedRow, PresetError> =>
  Effect.gen(function* () {
    const refuse = (problem: string): PresetError => new PresetError({ reason: "invalid", preset, problems: [problem] })
    const attempt = <A>(action: () => A): Effect.Effect<A, PresetError> =>
      Effect.try({ try: action, catch: (error) => refuse(`Nothing was saved: ${describeError(error)}`) })
    const { roots, reserved, limits } = library
    if (root === undefined || !roots.includes(root)) {
      return yield* refuse("This host reads no presets from its home folder, so there is nowhere to save.")
    }
    if (!isId(preset) || !isId(row.id)) return yield* refuse(`That is not a preset id. ${idRule}`)
    const places = roots.filter((each) => statOf(path.join(each, preset)) !== undefined)
    const [first = root] = places
    if (reserved.includes(preset) || roots.indexOf(first) < roots.indexOf(root)) {
      return yield* refuse(`It is not in ${root}, and would hide one that was. Choose another name.`)
    }
    const folder = path.join(root, preset)
    const write = (into: string): Effect.Effect<boolean, PresetError> =>
      Effect.gen(function* () {
        const config = { ...row.config, ...(yield* attempt(() => writeFiles(into, row))) }
        let replaced = false
        const written = { id: row.id, name: row.name, config }
        const edit = editYaml(path.join(into, rowsFile), limits.configFileBytes, (document) => {
          replaced = putRow(document, written)
        })
        return yield* Effect.mapBoth(edit, { onFailure: ({ message }) => refuse(message), onSuccess: () => replaced })
      })

    const base = places.length > 0 ? preset : row.base
    if (reserved.includes(base)) return yield* refuse(`It cannot extend "${base}", which is written in TypeScript.`)
    const { problems } = yield* find(base)
    if (problems.length > 0) return yield* new PresetError({ reason: "invalid", preset: base, problems })
    if (places.includes(root)) return { folder, replaced: yield* write(folder) }

    // Write under a name that is not a valid id, so that a running host never sees half a preset.
    const draft = yield* Effect.acquireRelease(
      attempt(() => (fs.mkdirSync(root, { recursive: true, mode: 0o700 }), fs.mkdtempSync(path.join(root, ".save-")))),
      (made) => Effect.sync(() => fs.rmSync(made, { recursive: true, force: true }))
    )
    yield* attempt(() => fs.writeFileSync(path.join(draft, "preset.yml"), formatYaml({ extends: base })))
    yield* write(draft)
    yield* attempt(() => fs.renameSync(draft, folder))
    return { folder, replaced: false, extended: base }
  }).pipe(Effect.scoped, Effect.uninterruptible)
