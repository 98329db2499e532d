import { createHash } from "node:crypto"
import type * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { ConfigError } from "../../services/ConfigError.js"
import { readConfigFile } from "../shared/config/configFile.js"
import { entriesOf, statOf } from "../shared/files/fileTree.js"

const stampOf = (stats: fs.Stats | undefined): string =>
  stats === undefined ? "absent" : `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`

/** File times move in ticks, so a file that changed this recently can change again and keep its stamp. */
const tickMs = 20

/** The files that one reading of a preset depended on, absent ones included, as they were then. */
export class Snapshot {
  readonly #stamps = new Map<string, string>()
  readonly #digest = createHash("sha256")
  #settled = true

  /** Call it before reading the file, so that a change in between shows. */
  watch(file: string): fs.Stats | undefined {
    const stats = statOf(file)
    if (this.#stamps.has(file)) return stats
    this.#stamps.set(file, stampOf(stats))
    // Only files go into the digest. Otherwise an editor's swap file would change a folder and start a new generation.
    if (stats?.isFile()) this.#digest.update(`${file}\0${stampOf(stats)}\0`)
    if (stats !== undefined && Math.abs(Date.now() - stats.ctimeMs) < tickMs) this.#settled = false
    return stats
  }

  /** Everything under a folder but `node_modules`, names that start with a dot, and what linked folders hold. */
  watchTree(folder: string): void {
    this.watch(folder)
    for (const entry of entriesOf(folder)) {
      if (entry.name.startsWith(".") || entry.name === "node_modules") continue
      if (entry.isDirectory()) this.watchTree(path.join(folder, entry.name))
      else this.watch(path.join(folder, entry.name))
    }
  }

  read(file: string, maxBytes: number): Effect.Effect<string | undefined, ConfigError> {
    return Effect.suspend(() => {
      this.watch(file)
      return Effect.tap(readConfigFile(file, maxBytes), (text) => void this.#digest.update(`${text ?? ""}\0`))
    })
  }

  get revision(): string {
    return this.#digest.copy().digest("hex")
  }

  /** Whether reading again would find the same. It opens no file. */
  isCurrent(): boolean {
    if (!this.#settled) return false
    for (const [file, stamp] of this.#stamps) if (stampOf(statOf(file)) !== stamp) return false
    return true
  }
}
