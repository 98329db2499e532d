import * as path from "node:path"
import type { Location } from "../../services/Shell.js"
import { isInside, resolveLinks } from "../shared/files/realPath.js"

export interface Zone {
  /** With no links in it. It need not exist. */
  readonly path: string
  /**
   * `temp` is the session's folder standing in for `/tmp`. `private` is the sandbox's own `/proc` and `/dev`, or an
   * empty folder that goes with the command.
   */
  readonly access: Location["access"] | "temp" | "private"
  /** The folder that is shown here in place of the real one. */
  readonly source?: string | undefined
  /** For a hidden file: what a command finds in it. Default: nothing. */
  readonly shows?: Uint8Array | undefined
  /** The path is hidden because it holds secrets, and not because it holds sockets. */
  readonly isSecret?: boolean | undefined
}

/**
 * A requested zone. With `onlyWithin`, it applies only inside a zone with one of those kinds of access. Hiding a path
 * that is already out of sight would reveal that it exists.
 */
export interface Wish extends Zone {
  readonly onlyWithin?: ReadonlyArray<Zone["access"]> | undefined
}

const everything: Zone = { path: "/", access: "read" }

export const zoneAt = (zones: ReadonlyArray<Zone>, file: string): Zone =>
  zones.findLast((zone) => isInside(zone.path, file)) ?? everything

export const wish = (
  access: Zone["access"],
  paths: ReadonlyArray<string>,
  onlyWithin?: Wish["onlyWithin"]
): Array<Wish> => paths.map((each) => ({ path: resolveLinks(each), access, onlyWithin }))

/** Of two wishes for one path, the later wins. */
export const settle = (wishes: ReadonlyArray<Wish>): ReadonlyArray<Zone> => {
  const zones = new Map<string, Zone>()
  for (const { onlyWithin, ...zone } of wishes.toSorted((a, b) => a.path.length - b.path.length)) {
    const around = zoneAt([...zones.values()], zone.path)
    if (onlyWithin !== undefined && !onlyWithin.includes(around.access)) continue
    if (around.access === "temp" && around.path !== zone.path) {
      // Keep the folders that lead to a workspace under /tmp out of the private /tmp, where a link could replace them.
      const top = path.join(around.path, ...path.relative(around.path, zone.path).split("/", 1))
      zones.set(top, { path: top, access: "hidden" })
    }
    zones.set(zone.path, zone)
  }
  return [...zones.values()]
}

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
