import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { isId } from "../../services/Preset.js"
import { PresetError } from "../../services/Presets.js"
import { errorCode } from "../shared/config/configFile.js"
import { describeError } from "../shared/text/describeError.js"
import { statOf } from "../shared/files/fileTree.js"
import { packageRoot } from "../shared/files/packageRoot.js"
import type { Snapshot } from "./Snapshot.js"

export const rowsFile = "agent.cordis.yml"

export const idRule = 'An id has lower-case letters, digits and "-", and does not start with "-".'

/** The given roots, then the shipped one. */
export const withShipped = (roots: ReadonlyArray<string>): Array<string> => [
  ...new Set([...roots, path.join(packageRoot(), "presets")].map((root) => path.resolve(root)))
]

/** The folders with this id, of which the first is the preset. `id` must pass `isId`, which keeps it in its root. */
export const foldersOf = (roots: ReadonlyArray<string>, id: string, snapshot: Snapshot): Array<string> =>
  roots.map((root) => path.join(root, id)).filter((folder) => snapshot.watch(folder)?.isDirectory())

const namesIn = (root: string): Effect.Effect<Array<string>, PresetError> =>
  Effect.catchAll(Effect.try({ try: () => fs.readdirSync(root), catch: (error) => error }), (error) =>
    errorCode(error) === "ENOENT"
      ? Effect.succeed([])
      : new PresetError({
          reason: "invalid",
          preset: "*",
          problems: [`The preset root ${root} cannot be read: ${describeError(error)}`]
        })
  )

/** A root's presets, and the folders that would be presets if their names were ids. A missing root has none. */
export const foldersIn = (root: string): Effect.Effect<Array<string>, PresetError> =>
  Effect.map(namesIn(root), (names) =>
    names
      .filter((name) => isId(name) || (!name.startsWith(".") && statOf(path.join(root, name, rowsFile)) !== undefined))
      .map((name) => path.join(root, name))
      .filter((folder) => statOf(folder)?.isDirectory())
  )

export const idsIn = (roots: ReadonlyArray<string>): Effect.Effect<Array<string>, PresetError> =>
  Effect.map(Effect.forEach(roots, foldersIn), (found) => [
    ...new Set(found.flat().map((folder) => path.basename(folder)))
  ])
