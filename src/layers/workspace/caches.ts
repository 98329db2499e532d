/**
 * Package managers write to caches, and later run what they find there. So a confined command gets caches of its own,
 * kept for each workspace and owner, and can never change what the person's next `npx` runs.
 */
import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import type { Confinement } from "../../services/Shell.js"
import { selfAndAncestors } from "../shared/files/fileTree.js"
import { isInside, resolveLinks, statOf } from "../shared/files/realPath.js"
import { workspaceKey } from "../shared/process/workspaceState.js"
import { entriesOf } from "./git/repository.js"
import { npmrcFiles, npmSetting } from "./personalTools.js"
import { fromEnvironment } from "./wellKnownPaths.js"
import { type Wish, type Zone, zoneAt } from "./zones.js"

const folderOf = (variable: string, ...inHome: Array<string>): string =>
  fromEnvironment(variable)[0] ?? path.join(os.homedir(), ...inHome)

const inCache = (name: string): string => path.join(folderOf("XDG_CACHE_HOME", ".cache"), name)

const pnpmHome = (): string =>
  fromEnvironment("PNPM_HOME")[0] ?? path.join(folderOf("XDG_DATA_HOME", ".local/share"), "pnpm")

/**
 * The person's pnpm store. The private store must appear at this path, since pnpm refuses a `node_modules` that came
 * from a store elsewhere.
 */
const pnpmStore = (workspace: string): string => {
  const files = [path.join(folderOf("XDG_CONFIG_HOME", ".config"), "pnpm/rc"), ...npmrcFiles([os.homedir()])]
  const chosen = (process.env["npm_config_store_dir"] ?? npmSetting(files, "store-dir"))?.replace(/^~(?=\/)/, () =>
    os.homedir()
  )
  if (chosen !== undefined && path.isAbsolute(chosen)) return chosen
  const onOtherDisk = selfAndAncestors(path.dirname(workspace))
    .map((folder) => path.join(folder, ".pnpm-store"))
    .find((store) => statOf(store) !== undefined && statOf(store)?.dev !== statOf(os.homedir())?.dev)
  return onOtherDisk ?? path.join(pnpmHome(), "store")
}

/** The caches that an environment variable can move, each with the path of the person's own cache. */
const moved = (): ReadonlyArray<readonly [variable: string, usual: string]> => [
  ["npm_config_cache", folderOf("npm_config_cache", ".npm")],
  ["YARN_GLOBAL_FOLDER", folderOf("YARN_GLOBAL_FOLDER", ".yarn/berry")],
  ["COREPACK_HOME", fromEnvironment("COREPACK_HOME")[0] ?? inCache("node/corepack")],
  ["PIP_CACHE_DIR", inCache("pip")],
  ["UV_CACHE_DIR", inCache("uv")],
  ["UV_TOOL_DIR", path.join(folderOf("XDG_DATA_HOME", ".local/share"), "uv/tools")],
  ["GOCACHE", inCache("go-build")],
  ["GOMODCACHE", path.join(folderOf("GOPATH", "go"), "pkg/mod")]
]

interface Covered {
  readonly name: string
  readonly usual: string
  /** A missing cache folder is made, as a mount point, only if this matches the command or a name in the workspace. */
  readonly signs: RegExp
}

/** Caches that must stay at their usual paths, where a private folder is mounted over the person's. */
const covered = (workspace: string): ReadonlyArray<Covered> => [
  { name: "pnpm-store", usual: pnpmStore(workspace), signs: /\bpnpm\b/ },
  { name: "pnpm-cache", usual: inCache("pnpm"), signs: /\bpnpm\b/ },
  // Holds the pnpm versions that `packageManager` asks for. Not covered if the person's own pnpm is installed there.
  ...(statOf(path.join(pnpmHome(), "pnpm"))
    ? []
    : [{ name: "pnpm-tools", usual: path.join(pnpmHome(), ".tools"), signs: /\bpnpm\b/ }]),
  {
    name: "yarn",
    usual: process.getuid?.() === 0 ? "/usr/local/share/.cache/yarn" : inCache("yarn"),
    signs: /\byarn\b/
  },
  { name: "node-gyp", usual: inCache("node-gyp"), signs: /\b(npm (i|install|ci|rebuild)|pnpm|yarn|gyp)\b/ },
  { name: "cargo-registry", usual: path.join(folderOf("CARGO_HOME", ".cargo"), "registry"), signs: /\bcargo\b/i },
  { name: "cargo-git", usual: path.join(folderOf("CARGO_HOME", ".cargo"), "git"), signs: /\bcargo\b/i },
  {
    name: "go-sumdb",
    usual: path.join(folderOf("GOPATH", "go").split(path.delimiter)[0] ?? "", "pkg/sumdb"),
    signs: /\bgo( [a-z]|\.mod\b)/
  }
]

/** The person's own caches, which no command should be given. */
export const personalCaches = (workspace: string): ReadonlyArray<string> =>
  [...moved().map(([, usual]) => usual), ...covered(workspace).map(({ usual }) => usual)].map(resolveLinks)

/** The folder of one workspace's and owner's caches. Only its subfolders are ever writable. */
export const cacheSetOf = (
  { workspace, owner }: Confinement,
  { cacheHome }: { readonly cacheHome?: string | undefined }
): string | undefined => cacheHome && path.join(resolveLinks(cacheHome), workspaceKey(resolveLinks(workspace), owner))

const showsPrivate = ({ privateCaches, mode, network }: Confinement): boolean =>
  privateCaches ?? (mode === "workspace-write" && network === "on")

export const writesCaches = (confinement: Confinement): boolean =>
  confinement.mode === "workspace-write" && showsPrivate(confinement)

const movedFolder = (set: string): string => path.join(set, "moved")

/** `opened` are the writable folders. A cache that the person has opened, or that holds one of them, is not covered. */
export const cacheWishes = (
  set: string | undefined,
  confinement: Confinement,
  canMount: boolean,
  opened: ReadonlyArray<string>
): ReadonlyArray<Wish> => {
  if (set === undefined || statOf(set) === undefined) return []
  const access = writesCaches(confinement) ? "write" : "read"
  const mounts = (canMount && showsPrivate(confinement) ? covered(confinement.workspace) : [])
    .map(({ name, usual }): Wish => ({ path: resolveLinks(usual), access, source: path.join(set, name) }))
    .filter(({ path: usual, source = "" }) => statOf(usual)?.isDirectory() && statOf(source) !== undefined)
    .filter(({ path: usual }) => !opened.some((open) => isInside(open, usual) || isInside(usual, open)))
  // Always readable: a project that Yarn installed loads its packages from here.
  return [{ path: movedFolder(set), access }, ...mounts]
}

/** Gives a new private Corepack cache the person's chosen versions, by copying their list and linking to each. */
const seedCorepack = (theirs: string, ours: string): void => {
  const choices = path.join(theirs, "lastKnownGood.json")
  fs.mkdirSync(ours, { recursive: true })
  if (statOf(choices) !== undefined) fs.copyFileSync(choices, path.join(ours, "lastKnownGood.json"))
  for (const { name } of entriesOf(path.join(theirs, "v1"))) {
    fs.mkdirSync(path.join(ours, "v1", name), { recursive: true })
    for (const version of entriesOf(path.join(theirs, "v1", name))) {
      fs.symlinkSync(path.join(theirs, "v1", name, version.name), path.join(ours, "v1", name, version.name))
    }
  }
}

/** Makes the private folders, and the places to mount them on. */
export const prepareCaches = (set: string, { workspace }: Confinement, argv: ReadonlyArray<string>): void => {
  const isNew = fs.mkdirSync(movedFolder(set), { recursive: true, mode: 0o700 }) !== undefined
  const corepack = moved().find(([variable]) => variable === "COREPACK_HOME")
  if (isNew && corepack !== undefined) seedCorepack(corepack[1], path.join(movedFolder(set), "corepack_home"))
  if (process.platform !== "linux") return
  const evidence = [...argv, ...entriesOf(workspace).map(({ name }) => name)].join("\n")
  for (const { name, usual, signs } of covered(workspace)) {
    if (statOf(usual) === undefined && !signs.test(evidence)) continue
    fs.mkdirSync(path.join(set, name), { recursive: true })
    try {
      if (statOf(os.homedir()) !== undefined) fs.mkdirSync(usual, { recursive: true })
    } catch {
      // The person could not write there either, and the package manager will say so itself.
    }
  }
}

/** The variables that move caches. One that the person has opened with `writable` stays where it is. */
export const cacheVariables = (
  set: string,
  zones: ReadonlyArray<Zone>,
  argv: ReadonlyArray<string>
): Record<string, string> => {
  const variables = moved()
    .filter(([, usual]) => zoneAt(zones, resolveLinks(usual)).access !== "write")
    .flatMap(([name]) =>
      [...new Set([name, ...(name.toUpperCase() in process.env ? [name.toUpperCase()] : [])])].map(
        (spelling) => [spelling, path.join(movedFolder(set), name.toLowerCase())] as const
      )
    )
  // Name the store, or in a subfolder pnpm would put one at the top of the workspace. Up to version 10 it reads
  // `npm_config_store_dir`, which npm warns about, so that is set only for a command that names pnpm.
  const store = zones.find(({ source }) => source === path.join(set, "pnpm-store"))
  return {
    ...Object.fromEntries(variables),
    // Nothing can be linked from one mount to another, and uv would warn of it each time.
    UV_LINK_MODE: process.env["UV_LINK_MODE"] ?? "copy",
    ...(store && { pnpm_config_store_dir: store.path }),
    ...(store && argv.some((word) => /\bpnpm\b/.test(word)) && { npm_config_store_dir: store.path })
  }
}
