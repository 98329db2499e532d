import { createHash } from "node:crypto"
import * as fs from "node:fs"
import * as path from "node:path"

const idOf = (bytes: Uint8Array): string => createHash("sha256").update(bytes).digest("hex")

/** What a file takes on disk, near enough. */
export const onDiskBytes = (size: number): number => Math.ceil(Math.max(size, 1) / 4096) * 4096

export const writeWhole = (file: string, content: Uint8Array | string, flush = false): void => {
  const draft = `${file}.${crypto.randomUUID()}.tmp`
  try {
    fs.writeFileSync(draft, content, { mode: 0o600, flush })
    fs.renameSync(draft, file)
  } catch (error) {
    fs.rmSync(draft, { force: true })
    throw error
  }
}

/**
 * Plain copies of contents, each named by its SHA-256. A file's time is that of its last use. Several processes may
 * share the folder with no lock, since an object appears whole and never changes. Methods throw what the disk does.
 */
export class ObjectStore {
  /** Bytes added on disk since `Shadow.tidy` last reset this count. */
  written = 0

  constructor(private readonly folder: string) {}

  fileOf(id: string): string {
    return `${this.folder}/${id.slice(0, 2)}/${id.slice(2)}`
  }

  /** Stores the bytes and gives their id. With `durable`, the copy survives a power cut and replaces a damaged one. */
  put(bytes: Uint8Array, durable = false): string {
    const id = idOf(bytes)
    const file = this.fileOf(id)
    const had = fs.statSync(file, { throwIfNoEntry: false })?.size === bytes.length && this.touch(id)
    if (had && !durable) return id
    if (!fs.existsSync(path.dirname(file))) fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 })
    writeWhole(file, bytes, durable)
    if (!had) this.written += onDiskBytes(bytes.length)
    return id
  }

  /** Undefined if it is gone or damaged. */
  get(id: string): Buffer | undefined {
    if (!/^[0-9a-f]{64}$/.test(id) || !fs.existsSync(this.fileOf(id))) return undefined
    const bytes = fs.readFileSync(this.fileOf(id))
    return idOf(bytes) === id ? bytes : undefined
  }

  /** Marks it as used now. False if it is gone. */
  touch(id: string): boolean {
    try {
      fs.utimesSync(this.fileOf(id), new Date(), new Date())
      return true
    } catch {
      return false
    }
  }

  /** Removes what was last used before `oldest`, then the least recently used down to `maxBytes`. Gives what is left. */
  async prune(kept: ReadonlySet<string>, oldest: number, maxBytes: number): Promise<number> {
    const spare: Array<{ readonly file: string; readonly usedAt: number; readonly bytes: number }> = []
    let total = 0
    for (const start of fs.existsSync(this.folder) ? await fs.promises.readdir(this.folder) : []) {
      for (const rest of await fs.promises.readdir(path.join(this.folder, start))) {
        const file = path.join(this.folder, start, rest)
        const stats = fs.statSync(file, { throwIfNoEntry: false })
        if (stats === undefined) continue
        total += onDiskBytes(stats.size)
        if (!kept.has(start + rest)) spare.push({ file, usedAt: stats.mtimeMs, bytes: onDiskBytes(stats.size) })
      }
    }
    for (const { file, usedAt, bytes } of spare.sort((a, b) => a.usedAt - b.usedAt)) {
      if (usedAt >= oldest && total <= maxBytes) break
      await fs.promises.rm(file, { force: true })
      total -= bytes
    }
    return total
  }
}
