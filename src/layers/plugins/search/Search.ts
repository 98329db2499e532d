import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { GlobArguments, type GlobValue, GrepArguments } from "../../../services/BuiltInTools.js"
import type { Subject } from "../../../services/Permissions.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import type { Settings } from "../../../services/Settings.js"
import type { Shell } from "../../../services/Shell.js"
import * as Tool from "../../../services/Tool.js"
import { countOr } from "../../shared/config/countOr.js"
import { locateToRead } from "../../shared/files/access.js"
import { gap, grep } from "./grep.js"
import { type SearchOutput, pathRecord, ripgrep } from "./ripgrep.js"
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

const listing = (
  lines: ReadonlyArray<string>,
  none: string,
  { truncated, complaints }: Omit<SearchOutput<unknown>, "items">
): string =>
  [
    ...(lines.length === 0
      ? [`${none} To search what .gitignore leaves out, give that folder or file as path.`]
      : lines),
    ...(truncated
      ? [`[Only the first ${lines.filter((line) => line !== gap).length} are shown. Narrow the pattern or the path.]`]
      : []),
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
      display: ({ pattern, path }) => ({ kind: "search", title: pattern, paths: path ? [path] : [] }),
      execute: ({ pattern, path = "." }) =>
        Effect.gen(function* () {
          const { items, ...remarks } = yield* ripgrep({
            options: ["--files", "--sortr=modified"],
            root: yield* locateToRead(path),
            tools: ["glob"],
            glob: pattern,
            record: pathRecord,
            parse: (_, name) => name,
            most: config.globMaxResults
          })
          return { files: items, ...remarks } satisfies GlobValue
        }),
      render: (found) => listing(found.files, "No files match.", found)
    })
  )
  yield* Registry.tool(
    Tool.make("grep", {
      otherNames: grepNames,
      ...common,
      description:
        "Search the content of files. A match is path:line:text, and a line around it path-line-text. It skips " +
        "binary files, what .gitignore leaves out, and what a rule keeps you from reading.",
      parameters: GrepArguments,
      display: ({ pattern, path }) => ({ kind: "search", title: pattern, paths: path ? [path] : [] }),
      execute: (args) => grep(args, config),
      render: (found) => listing(found.lines, "No matches.", found)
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
