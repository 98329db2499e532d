import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { describeError } from "../../shared/text/describeError.js"
import { TextWindow } from "../../shared/text/TextWindow.js"

export interface CaptureOptions {
  readonly tempDir: string
  readonly maxBytes: number
  readonly maxSavedBytes: number
}

/** A command's output: its two ends in memory and, once it is too long to show, the whole of it in a file. */
export class Capture {
  readonly #window: TextWindow
  #fd: number | undefined
  /**
   * Tells the reader where the full output is saved. Once this is set and the file is closed, nothing more is saved.
   */
  #note: string | undefined
  /** A new file directly in the temp folder, since a confined command could replace a subfolder with a link. */
  readonly #file: string

  private constructor(private readonly options: CaptureOptions) {
    this.#window = new TextWindow(options.maxBytes)
    this.#file = path.join(options.tempDir, `output-${crypto.randomUUID()}.txt`)
  }

  static make(options: CaptureOptions): Effect.Effect<Capture, never, Scope.Scope> {
    return Effect.acquireRelease(
      Effect.sync(() => new Capture(options)),
      (capture) => Effect.sync(() => capture.#close())
    )
  }

  get bytes(): number {
    return this.#window.bytes
  }

  add(text: string): void {
    const { maxBytes, maxSavedBytes } = this.options
    if (this.#fd !== undefined && this.bytes >= maxSavedBytes) {
      this.#close()
      this.#note = `The first ${this.bytes} bytes are saved in ${this.#file}; maxSavedBytes allows no more`
    }
    if (this.bytes + Buffer.byteLength(text) > maxBytes) this.#save(text)
    this.#window.add(text)
  }

  text(maxBytes: number = this.options.maxBytes): string {
    if (this.bytes > maxBytes) this.#save("")
    return this.#window.text(maxBytes, this.#note)
  }

  #save(text: string): void {
    try {
      if (this.#note === undefined) {
        this.#note = `The whole output is saved in ${this.#file}`
        this.#fd = fs.openSync(this.#file, "wx", 0o600)
        fs.writeFileSync(this.#fd, this.#window.text())
      }
      if (this.#fd !== undefined) fs.writeFileSync(this.#fd, text)
    } catch (error) {
      this.#close()
      this.#note = `The whole output could not be saved: ${describeError(error)}`
    }
  }

  #close(): void {
    if (this.#fd !== undefined) fs.closeSync(this.#fd)
    this.#fd = undefined
  }
}
