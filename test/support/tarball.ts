// Packs the built project, and installs it as a user would. Its dependencies come from the npm registry.
import { execFile } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { promisify } from "node:util"
import { parse } from "yaml"
import { projectRoot, put } from "./files.js"

/** Kept between runs, so that only the first one downloads. */
const cache = path.join(projectRoot, "node_modules/.cache/installs")

export const manifestOf = (folder: string) => JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8"))

/** Gives what the program printed on standard output, and fails with all that it printed. */
export const runIn = (cwd: string, program: string, args: Array<string>, env = {}) =>
  promisify(execFile)(program, args, { cwd, env: { ...process.env, ...env }, maxBuffer: 2 ** 24 }).then(
    ({ stdout }) => stdout,
    ({ message, stdout }) => Promise.reject(new Error(message + stdout))
  )

/** From a copy with no scripts, since `prepare` would rebuild `dist` under the other tests. */
export const pack = async (folder: string) => {
  const { scripts: _, ...manifest } = manifestOf(projectRoot)
  const copy = put(path.join(folder, "package"), { "package.json": manifest })
  const filter = (file: string) => !manifest.files.includes(`!${path.relative(projectRoot, file)}`)
  for (const name of manifest.files.filter((name: string) => !name.startsWith("!"))) {
    fs.cpSync(path.join(projectRoot, name), path.join(copy, name), { recursive: true, filter })
  }
  return path.join(copy, (await runIn(copy, "npm", ["pack", "--silent"])).trim())
}

/** The versions of Effect that the project and each package in its lock file would load, by name. */
type Effects = Array<[user: string, version: string]>

const read = (project: string, name: string) => fs.readFileSync(path.join(project, name), "utf8")

const effectsForNpm = (project: string): Effects => {
  const { packages } = JSON.parse(read(project, "package-lock.json"))
  const nearest = (folder: string) =>
    packages[path.join(folder, "node_modules/effect")]?.version ?? nearest(path.dirname(folder))
  return Object.entries(packages)
    .filter(([, { dependencies, peerDependencies }]) => dependencies?.effect ?? peerDependencies?.effect)
    .map(([folder]) => [folder.split("node_modules/").at(-1), nearest(folder)])
}

const effectsForPnpm = (project: string): Effects => {
  const { importers, snapshots } = parse(read(project, "pnpm-lock.yaml"))
  const users = Object.entries(snapshots).filter(([, { dependencies }]) => dependencies?.effect)
  return [
    ["", importers["."].dependencies.effect.version],
    ...users.map(([key, { dependencies }]) => [/^@?[^@]+/.exec(key)[0], dependencies.effect])
  ]
}

const managers = {
  npm: {
    command: ["npm", "install", "--no-audit", "--no-fund", `--cache=${cache}/npm`],
    lockOnly: "--package-lock-only",
    effects: effectsForNpm
  },
  pnpm: {
    command: [
      path.join(projectRoot, "node_modules/.bin/pnpm"),
      "add",
      `--store-dir=${cache}/pnpm-store`,
      `--config.cache-dir=${cache}/pnpm`
    ],
    lockOnly: "--lockfile-only",
    effects: effectsForPnpm
  }
}

export type Manager = keyof typeof managers

/** With `lockOnly` it resolves every package, and unpacks none. */
export const install = (manager: Manager, project: string, tarball: string, { lockOnly = false } = {}) => {
  const [program, ...args] = managers[manager].command
  const flags = ["--ignore-scripts", "--prefer-offline", ...(lockOnly ? [managers[manager].lockOnly] : [])]
  return runIn(project, program, [...args, ...flags, tarball], { npm_config_update_notifier: "false" })
}

/** The project itself has the name "". */
export const effectsIn = (manager: Manager, project: string) => managers[manager].effects(project)
