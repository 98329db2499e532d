/** What a confined call sees and may write. Both sandboxes and the file tools work from this one description. */
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { SettingsService } from "../../services/Settings.js"
import type { Confinement, Location } from "../../services/Shell.js"
import { followLinks, isInside, linkTarget, resolveLinks, statOf, under } from "../shared/files/realPath.js"
import { cacheSetOf, cacheWishes } from "./caches.js"
import { type AskGit, gitOutside } from "./git/askGit.js"
import { foldersOf, type GitZones, gitZones, noGitZones } from "./git/gitZones.js"
import { repositoryAround } from "./git/repository.js"
import { hiddenByPattern } from "./hiddenByPattern.js"
import { npmrcFiles, pathFoldersToShow, withoutCredentials } from "./personalTools.js"
import { sharedTempZones } from "./sharedTemp.js"
import { credentials, runsCodeLater, socketFolders } from "./wellKnownPaths.js"
import { settle, type Wish, wish, type Zone, zoneAt } from "./zones.js"

export interface GitPolicy extends GitZones {
  /** The workspace and the added folders, if they are writable. */
  readonly roots: ReadonlyArray<string>
  readonly isOpen: boolean
  /** Protected paths that the profile's `writable` opens by name, with all that is in them. */
  readonly reopened: ReadonlyArray<string>
}

export interface Policy {
  /** Outer zones come first, and the last one that holds a path decides. */
  readonly zones: ReadonlyArray<Zone>
  readonly tempDir: string
  readonly network: Confinement["network"]
  readonly allowDomains: Confinement["allowDomains"]
  readonly git: GitPolicy
}

export type PolicySettings = Pick<SettingsService, "home" | "userHome" | "writable" | "hide"> & {
  /** Where the private package caches are kept. Without it there are none. */
  readonly cacheHome?: string | undefined
}

/** What the policy is for: a command, or one path. For a path, the workspace need not be searched for hidden files. */
export type Purpose = { readonly argv: ReadonlyArray<string> } | { readonly path: string }

const noGit: GitPolicy = { ...noGitZones, roots: [], isOpen: false, reopened: [] }

const fromProfile = (given: string, workspace: string, { userHome }: PolicySettings): string =>
  /^~(\/|$)/.test(given) ? path.join(userHome ?? os.homedir(), given.slice(1)) : path.resolve(workspace, given)

/** The profile's `writable` paths, less any that leads through a link which a confined command could have made. */
const openedPaths = (workspace: string, settings: PolicySettings): ReadonlyArray<string> => {
  const named = settings.writable.map((given) => fromProfile(given, workspace, settings))
  const roots = [workspace, ...named.map(resolveLinks)]
  return named.flatMap((file) => {
    let isPlanted = false
    const real = followLinks(file, (step) => {
      const target = linkTarget(step)
      isPlanted ||= target !== undefined && roots.some((root) => isInside(root, step))
      return target
    })
    return !isPlanted && (isInside(workspace, real) || statOf(real) !== undefined) ? [real] : []
  })
}

/** The added folders. Each was a real path when it was added, so one that has since become a link is left out. */
const addedFolders = ({ addDirs = [] }: Confinement): ReadonlyArray<string> =>
  addDirs.filter((folder) => resolveLinks(folder) === folder && statOf(folder)?.isDirectory())

/** Every folder that a confined call of this session could write, now or under another mode. */
export const writableRoots = (confinement: Confinement, settings: PolicySettings): ReadonlyArray<string> => {
  const workspace = resolveLinks(confinement.workspace)
  return [workspace, confinement.tempDir, ...openedPaths(workspace, settings), ...addedFolders(confinement)]
}

const visible = ["read", "write", "protected"] as const

/** Shows each hidden, tracked file as git's index has it, or git would commit it as empty. That reveals nothing new. */
const asGitHasThem = (zones: ReadonlyArray<Zone>, top: string, git: AskGit): Effect.Effect<ReadonlyArray<Zone>> =>
  Effect.forEach(
    zones,
    (zone) =>
      zone.isSecret && zone.shows === undefined && isInside(top, zone.path) && statOf(zone.path)?.isFile()
        ? Effect.map(git(top, "cat-file", "blob", `:0:${path.relative(top, zone.path)}`), (shows) => ({
            ...zone,
            shows
          }))
        : Effect.succeed(zone),
    { concurrency: 4 }
  )

export const make = (
  confinement: Confinement,
  settings: PolicySettings,
  platform: NodeJS.Platform = process.platform,
  purpose: Purpose = { argv: [] }
): Effect.Effect<Policy> =>
  Effect.gen(function* () {
    const { mode, network, allowDomains, tempDir } = confinement
    const isLinux = platform === "linux"
    if (mode === "danger-full-access") {
      const temp = isLinux && confinement.escalated ? sharedTempZones(confinement, purpose) : []
      return { zones: [{ path: "/", access: "write" }, ...temp], tempDir, network, allowDomains, git: noGit }
    }

    const workspace = resolveLinks(confinement.workspace)
    const writes = mode === "workspace-write"
    const homes = [...new Set([os.homedir(), settings.userHome ?? os.homedir()])]
    const secrets = [
      ...credentials(homes),
      ...(settings.home === undefined ? [] : [settings.home]),
      ...settings.hide.map((given) => fromProfile(given, workspace, settings)),
      ...confinement.hide
    ].map(resolveLinks)
    const added = addedFolders(confinement).filter((folder) => !secrets.some((secret) => isInside(secret, folder)))
    const roots = [workspace, ...added]
    const repository = repositoryAround(workspace)
    const named = openedPaths(workspace, settings)
    // From a subfolder, a linked worktree or a submodule, the real git folder is elsewhere.
    const opened = named.includes(path.join(workspace, ".git"))
      ? [
          ...named.filter((file) => file !== path.join(workspace, ".git") || repository === undefined),
          ...foldersOf(repository)
        ]
      : named

    const writable = writableRoots(confinement, settings)
    const askGit = gitOutside(writable)
    const isOpen = writes && confinement.git === "write"
    const git = writes ? yield* gitZones(roots, isOpen, askGit) : { ...noGitZones, folders: foldersOf(repository) }
    const state = (writes ? (confinement.state ?? []) : []).filter(
      (folder) => resolveLinks(folder) === folder && !secrets.some((secret) => isInside(secret, folder))
    )
    const protect = [
      ...roots
        .flatMap((root) => runsCodeLater.map((name) => path.join(root, name)))
        .filter((file) => !state.includes(file)),
      ...git.protect,
      ...confinement.protect
    ].map(resolveLinks)
    // What lies in a folder that `writable` opens by name, such as .git/hooks, is opened with it.
    const reopened = opened.filter((file) => protect.includes(file) || git.folders.includes(file))
    const stillProtected = protect.filter((file) => !reopened.some((open) => isInside(open, file)))
    const closedGit = isOpen ? [] : git.folders.filter((folder) => !reopened.includes(folder))

    const wishes: ReadonlyArray<Wish> = [
      ...wish(
        "read",
        ["/etc/resolv.conf", ...confinement.readable, ...pathFoldersToShow([confinement.workspace, ...writable])],
        ["hidden", "temp"]
      ),
      ...wish("read", repository ? [repository.top, repository.commonDir] : [], ["hidden", "temp"]),
      ...wish("hidden", socketFolders(), visible),
      ...(isLinux ? [...wish("temp", ["/tmp"]), ...wish("private", ["/proc", "/dev"])] : []),
      ...cacheWishes(cacheSetOf(confinement, settings), confinement, isLinux, [...roots, ...opened]),
      ...wish(writes ? "write" : "read", [...roots, ...opened, ...state, ...(isOpen ? git.folders : [])]),
      ...wish("protected", stillProtected, ["write"]),
      // Git LFS needs this folder even for `git status`.
      ...(isLinux ? closedGit.map((folder) => path.join(folder, "lfs/tmp")) : [])
        .filter((folder) => resolveLinks(folder) === folder)
        .map((folder): Wish => ({ path: folder, access: "private" })),
      ...secrets.map((file): Wish => ({ path: file, access: "hidden", onlyWithin: visible, isSecret: true })),
      ...wish("write", [tempDir])
    ]
    const hidden = settings.hide.map((given) => resolveLinks(fromProfile(given, workspace, settings)))
    const npmrc = npmrcFiles(homes).filter((file) => !hidden.includes(file))
    const plain: Policy = {
      zones: settle(wishes),
      tempDir,
      network,
      allowDomains,
      git: { ...git, roots: writes ? roots : [], isOpen, reopened }
    }

    const asked =
      "path" in purpose
        ? [path.resolve(workspace, purpose.path), locate(plain, confinement.workspace, purpose.path).path]
        : undefined
    const matched = yield* hiddenByPattern(settings.hide, { roots, userHome: settings.userHome ?? os.homedir(), asked })
    const all =
      matched.length === 0
        ? plain.zones
        : settle([...wishes, ...wish("hidden", matched, visible).map((zone) => ({ ...zone, isSecret: true }))])
    if (asked !== undefined) return { ...plain, zones: all }

    const zones = all.map((zone) =>
      zone.isSecret && npmrc.includes(zone.path) && !matched.includes(zone.path)
        ? { ...zone, shows: withoutCredentials(zone.path) }
        : zone
    )
    const commits = repository !== undefined && writes && !closedGit.includes(repository.commonDir)
    return { ...plain, zones: commits ? yield* asGitHasThem(zones, repository.top, askGit) : zones }
  })

export const locate = ({ zones, tempDir }: Policy, workspace: string, given: string): Location => {
  const at = (file: string): Location => {
    const zone = zoneAt(zones, file)
    const source = zone.access === "temp" ? tempDir : zone.source
    return {
      path: file,
      hostPath: source === undefined ? file : path.join(source, path.relative(zone.path, file)),
      access: zone.access === "temp" ? "write" : zone.access === "private" ? "hidden" : zone.access
    }
  }
  // The workspace may be known by a link that the sandbox does not show.
  const start = given === workspace || given.startsWith(`${workspace}/`) ? `.${given.slice(workspace.length)}` : given
  return at(
    followLinks(under(resolveLinks(workspace), start), (step) => {
      const { hostPath, access } = at(step)
      return access === "hidden" ? undefined : linkTarget(hostPath)
    })
  )
}
