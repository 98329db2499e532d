import { parseJson } from "../../shared/text/json.js"

const maxMisses = 8

/**
 * Most servers wrap each piece of text in the very same JSON. Knowing that wrapping, only the piece has to be parsed,
 * which saves much of the cost of a long stream.
 */
export class Envelope<Field extends string> {
  private before = ""
  private after = ""
  private misses = 0

  constructor(readonly field: Field) {}

  /**
   * Learns the wrapping from a fully parsed chunk that added only `text`. It gives up if the wrapping keeps changing.
   */
  learn(data: string, text: string): void {
    this.before = ""
    if (++this.misses > maxMisses) return
    const key = `"${this.field}":`
    const value = JSON.stringify(text)
    const keyAt = data.indexOf(key)
    const start = keyAt + key.length
    if (keyAt < 0 || data.includes(key, start) || !data.startsWith(value, start)) return
    this.before = data.slice(0, start)
    this.after = data.slice(start + value.length)
  }

  /** The text, if the chunk differs from the known one in nothing else. */
  open(data: string): string | undefined {
    const { before, after } = this
    if (before === "" || data.slice(0, before.length) !== before || !data.endsWith(after)) return undefined
    const text = parseJson(data.slice(before.length, -after.length))
    if (typeof text !== "string" || text === "") return undefined
    this.misses = 0
    return text
  }
}
