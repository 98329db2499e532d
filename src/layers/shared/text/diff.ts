import * as Effect from "effect/Effect"
import type { Hunk } from "../../../services/BuiltInTools.js"

const linesOf = (text: string, sign: string): Array<string> =>
  text === ""
    ? []
    : text
        .replace(/\n$/, "")
        .split("\n")
        .map((line) => sign + line)

/** Finding the shortest diff takes quadratic time. Past this many changed lines, the file is shown as replaced. */
const maxEditLength = 2_000

export const hunksOf = (before: string, after: string): Effect.Effect<ReadonlyArray<Hunk>> =>
  Effect.map(
    Effect.promise(() => import("diff")),
    ({ structuredPatch }) => {
      const patch = structuredPatch("", "", before, after, undefined, undefined, { context: 3, maxEditLength })
      if (patch !== undefined) return patch.hunks
      const [removed, added] = [linesOf(before, "-"), linesOf(after, "+")]
      return [
        { oldStart: 1, oldLines: removed.length, newStart: 1, newLines: added.length, lines: removed.concat(added) }
      ]
    }
  )

const range = (start: number, lines: number): string => `${lines === 0 ? start - 1 : start},${lines}`

export const unifiedDiff = (name: string, isNew: boolean, hunks: ReadonlyArray<Hunk>): string =>
  [
    `--- ${isNew ? "/dev/null" : name}`,
    `+++ ${name}`,
    ...hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
      `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@`,
      ...lines.map((line) => line.replace(/\r$/, ""))
    ])
  ].join("\n")
