import * as fs from "node:fs"
import * as path from "node:path"
import { linkTarget, statOf } from "../shared/files/realPath.js"
import { foldersAbove, type Policy, type Zone, zoneAt } from "./Policy.js"

/** bubblewrap reads its options from the first, reports the sandbox's first process on the second. */
export const descriptors = { options: 3, info: 4, firstEmpty: 5 } as const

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
  /** Each hidden file is covered by an empty one, which is read from a descriptor of its own. */
  readonly emptyFiles: number
}

/** Only what exists is mounted on, since bubblewrap would make the rest and leave it behind. */
export const mounts = ({ zones, tempDir }: Policy): Mounts => {
  const root = zoneAt(zones, "/").access === "write" ? "--bind" : "--ro-bind"
  if (zones.every(({ access }) => access === "write"))
    return { options: ["--dev-bind", "/", "/", "--proc", "/proc"], emptyFiles: 0 }

  const options = [root, "/", "/"]
  const sealed: Array<string> = []
  const pinned = new Set<string>()
  let emptyFiles = 0
  const mount = (zone: Zone, isFolder: boolean): ReadonlyArray<string> => {
    switch (zone.access) {
      case "write":
        return ["--bind", zone.path, zone.path]
      case "read":
      case "protected":
        return ["--ro-bind", zone.path, zone.path]
      case "temp":
        return ["--bind", tempDir, zone.path]
      case "private":
        return [zone.path === "/proc" ? "--proc" : "--dev", zone.path]
      case "hidden":
        if (!isFolder) return ["--ro-bind-data", String(descriptors.firstEmpty + emptyFiles++), zone.path]
        sealed.push("--remount-ro", zone.path)
        return ["--tmpfs", zone.path]
    }
  }
  for (const zone of zones) {
    const stats = statOf(zone.path)
    if (stats === undefined || zone.path === "/") continue
    // A mount point cannot be renamed.
    for (const folder of foldersAbove(zones, zone)) {
      if (!pinned.has(folder)) options.push("--bind", folder, folder)
      pinned.add(folder)
    }
    options.push(...mount(zone, stats.isDirectory()))
  }
  return { options: [...options, ...sealed], emptyFiles }
}

/** An earlier command may have left a link in the private `/tmp`, where bubblewrap is about to mount. */
export const clearMountPoints = ({ zones, tempDir }: Policy): void => {
  for (const zone of zones) {
    if (zoneAt(zones, path.dirname(zone.path)).access !== "temp") continue
    const point = path.join(tempDir, path.basename(zone.path))
    if (linkTarget(point) !== undefined) fs.rmSync(point, { force: true })
  }
}
