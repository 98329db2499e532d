import { wellFormedJson } from "../json.js"

/** The items of a JSON array that only grows. Each is encoded once. */
export class JsonList {
  private buffer = Buffer.alloc(0)
  private length = 0

  /** With commas between, and no brackets. Later additions never change these bytes. */
  get bytes(): Buffer {
    return this.buffer.subarray(0, this.length)
  }

  add(item: unknown): void {
    const json = (this.length === 0 ? "" : ",") + wellFormedJson(item)
    const needed = this.length + Buffer.byteLength(json)
    if (needed > this.buffer.length) {
      const larger = Buffer.allocUnsafeSlow(Math.max(1024, Math.ceil(needed * 1.5)))
      this.buffer.copy(larger, 0, 0, this.length)
      this.buffer = larger
    }
    this.length += this.buffer.write(json, this.length)
  }
}
