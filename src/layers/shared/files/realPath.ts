import * as fs from "node:fs"
import * as path from "node:path"

const mostLinks = 40

export const linkTarget = (file: string): string | undefined => {
  try {
    // Check first: most paths are not links, and a thrown error costs far more than an `lstat`.
    return fs.lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink() ? fs.readlinkSync(file) : undefined
  } catch {
    return undefined
  }
}

/** Walks an absolute path as the kernel would, asking `targetOf` whether each step is a link. */
export const followLinks = (file: string, targetOf: (file: string) => string | undefined): string => {
  const pending = file.split("/").reverse()
  let here = "/"
  let links = 0
  for (let name = pending.pop(); name !== undefined; name = pending.pop()) {
    if (name === "" || name === ".") continue
    // Not `path.join`, which would normalise all of `here` again at each step.
    const next = name === ".." ? path.dirname(here) : `${here === "/" ? "" : here}/${name}`
    const target = links < mostLinks && next !== here ? targetOf(next) : undefined
    if (target === undefined) {
      here = next
      continue
    }
    links++
    if (path.isAbsolute(target)) here = "/"
    pending.push(...target.split("/").reverse())
  }
  return here
}

/** Where the system would end up, also for a file that does not exist yet or a link that points at none. */
export const resolveLinks = (file: string): string => {
  try {
    return fs.existsSync(file) ? fs.realpathSync.native(file) : followLinks(file, linkTarget)
  } catch {
    return followLinks(file, linkTarget)
  }
}

/** Joins a path to a folder. Unlike `path.resolve` it keeps `..`, which must be applied after links are followed. */
export const under = (folder: string, file: string): string => (path.isAbsolute(file) ? file : `${folder}/${file}`)

/** On macOS, `.GIT` is `.git`. */
const folded = (file: string): string => (process.platform === "darwin" ? file.normalize().toLowerCase() : file)

/** Whether a normalised absolute path is the folder or lies under it. */
export const isInside = (folder: string, file: string): boolean =>
  folder === "/" || folded(`${file}/`).startsWith(folded(`${folder}/`))

/** Undefined for whatever cannot be reached. */
export const statOf = (file: string): fs.Stats | undefined => {
  try {
    return fs.statSync(file, { throwIfNoEntry: false })
  } catch {
    return undefined
  }
}
