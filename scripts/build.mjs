// Builds the library with its declarations, then the console and the bundled CLI. `--cli` skips the library.
import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { buildConsole } from "./buildConsole.mjs"
import { bundleCli } from "./bundleCli.mjs"
import { bundleLibrary } from "./bundleLibrary.mjs"
import { writeLicenses } from "./licenses.mjs"

process.chdir(path.resolve(import.meta.dirname, ".."))

const bundled = []
if (!process.argv.includes("--cli")) {
  fs.rmSync("dist", { recursive: true, force: true })
  try {
    execFileSync(process.execPath, ["node_modules/typescript/bin/tsc"], { stdio: "inherit" })
  } catch {
    process.exit(1)
  }
  bundled.push(...(await bundleLibrary()))
}

bundled.push(...(await buildConsole()), ...(await bundleCli()))
writeLicenses(bundled)
