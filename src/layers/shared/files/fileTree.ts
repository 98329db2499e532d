import * as fs from "node:fs"
import * as path from "node:path"
import { statOf } from "./realPath.js"

export { statOf }

// The calls here are synchronous: a few of them cost each new session less than one trip through the thread pool.

/** Where a path leads, or the path itself if it leads nowhere. */
export const realPathOf = (file: string): string => (statOf(file) === undefined ? file : fs.realpathSync.native(file))

/** Sorted by name. None for a folder that cannot be read. */
export const entriesOf = (folder: string): Array<fs.Dirent> => {
  try {
    return fs.readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1))
  } catch {
    return []
  }
}

/** Nearest first. */
export const selfAndAncestors = (folder: string): Array<string> =>
  folder === path.dirname(folder) ? [folder] : [folder, ...selfAndAncestors(path.dirname(folder))]
