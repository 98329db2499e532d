import type { Limits } from "../../../services/Limits.js"
import { headAndTail } from "./clip.js"

/** What a tool may fill of a result, leaving room for its own notes, so that the pipeline need not cut it again. */
export const outputBudget = ({ toolResultBytes }: Limits): number =>
  Math.max(toolResultBytes - 2048, Math.ceil(toolResultBytes / 2))

/** The start and the end of a text of any length, in bounded memory. */
export class TextWindow {
  #head = ""
  #tail = ""
  #bytes = 0

  constructor(private readonly maxBytes: number) {}

  /** Of all that was added. */
  get bytes(): number {
    return this.#bytes
  }

  add(text: string): void {
    this.#bytes += Buffer.byteLength(text)
    const room = this.maxBytes - this.#head.length
    this.#head += text.slice(0, room)
    this.#tail += text.slice(room)
    if (this.#tail.length > 2 * this.maxBytes) this.#tail = this.#tail.slice(-this.maxBytes)
  }

  /** The whole text if it fits. Otherwise its two ends, around a line that says what is missing and adds `note`. */
  text(maxBytes: number = this.maxBytes, note = ""): string {
    const kept = this.#head + this.#tail
    if (this.#bytes <= maxBytes) return kept
    const { head, tail } = headAndTail(kept, maxBytes)
    const omitted = this.#bytes - Buffer.byteLength(head) - Buffer.byteLength(tail)
    return `${head}\n[… ${omitted} bytes left out${note === "" ? "" : `. ${note}`} …]\n${tail}`
  }
}
