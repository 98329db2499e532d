import * as fs from "node:fs/promises"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { hidePatterns, type HidePattern } from "../shared/files/hidePatterns.js"
import { selfAndAncestors } from "../shared/files/fileTree.js"

/** Folders that are skipped unless the pattern names them, since searching them for each command would take seconds. */
const passedOver = ["node_modules", ".git"]

const search = async (pattern: HidePattern, folder: string, depth: number): Promise<Array<string>> => {
  const entries = await fs.readdir(folder, { withFileTypes: true }).catch(() => [])
  const found = entries.map((entry) => {
    const file = path.join(folder, entry.name)
    if (pattern.matches(file)) return [file]
    const isPassed = passedOver.includes(entry.name) && !pattern.text.includes(entry.name)
    return entry.isDirectory() && depth > 1 && !isPassed ? search(pattern, file, depth - 1) : []
  })
  return (await Promise.all(found.map(async (each) => each))).flat()
}

export interface Where {
  /** Where a relative pattern starts: the workspace and each added folder. */
  readonly roots: ReadonlyArray<string>
  readonly userHome: string
  /** If given, only these paths and the folders above them are tried, whether or not they exist. */
  readonly asked: ReadonlyArray<string> | undefined
}

/** The files and folders that the patterns among the profile's `hide` entries match now. */
export const hiddenByPattern = (
  hide: ReadonlyArray<string>,
  { roots, userHome, asked }: Where
): Effect.Effect<ReadonlyArray<string>> =>
  Effect.suspend(() => {
    const patterns = hidePatterns(hide, roots, userHome)
    if (patterns.length === 0) return Effect.succeed([])
    return asked === undefined
      ? Effect.promise(async () =>
          (await Promise.all(patterns.map((each) => search(each, each.base, each.depth)))).flat()
        )
      : Effect.succeed(asked.flatMap(selfAndAncestors).filter((file) => patterns.some(({ matches }) => matches(file))))
  })
