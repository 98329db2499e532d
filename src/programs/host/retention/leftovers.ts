// What sessions keep under a home besides their logs. In a cluster each node has its own.
import * as fs from "node:fs/promises"
import * as path from "node:path"
import { ObjectStore } from "../../../layers/plugins/checkpoints/ObjectStore.js"
import { keptFolders } from "../../../layers/sessions/TempFolder.js"
import { entriesOf, statOf } from "../../../layers/shared/files/fileTree.js"

const remove = (target: string): Promise<void> => fs.rm(target, { recursive: true, force: true })

const isOlder = (file: string, time: number): boolean => (statOf(file)?.mtimeMs ?? Infinity) < time

/**
 * Removes the old folders of sessions that are gone, as when another node deleted them, and logs half written in a
 * crash.
 */
export const removeOrphans = async (home: string, stored: ReadonlySet<string>, before: number): Promise<void> => {
  const logs = path.join(home, "sessions")
  const namesIn = (folder: string): Promise<Array<string>> => fs.readdir(folder).catch(() => [])
  for (const folder of keptFolders(home)) {
    for (const id of await namesIn(folder)) {
      // A home may still have local log files while the host uses a database. Keep those sessions' folders too.
      if (stored.has(id) || statOf(path.join(logs, `${id}.jsonl`))) continue
      if (isOlder(path.join(folder, id), before)) await remove(path.join(folder, id))
    }
  }
  for (const name of await namesIn(logs)) {
    if (name.endsWith(".jsonl.new") && isOlder(path.join(logs, name), before)) await remove(path.join(logs, name))
  }
}

/**
 * Removes checkpoint data last used before both `before` and its workspace's time in `neededSince`. That time is when
 * the workspace's oldest remaining session began, since its sessions share their checkpoints.
 */
export const pruneCheckpoints = async (
  home: string,
  neededSince: ReadonlyMap<string, number>,
  before: number
): Promise<void> => {
  for (const { name: key } of entriesOf(path.join(home, "checkpoints"))) {
    if (!/^[0-9a-f]{32}$/.test(key)) continue
    const folder = path.join(home, "checkpoints", key)
    const since = neededSince.get(key)
    const objects = new ObjectStore(path.join(folder, "objects"))
    const snapshot =
      since === undefined ? "" : await fs.readFile(path.join(folder, "index.json"), "utf8").catch(() => "")
    // Remove the snapshot and its id first, so that no process uses a snapshot whose objects have been deleted.
    if (since === undefined) for (const name of ["index.json", "id"]) await remove(path.join(folder, name))
    const left = await objects.prune(
      new Set(snapshot.match(/[0-9a-f]{64}/g)),
      Math.min(before, since ?? before),
      Infinity
    )
    if (left === 0 && since === undefined) await remove(folder)
  }
}
