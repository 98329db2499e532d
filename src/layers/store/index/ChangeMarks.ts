import * as fs from "node:fs"
import * as path from "node:path"
import * as Schema from "effect/Schema"
import { SessionId } from "../../../services/SessionEvent.js"

const ended = ".ended"

/**
 * A mark is an empty file that names a log which may differ from the index. A writer makes one, and renames it when
 * done. So readers need not check every log, and writers need not open the index. Failing to make a mark is harmless,
 * since readers also check every log now and then.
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

  /** A stamp of the logs' folder, which changes whenever a log is added or removed. */
  #stamp(): string {
    const { ino, ctimeNs } = fs.statSync(this.logs, { bigint: true })
    return `${ino}:${ctimeNs}`
  }

  /** False once a log has come or gone with no mark, as when it is copied in by hand. */
  get areComplete(): boolean {
    return fs.existsSync(this.#stampFile) && fs.readFileSync(this.#stampFile, "utf8") === this.#stamp()
  }

  /** Records that the marks are complete. Call it just before checking every log. */
  setComplete(): void {
    quietly(() => fs.writeFileSync(this.#stampFile, this.#stamp(), { mode: 0o600 }))
  }

  /** Marks a log, and runs `change`, which creates or removes it. If the marks were complete, they stay so. */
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
