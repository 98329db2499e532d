import * as fs from "node:fs"
import * as path from "node:path"
import * as Schema from "effect/Schema"
import { SessionId } from "../../../services/SessionEvent.js"

const ended = ".ended"

/**
 * Empty files that name the logs which may differ from the index: one for each log that has a writer, renamed when the
 * writer has gone. They spare a reader a look at every log, and a writer the cost of opening the index. A mark that
 * cannot be made is no fault, since readers also look at every log now and then.
 */
export class ChangeMarks {
  constructor(private readonly folder: string) {}

  #touch(name: string): void {
    const touch = (): void => fs.closeSync(fs.openSync(path.join(this.folder, name), "w", 0o600))
    if (quietly(touch)) return
    quietly(() => fs.mkdirSync(this.folder, { recursive: true, mode: 0o700 }))
    quietly(touch)
  }

  writing(id: string): void {
    this.#touch(id)
  }

  written(id: string): void {
    const mark = path.join(this.folder, id)
    if (!quietly(() => fs.renameSync(mark, mark + ended))) this.#touch(id + ended)
  }

  /** `ended`: its writer has gone, so the mark can be cleared once the log is read. */
  list(): Array<{ readonly id: string; readonly ended: boolean }> {
    const names = fs.existsSync(this.folder) ? fs.readdirSync(this.folder) : []
    return names
      .map((name) => ({ id: path.basename(name, ended), ended: name.endsWith(ended) }))
      .filter(({ id }) => Schema.is(SessionId)(id))
  }

  clear(id: string): void {
    quietly(() => fs.rmSync(path.join(this.folder, id + ended)))
  }
}

const quietly = (change: () => unknown): boolean => {
  try {
    change()
    return true
  } catch {
    return false
  }
}
