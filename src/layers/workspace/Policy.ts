/** What a confined call sees and may write. Both sandboxes and the file tools work from this one description. */
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { SettingsService } from "../../services/Settings.js"
import type { Confinement, Location } from "../../services/Shell.js"
import { followLinks, isInside, linkTarget, resolveLinks, statOf, under } from "../shared/files/realPath.js"
import { gitPaths } from "./gitPaths.js"
import { credentials, runsCodeLater, socketFolders } from "./wellKnownPaths.js"

export interface Zone {
  /** With no links in it. It need not exist. */
  readonly path: string
  /** `temp` is the session's folder standing in for `/tmp`. `private` is the sandbox's own `/proc` and `/dev`. */
  readonly access: Location["access"] | "temp" | "private"
}

export interface Policy {
  /** Outer zones come first, and the last one that holds a path decides. */
  readonly zones: ReadonlyArray<Zone>
  readonly tempDir: string
  readonly network: Confinement["network"]
}

export type PolicySettings = Pick<SettingsService, "home" | "userHome" | "writable" | "hide">

/** A zone that counts only where it changes something: hiding what is out of sight would show that it is there. */
interface Wish extends Zone {
  readonly onlyWithin?: ReadonlyArray<Zone["access"]> | undefined
}

const everything: Zone = { path: "/", access: "read" }

export const zoneAt = (zones: ReadonlyArray<Zone>, file: string): Zone =>
  zones.findLast((zone) => isInside(zone.path, file)) ?? everything

const wish = (access: Zone["access"], paths: ReadonlyArray<string>, onlyWithin?: Wish["onlyWithin"]): Array<Wish> =>
  paths.map((each) => ({ path: resolveLinks(each), access, onlyWithin }))

/** Of two wishes for one path, the later wins. */
const settle = (wishes: ReadonlyArray<Wish>): ReadonlyArray<Zone> => {
  const zones = new Map<string, Zone>()
  for (const { onlyWithin, ...zone } of wishes.toSorted((a, b) => a.path.length - b.path.length)) {
    const around = zoneAt([...zones.values()], zone.path)
    if (onlyWithin !== undefined && !onlyWithin.includes(around.access)) continue
    if (around.access === "temp" && around.path !== zone.path) {
      // The way down to a workspace under /tmp is no part of the private folder, where it could be swapped for a link.
      const top = path.join(around.path, ...path.relative(around.path, zone.path).split("/", 1))
      zones.set(top, { path: top, access: "hidden" })
    }
    zones.set(zone.path, zone)
  }
  return [...zones.values()]
}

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

/** Every folder that a confined call of this session could write, now or under another mode. */
export const writableRoots = (confinement: Confinement, settings: PolicySettings): ReadonlyArray<string> => {
  const workspace = resolveLinks(confinement.workspace)
  return [workspace, confinement.tempDir, ...openedPaths(workspace, settings)]
}

export const make = (
  confinement: Confinement,
  settings: PolicySettings,
  platform: NodeJS.Platform = process.platform
): Effect.Effect<Policy> =>
  Effect.gen(function* () {
    const { mode, network, tempDir } = confinement
    if (mode === "danger-full-access") return { zones: [{ path: "/", access: "write" }], tempDir, network }

    const workspace = resolveLinks(confinement.workspace)
    const opened = openedPaths(workspace, settings)
    const writes = mode === "workspace-write"
    const fromGit = writes ? yield* gitPaths(workspace, writableRoots(confinement, settings)) : []
    const protect = [...runsCodeLater.map((name) => path.join(workspace, name)), ...fromGit, ...confinement.protect]
    const secrets = [
      ...credentials([...new Set([os.homedir(), settings.userHome ?? os.homedir()])]),
      ...(settings.home === undefined ? [] : [settings.home]),
      ...settings.hide.map((given) => fromProfile(given, workspace, settings)),
      ...confinement.hide
    ]
    // What lies in a folder that `writable` opens by name, such as .git/hooks, is opened with it.
    const reopened = wish("protected", protect).filter((zone) => opened.includes(zone.path))
    const stillProtected = wish("protected", protect, ["write"]).filter(
      (zone) => !reopened.some((open) => isInside(open.path, zone.path))
    )
    const visible = ["read", "write", "protected"] as const
    const zones = settle([
      ...wish("read", ["/etc/resolv.conf", ...confinement.readable], ["hidden", "temp"]),
      ...wish("hidden", socketFolders(), visible),
      ...(platform === "linux" ? [...wish("temp", ["/tmp"]), ...wish("private", ["/proc", "/dev"])] : []),
      ...wish(writes ? "write" : "read", [workspace, ...opened]),
      ...stillProtected,
      ...wish("hidden", secrets, visible),
      ...wish("write", [tempDir])
    ])
    return { zones, tempDir, network }
  })

/**
 * The writable folders on the way to each zone. They must stay where they are: moving one aside would carry a hidden
 * or protected path out from under its rule.
 */
export const foldersAbove = (zones: ReadonlyArray<Zone>, zone: Zone): ReadonlyArray<string> => {
  const folders: Array<string> = []
  const around = zoneAt(zones, path.dirname(zone.path))
  if (around.access !== "write") return folders
  for (let above = path.dirname(zone.path); above.length > around.path.length; above = path.dirname(above)) {
    folders.unshift(above)
  }
  return folders
}

export const locate = ({ zones, tempDir }: Policy, workspace: string, given: string): Location => {
  const at = (file: string): Location => {
    const zone = zoneAt(zones, file)
    return zone.access === "temp"
      ? { path: file, hostPath: path.join(tempDir, path.relative(zone.path, file)), access: "write" }
      : { path: file, hostPath: file, access: zone.access === "private" ? "hidden" : zone.access }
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
