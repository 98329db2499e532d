import * as fs from "node:fs"
import * as path from "node:path"
import { promisify } from "node:util"
import type { SessionEvent } from "../../services/SessionEvent.js"
import type { StoredSession } from "../../services/SessionStore.js"
import { encodeLines, newline, type ParsedLog } from "./logFormat.js"

const { O_APPEND, O_CREAT, O_TRUNC, O_WRONLY } = fs.constants
const datasync = promisify(fs.fdatasync)

/**
 * A log that is open for appending. The caller holds its lock. Writes are synchronous: handing a batch to the kernel
 * costs less than a trip through the thread pool.
 */
export class LogWriter {
  /** There are bytes past `size`, from a crash or a failed write. */
  #torn = false
  /** The last line is whole but has no newline. */
  #unended = false
  /** The folder of a new file, until its entry there is on disk. */
  #unsyncedFolder: string | undefined

  private constructor(
    private readonly fd: number,
    private size: number,
    public nextSeq: number
  ) {}

  /** The file appears whole, or not at all. */
  static create(file: string, { header, events }: StoredSession): LogWriter {
    const draft = `${file}.new`
    const writer = new LogWriter(fs.openSync(draft, O_WRONLY | O_APPEND | O_CREAT | O_TRUNC, 0o600), 0, events.length)
    try {
      writer.#write(encodeLines([header, ...events]))
      fs.renameSync(draft, file)
      writer.#unsyncedFolder = path.dirname(file)
    } catch (error) {
      writer.close()
      fs.rmSync(draft, { force: true })
      throw error
    }
    return writer
  }

  /** Changes nothing until the first append. */
  static reopen(file: string, bytes: Buffer, { soundBytes, events }: ParsedLog): LogWriter {
    const writer = new LogWriter(fs.openSync(file, O_WRONLY | O_APPEND), soundBytes, events.length)
    writer.#torn = soundBytes < bytes.length
    writer.#unended = bytes[soundBytes - 1] !== newline
    return writer
  }

  append(events: ReadonlyArray<SessionEvent>): void {
    this.#write(encodeLines(events))
    this.nextSeq += events.length
  }

  /** The only asynchronous method here, since it waits for the disk. */
  async sync(): Promise<void> {
    await datasync(this.fd)
    if (this.#unsyncedFolder === undefined) return
    const folder = fs.openSync(this.#unsyncedFolder, "r")
    await datasync(folder).finally(() => fs.closeSync(folder))
    this.#unsyncedFolder = undefined
  }

  close(): void {
    fs.closeSync(this.fd)
  }

  #write(lines: string): void {
    const bytes = Buffer.from(this.#unended ? `\n${lines}` : lines)
    if (this.#torn) this.#cut()
    try {
      for (let written = 0; written < bytes.length;) written += fs.writeSync(this.fd, bytes, written)
    } catch (error) {
      this.#torn = true
      this.#cut()
      throw error
    }
    this.size += bytes.length
    this.#unended = false
  }

  #cut(): void {
    fs.ftruncateSync(this.fd, this.size)
    this.#torn = false
  }
}
