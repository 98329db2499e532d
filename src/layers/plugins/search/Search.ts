import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { GlobArguments, type GlobValue, GrepArguments, type GrepValue } from "../../../services/BuiltInTools.js"
import type { Subject } from "../../../services/Permissions.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import type { Settings } from "../../../services/Settings.js"
import type { Shell } from "../../../services/Shell.js"
import * as Tool from "../../../services/Tool.js"
import { countOr } from "../../shared/config/countOr.js"
import { ripgrep } from "./ripgrep.js"
import { globNames, grepNames } from "../../shared/tools/otherNames.js"

const Config = Schema.Struct({
  globMaxResults: countOr(100),
  grepMaxMatches: countOr(250),
  grepMaxLineBytes: countOr(500),
  timeoutMs: countOr(30_000),
  /** dsh's presets must set it. Bridle always shows the newest files, which is what `false` means. */
  sampleOverCapGlobResults: Schema.optional(Schema.Boolean)
})

const subject = ({ path = "." }: { readonly path?: string | undefined }): Subject => ({ kind: "path", path })

const grepOptions = [
  "--line-number",
  "--with-filename",
  "--no-heading",
  "--crlf",
  "--sort=path",
  "--max-columns-preview"
]

/** Saves ripgrep from reading files whose matches would be dropped anyway. */
const onlyNamed = (include = ""): ReadonlyArray<string> =>
  /^[\w*.,{}-]+$/.test(include) ? [`--type-add=wanted:${include}`, "--type=wanted"] : []

interface Remarks {
  readonly truncated: boolean
  readonly complaints: string
}

const listing = (lines: ReadonlyArray<string>, none: string, { truncated, complaints }: Remarks): string =>
  [
    ...(lines.length === 0
      ? [`${none} To search what .gitignore leaves out, give that folder or file as path.`]
      : lines),
    ...(truncated ? [`[Only the first ${lines.length} are shown. Narrow the pattern or the path.]`] : []),
    ...(complaints === "" ? [] : [`[Not searched: ${complaints}]`])
  ].join("\n")

const register = Effect.fnUntraced(function* (config: typeof Config.Type) {
  const common = { access: "read", concurrencySafe: true, timeout: config.timeoutMs, subject } as const
  yield* Registry.tool(
    Tool.make("glob", {
      otherNames: globNames,
      ...common,
      description: "Find files by name, newest first. It skips what .gitignore leaves out.",
      parameters: GlobArguments,
      execute: ({ pattern, path }) =>
        ripgrep({
          options: ["--files", "--sortr=modified"],
          path,
          glob: pattern,
          // oxlint-disable-next-line no-control-regex
          record: /([^\0]*)\0/gy,
          parse: (_, name) => name,
          most: config.globMaxResults
        }).pipe(Effect.map(({ items, ...remarks }): GlobValue & Remarks => ({ files: items, ...remarks }))),
      render: (found) => listing(found.files, "No files match.", found)
    })
  )
  yield* Registry.tool(
    Tool.make("grep", {
      otherNames: grepNames,
      ...common,
      description:
        "Search the content of files. Each match is path:line:text. It skips binary files and what .gitignore leaves out.",
      parameters: GrepArguments,
      execute: ({ pattern, path, include }) =>
        ripgrep({
          options: [
            ...grepOptions,
            ...onlyNamed(include),
            `--max-columns=${config.grepMaxLineBytes}`,
            `--regexp=${pattern}`
          ],
          path,
          glob: include,
          // oxlint-disable-next-line no-control-regex
          record: /^([^\0\n]*)\0(\d+):([^\n]*?)\r?\n/gm,
          parse: ([, , line, text = ""], name) => ({ path: name, line: Number(line), text }),
          most: config.grepMaxMatches
        }).pipe(Effect.map(({ items, ...remarks }): GrepValue & Remarks => ({ matches: items, ...remarks }))),
      render: (found) =>
        listing(
          found.matches.map(({ path, line, text }) => `${path}:${line}:${text}`),
          "No matches.",
          found
        )
    })
  )
})

/** The `tool-fs-search` row: `glob` and `grep`. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Registry | Shell | Settings> = Plugin.make({
  name: "tool-fs-search",
  config: Config,
  warnings: ({ sampleOverCapGlobResults }) =>
    sampleOverCapGlobResults ? ['"sampleOverCapGlobResults: true" has no effect: glob shows the newest files.'] : [],
  standing: (config) => Layer.scopedDiscard(register(config))
})
