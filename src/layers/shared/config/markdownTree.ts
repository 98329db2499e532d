import * as path from "node:path"
import { entriesOf, realPathOf, statOf } from "../files/fileTree.js"
import type { LinkGuard } from "../files/repository.js"

const maxVisits = 2_000

/**
 * The Markdown files at or under `top`, through subfolders and links, less any README. With `marker`, only files of
 * that name, and nothing else in a folder that has one. What cannot be used is added to `warnings`.
 */
export const markdownUnder = (
  top: string,
  guard: LinkGuard | undefined,
  warnings: Array<string>,
  marker?: string
): Array<string> => {
  const isMarker = (name: string): boolean => name.toLowerCase() === marker
  const isListed = (name: string): boolean =>
    marker === undefined ? /\.md$/i.test(name) && !/^readme\.md$/i.test(name) : isMarker(name)
  const files: Array<string> = []
  const seen = new Set<string>()
  const queue = [top]
  for (const [index, each] of queue.entries()) {
    if (index === maxVisits) {
      warnings.push(`Skipped the rest of ${top}: it has more than ${maxVisits} files and folders.`)
      break
    }
    const stats = statOf(each)
    if (stats === undefined) {
      if (each !== top) warnings.push(`Skipped ${each}: it links to nothing that can be read.`)
      continue
    }
    const isWanted = stats.isDirectory() || isListed(path.basename(each))
    const refusal = isWanted ? guard?.(each) : undefined
    if (refusal !== undefined) warnings.push(`Skipped ${each}: ${refusal}.`)
    if (!isWanted || refusal !== undefined) continue
    if (!stats.isDirectory()) files.push(each)
    else if (!seen.has(realPathOf(each))) {
      seen.add(realPathOf(each))
      const names = entriesOf(each).map(({ name }) => name)
      const marked = names.find(isMarker)
      const inner = marked ? [marked] : names.filter((name) => !name.startsWith(".") && name !== "node_modules")
      for (const name of inner) queue.push(path.join(each, name))
    }
  }
  return files
}
