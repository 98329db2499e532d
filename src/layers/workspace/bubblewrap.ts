import * as fs from "node:fs"
import * as path from "node:path"
import { linkTarget, statOf } from "../shared/files/realPath.js"
import type { Policy } from "./Policy.js"
import { foldersAbove, type Zone, zoneAt } from "./zones.js"

/**
 * Descriptor numbers. bubblewrap reads its options from `options`, and reports the sandbox's first process on `info`.
 */
export const descriptors = { options: 3, info: 4, firstFile: 5 } as const

export const isolation = (network: Policy["network"]): ReadonlyArray<string> => [
  "--cap-drop",
  "ALL",
  "--die-with-parent",
  "--new-session",
  "--unshare-pid",
  "--unshare-ipc",
  ...(network === "off" ? ["--unshare-net"] : [])
]

export interface Mounts {
  readonly options: ReadonlyArray<string>
  /** What to show in place of each hidden file. Each is passed on its own descriptor. `undefined` is an empty file. */
  readonly files: ReadonlyArray<Uint8Array | undefined>
}

/** Each hidden file takes a descriptor and a mount, so their number is limited. */
const mostHiddenFiles = 800

/** Only what exists is mounted on, since bubblewrap would make the rest and leave it behind. */
export const mounts = ({ zones, tempDir, network }: Policy): Mounts => {
  const root = zoneAt(zones, "/").access === "write" ? "--dev-bind" : "--ro-bind"
  const options = [root, "/", "/", ...(root === "--dev-bind" && network === "off" ? ["--proc", "/proc"] : [])]
  const sealed: Array<string> = []
  const pinned = new Set<string>()
  const files: Array<Uint8Array | undefined> = []
  const mount = (zone: Zone, isFolder: boolean): ReadonlyArray<string> => {
    switch (zone.access) {
      case "write":
        return ["--bind", zone.source ?? zone.path, zone.path]
      case "read":
      case "protected":
        return ["--ro-bind", zone.source ?? zone.path, zone.path]
      case "temp":
        return ["--bind", tempDir, zone.path]
      case "private":
        return [{ "/proc": "--proc", "/dev": "--dev" }[zone.path] ?? "--tmpfs", zone.path]
      case "hidden":
        if (!isFolder) {
          if (files.length >= mostHiddenFiles) {
            throw new Error(`\`hide\` matches more than ${mostHiddenFiles} files. Hide their folders instead`)
          }
          // Git would take a lost executable bit for a change.
          const mode = zone.shows !== undefined && (statOf(zone.path)?.mode ?? 0) & 0o100 ? ["--perms", "0700"] : []
          return [...mode, "--ro-bind-data", String(descriptors.firstFile + files.push(zone.shows) - 1), zone.path]
        }
        sealed.push("--remount-ro", zone.path)
        return ["--tmpfs", zone.path]
    }
  }
  for (const zone of zones) {
    const stats = statOf(zone.path)
    if (stats === undefined || zone.path === "/") continue
    // Mount each folder above the zone on itself, so that a command cannot rename it.
    for (const folder of foldersAbove(zones, zone)) {
      if (!pinned.has(folder)) options.push("--bind", folder, folder)
      pinned.add(folder)
    }
    options.push(...mount(zone, stats.isDirectory()))
  }
  return { options: [...options, ...sealed], files }
}

/** An earlier command may have left a link in the private `/tmp`, where bubblewrap is about to mount. */
export const clearMountPoints = ({ zones, tempDir }: Policy): void => {
  for (const zone of zones) {
    if (zoneAt(zones, path.dirname(zone.path)).access !== "temp") continue
    const point = path.join(tempDir, path.basename(zone.path))
    if (linkTarget(point) !== undefined) fs.rmSync(point, { force: true })
  }
}
