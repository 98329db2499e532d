#!/usr/bin/env node
import { printable } from "../../layers/shared/text/printable.js"
import { loadBundle } from "./bundle.js"
import { run } from "./commands/run.js"
import { helpFor } from "./parsing/help.js"
import { scan } from "./parsing/scan.js"
import { root } from "./root.js"
import { version } from "./version.js"

// A reader that has had enough, such as `head`, is no fault.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {})

const args = process.argv.slice(2)
const scanned = scan(root, args)
if (scanned.kind === "version") process.stdout.write(`${version()}\n`)
else if (scanned.kind === "help") process.stdout.write(`${helpFor(scanned.path, scanned.target)}\n`)
else if (scanned.kind === "run") {
  // The cache should hold the code of a turn, which these commands run.
  const keepsCode = scanned.command === root.fallback || ["run", "serve"].includes(scanned.command.name)
  loadBundle(scanned.command === run ? "run" : "main", keepsCode).main(args)
} else {
  process.stderr.write(`error: ${printable(scanned.problem)}\n`)
  process.exitCode = 2
}
