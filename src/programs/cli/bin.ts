#!/usr/bin/env node
import { printable } from "../../layers/shared/printable.js"
import { helpFor } from "./parsing/help.js"
import { scan } from "./parsing/scan.js"
import { root } from "./root.js"
import { version } from "./version.js"

// A reader that has had enough, such as `head`, is no fault.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {})

const scanned = scan(root, process.argv.slice(2))
if (scanned.kind === "version") process.stdout.write(`${version()}\n`)
else if (scanned.kind === "help") process.stdout.write(`${helpFor(scanned.path, scanned.target)}\n`)
else if (scanned.kind === "run") (await import("./main.js")).main(scanned)
else {
  process.stderr.write(`error: ${printable(scanned.problem)}\n`)
  process.exitCode = 2
}
