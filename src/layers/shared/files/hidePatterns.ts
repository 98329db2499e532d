import { createRequire } from "node:module"
import * as path from "node:path"
import type Picomatch from "picomatch"
import { isInside, resolveLinks } from "./realPath.js"

export interface HidePattern {
  readonly text: string
  /** The real folder that every match lies in, at most `depth` levels down. */
  readonly base: string
  readonly depth: number
  readonly matches: (file: string) => boolean
}

const isGlob = (text: string): boolean => /[*?[{]/.test(text)

/** The globs among the profile's `hide` entries. One with no slash matches at any depth, as in `.gitignore`. */
export const hidePatterns = (
  hide: ReadonlyArray<string>,
  roots: ReadonlyArray<string>,
  userHome: string
): ReadonlyArray<HidePattern> =>
  hide.filter(isGlob).flatMap((text) => {
    // Loaded here, since most profiles have no pattern and some callers cannot wait.
    // A bundler sees only a plain `require`, which an ES module that is not bundled lacks.
    const picomatch: typeof Picomatch =
      typeof require === "function" ? require("picomatch") : createRequire(import.meta.url)("picomatch")
    const trimmed = text.replace(/\/+$/, "")
    const parts = (trimmed.includes("/") ? trimmed : `**/${trimmed}`).split("/")
    const first = parts.findIndex(isGlob)
    const fixed = [...parts.slice(0, first), "."].join("/").replace(/^~(?=\/)/, () => userHome)
    const glob = parts.slice(first).join("/")
    // As in app/(shop), parentheses are part of a name.
    const test = picomatch(glob.replace(/[()|]/g, "\\$&"), {
      dot: true,
      nonegate: true,
      nocase: process.platform === "darwin"
    })
    const depth = glob.includes("**") ? Infinity : parts.length - first
    return [...new Set(roots.map((root) => resolveLinks(path.resolve(root, fixed))))].map((base) => ({
      text,
      base,
      depth,
      matches: (file: string) => file !== base && isInside(base, file) && test(path.relative(base, file))
    }))
  })
