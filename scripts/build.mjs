// Builds the library with its declarations, then the console and the bundled CLI. `--cli` skips the library.
import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { build } from "esbuild"
import { buildConsole } from "./buildConsole.mjs"

process.chdir(path.resolve(import.meta.dirname, ".."))

if (!process.argv.includes("--cli")) {
  fs.rmSync("dist", { recursive: true, force: true })
  try {
    execFileSync(process.execPath, ["node_modules/typescript/bin/tsc"], { stdio: "inherit" })
  } catch {
    process.exit(1)
  }
}

await buildConsole()

const { dependencies } = JSON.parse(fs.readFileSync("package.json", "utf8"))

// Effect's many small modules are what makes start-up slow, so they are bundled. Other packages load on first use.
const bundled = /^(@effect\/|yaml$|fastest-levenshtein$|eventsource-parser$)/
const external = [
  ...Object.keys(dependencies).filter((name) => !bundled.test(name)),
  "@libsql/client",
  "pg",
  "pg-cursor"
]

fs.rmSync("dist/cli", { recursive: true, force: true })
await build({
  entryPoints: { bridle: "src/programs/cli/bin.ts" },
  outdir: "dist/cli",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  minifyWhitespace: true,
  minifySyntax: true,
  external,
  // Bundled CommonJS modules call `require`.
  banner: {
    js: 'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);'
  },
  logLevel: "warning"
})
fs.chmodSync("dist/cli/bridle.js", 0o755)
