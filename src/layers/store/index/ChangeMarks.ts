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
  readonly #stampFile: string

  /** `logs` is the folder of the logs. */
  constructor(
    private readonly folder: string,
    private readonly logs: string
  ) {
    this.#stampFile = `${folder}.stamp`
  }

  /** It changes whenever a log comes or goes. */
  #stamp(): string {
    const { ino, ctimeNs } = fs.statSync(this.logs, { bigint: true })
    return `${ino}:${ctimeNs}`
  }

  /** False once a log has come or gone with no mark, as when it is copied in by hand. */
  get areComplete(): boolean {
    return fs.existsSync(this.#stampFile) && fs.readFileSync(this.#stampFile, "utf8") === this.#stamp()
  }

  /** For a reader that is about to look at every log. */
  setComplete(): void {
    quietly(() => fs.writeFileSync(this.#stampFile, this.#stamp(), { mode: 0o600 }))
  }

  /** Marks a log, and makes or removes it. */
  changingFolder<A>(id: string, change: () => A): A {
    const wereComplete = this.writing(id) && this.areComplete
    const result = change()
    if (wereComplete) this.setComplete()
    return result
  }

  #touch(name: string): boolean {
    const touch = (): void => fs.closeSync(fs.openSync(path.join(this.folder, name), "w", 0o600))
    if (quietly(touch)) return true
    quietly(() => fs.mkdirSync(this.folder, { recursive: true, mode: 0o700 }))
    return quietly(touch)
  }

  writing(id: string): boolean {
    return this.#touch(id)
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
