import * as os from "node:os"
import * as path from "node:path"
import picomatch from "picomatch"
import { globSpellings } from "../shared/files/globSpellings.js"
import { resolveLinks, under } from "../shared/files/realPath.js"
import type { Matcher, Patterned } from "./Rule.js"

const inside = (folder: string, file: string): string | undefined => {
  const relative = path.relative(folder, file)
  return relative === ".." || relative.startsWith("../") ? undefined : relative
}

/** A folder, and a glob for what is under it. */
interface Anchored {
  readonly base: string
  readonly glob: string
}

const anchor = (root: string, pattern: string): Anchored => {
  const segments = pattern.split("/").filter((segment) => segment !== "")
  const first = segments.findIndex((segment) => /[*?[{]/.test(segment.replace(/\\./g, "")))
  const fixed = first === -1 ? segments : segments.slice(0, first)
  return {
    base: path.join(root, ...fixed.map((segment) => segment.replace(/\\(.)/g, "$1"))),
    glob: segments.slice(fixed.length).join("/")
  }
}

/** The pattern's meanings: first the real one, then any that its author may have intended. Deny rules match both. */
const meaningsOf = ({ pattern, claudeCode }: Patterned, workspace: string): [Anchored, ...Array<Anchored>] => {
  if (pattern.startsWith("//")) return [anchor("/", pattern)]
  if (/^~(\/|$)/.test(pattern)) return [anchor(resolveLinks(os.homedir()), pattern.slice(1))]
  if (pattern.startsWith("/")) {
    const [fromWorkspace, fromRoot] = [anchor(workspace, pattern), anchor("/", pattern)]
    return claudeCode ? [fromWorkspace, fromRoot] : [fromRoot, fromWorkspace]
  }
  const atAnyDepth = !/\/./.test(pattern) && !/^\.\.?\/?$/.test(pattern)
  return atAnyDepth ? [anchor(workspace, `**/${pattern}`), anchor(workspace, pattern)] : [anchor(workspace, pattern)]
}

/** As in `.gitignore`, what matches a folder matches all that is in it. */
const holds = ({ base, glob }: Anchored, file: string): boolean => {
  const relative = inside(base, file)
  if (relative === undefined) return false
  if (glob === "" || glob === "**") return true
  // A newline is one more character of a name, though picomatch's stars stop at it.
  const name = relative.replace(/[\n\r\u2028\u2029]/g, "\ufffd")
  return picomatch.isMatch(
    name,
    globSpellings(glob).flatMap((each) => [each, `${each}/**/*`]),
    { dot: true, nonegate: true }
  )
}

export const pathMatcher = (given: string, workspace: string): Matcher => {
  const named = path.resolve(workspace, given)
  // A tool may collapse `link/..` before the system follows the link, or it may not. Check both results.
  const resolved = [...new Set([resolveLinks(named), resolveLinks(under(workspace, given))])]
  return {
    touches: (rule) =>
      meaningsOf(rule, workspace)
        .flatMap((meaning) => [meaning, { ...meaning, base: resolveLinks(meaning.base) }])
        .some((meaning) => [named, ...resolved].some((file) => holds(meaning, file)))
        ? "yes"
        : "no",
    coveredBy: (rules) => resolved.every((file) => rules.some((rule) => holds(meaningsOf(rule, workspace)[0], file))),
    exactly: resolved.map((file) => {
      const relative = inside(workspace, file)
      return (relative === undefined ? `/${file}` : `./${relative}`).replace(/[\\*?[\]{}]/g, "\\$&")
    })
  }
}
