#!/usr/bin/env node
import { version } from "../../layers/shared/files/version.js"
import { printable } from "../../layers/shared/text/printable.js"
import { loadBundle } from "./bundle.js"
import { normalise } from "./parsing/normalise.js"
import type { GroupOutline } from "./parsing/outline.js"

/** The outline of the commands as JSON, which the build fills in. */
declare const OUTLINE: string

/** The build writes the pages beside this file. */
const helpPage = (path: string): string =>
  JSON.parse(process.getBuiltinModule("node:fs").readFileSync(`${import.meta.dirname}/help.json`, "utf8"))[path]

// Ignore write errors: a reader such as `head` may close the pipe early.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {})

const outline: GroupOutline = JSON.parse(OUTLINE)
const line = normalise(outline, process.argv.slice(2))
if (line.kind === "version") process.stdout.write(`${version}\n`)
else if (line.kind === "help") process.stdout.write(`${helpPage(line.typedPath)}\n`)
else if (line.kind === "command") {
  const [, name = ""] = line.path
  // Only commands that run a turn save the compile cache, so that it holds the code of a turn.
  loadBundle(name === "run" ? "run" : "main", ["chat", "run", "serve"].includes(name)).main(line)
} else {
  process.stderr.write(`error: ${printable(line.problem)}\n`)
  process.exitCode = 2
}
