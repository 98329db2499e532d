/* oxlint-disable no-control-regex -- ripgrep ends each path with a NUL. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { GrepArguments, GrepValue } from "../../../services/BuiltInTools.js"
import type { Session } from "../../../services/Session.js"
import type { Settings } from "../../../services/Settings.js"
import type { Shell, ShellError } from "../../../services/Shell.js"
import { ToolError } from "../../../services/Tool.js"
import type { ToolCall } from "../../../services/ToolCall.js"
import { locateToShow } from "../../shared/files/access.js"
import { pathRecord, ripgrep } from "./ripgrep.js"

export interface GrepLimits {
  readonly grepMaxMatches: number
  readonly grepMaxLineBytes: number
}

/** `lines` are as the model sees them. */
export type Grepped = GrepValue & { readonly lines: ReadonlyArray<string>; readonly complaints: string }

interface MatchLine {
  readonly path: string
  readonly line: number
  readonly text: string
  /** `:` on a match, and `-` on a line around one. */
  readonly mark: string
}

/** Stands between lines that do not follow each other, when lines around matches are shown. */
export const gap = "--"

const shown = (lines: ReadonlyArray<MatchLine>, hasContext: boolean): Array<string> =>
  lines.flatMap(({ path, line, text, mark }, index) => {
    const previous = lines[index - 1]
    const isApart = hasContext && previous !== undefined && (previous.path !== path || previous.line !== line - 1)
    return [...(isApart ? [gap] : []), `${path}${mark}${line}${mark}${text}`]
  })

/** Saves ripgrep from reading files whose matches would be dropped anyway. */
const onlyNamed = (include = ""): ReadonlyArray<string> =>
  /^[\w*.,{}-]+$/.test(include) ? [`--type-add=wanted:${include}`, "--type=wanted"] : []

const matching = ({ pattern, include, type, ignore_case, multiline }: GrepArguments): Array<string> => [
  "--with-filename",
  "--crlf",
  "--sort=path",
  ...(type === undefined ? onlyNamed(include) : [`--type=${type}`]),
  ...(ignore_case ? ["--ignore-case"] : []),
  ...(multiline ? ["--multiline", "--multiline-dotall"] : []),
  `--regexp=${pattern}`
]

export const grep = (
  args: GrepArguments,
  limits: GrepLimits
): Effect.Effect<Grepped, ToolError | ShellError, Shell | Settings | ToolCall | Session | Scope.Scope> =>
  Effect.gen(function* () {
    const { output_mode: mode = "content", context = 0, before = context, after = context } = args
    const search = {
      root: yield* locateToShow(args.path ?? "."),
      tools: ["grep", "read"],
      glob: args.include,
      skip: args.offset,
      most: Math.min(args.limit ?? Infinity, limits.grepMaxMatches)
    }

    if (mode === "content") {
      const { items, ...remarks } = yield* ripgrep({
        ...search,
        options: [
          ...matching(args),
          "--line-number",
          "--no-heading",
          "--no-context-separator",
          `--before-context=${before}`,
          `--after-context=${after}`,
          `--max-columns=${limits.grepMaxLineBytes}`,
          "--max-columns-preview"
        ],
        record: /([^\0]*)\0(\d+)([:-])([^\n]*?)\r?\n/gy,
        parse: ([, , line, mark = ":", text = ""], path): MatchLine => ({ path, line: Number(line), text, mark })
      })
      const matches = items.flatMap(({ mark, ...match }) => (mark === ":" ? [match] : []))
      return { matches, lines: shown(items, before + after > 0), ...remarks }
    }

    if (before + after > 0) {
      const message = `context, before and after are for output_mode content. Leave them out with ${mode}.`
      return yield* new ToolError({ code: "INVALID_ARGS", message })
    }
    const { items: files, ...remarks } = yield* ripgrep<{ readonly path: string; readonly count?: number }>({
      ...search,
      options: [...matching(args), mode === "count" ? "--count" : "--files-with-matches"],
      record: mode === "count" ? /([^\0]*)\0(\d+)\r?\n/gy : pathRecord,
      parse: ([, , count], path) => (count === undefined ? { path } : { path, count: Number(count) })
    })
    const lines = files.map(({ path, count }) => (count === undefined ? path : `${path}:${count}`))
    return { matches: [], files, lines, ...remarks }
  })
