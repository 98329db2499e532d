// Installs the locked dependencies unless they are there already.
import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"

process.chdir(path.resolve(import.meta.dirname, ".."))

const read = (file) => (fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, "utf8")) : {})
const { dependencies, devDependencies } = read("package.json")
// An alias is written `npm:NAME@VERSION`.
const missing = Object.entries({ ...dependencies, ...devDependencies }).some(
  ([name, version]) => read(`node_modules/${name}/package.json`).version !== version.split("@").at(-1)
)

if (missing) {
  // The flags undo those of an outer `npm install --global` or `npm pack --dry-run`, which arrive in the environment.
  const flags = ["--include=dev", "--ignore-scripts", "--no-global", "--no-dry-run", "--no-audit", "--no-fund"]
  execFileSync("npm", ["ci", "--prefix", process.cwd(), ...flags], { stdio: ["ignore", 2, 2] })
}
