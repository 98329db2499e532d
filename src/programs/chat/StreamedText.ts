import { blank, type Line, shown, split } from "./terminal/layout.js"

const isFence = (line: string): boolean => /^\s*(```|~~~)/.test(line)

/** A reply as it arrives. Rows that can no longer change go to the transcript; the last is shown in the footer. */
export class StreamedText {
  /** All that has arrived. */
  received = ""
  #partial = ""
  #inCode = false
  /** Blank lines wait for text after them, so that a reply neither starts nor ends with any. */
  #blanks: number | undefined

  get unfinished(): Array<Line> {
    const text = this.#partial.replace(/\r$/, "")
    return text === "" ? [] : [...this.#gap(), { text, fit: "clip" }]
  }

  push(text: string, columns: number): Array<Line> {
    this.received += text
    const lines = (this.#partial + text).split(/\r?\n/)
    this.#partial = lines.pop() ?? ""
    const done = lines.flatMap((line) => this.#commit(line))
    if (this.#inCode || this.#partial.endsWith("\r")) return done
    const rows = split(shown(this.#partial), columns, true)
    if (rows.length > 1) this.#partial = rows.pop() ?? ""
    else rows.length = 0
    return [...done, ...rows.flatMap((row) => this.#commit(row))]
  }

  end(): Array<Line> {
    return this.#commit(this.#partial)
  }

  #gap(): Array<Line> {
    return this.#blanks === undefined ? [blank] : Array.from({ length: this.#blanks }, () => ({ text: "" }))
  }

  #commit(text: string): Array<Line> {
    if (text.trim() === "") {
      if (this.#blanks !== undefined) this.#blanks++
      return []
    }
    const gap = this.#gap()
    this.#blanks = 0
    if (isFence(text)) {
      this.#inCode = !this.#inCode
      return [...gap, { text, style: "dim" }]
    }
    if (this.#inCode) return [...gap, { text, fit: "none" }]
    return [...gap, { text, style: /^#{1,6} /.test(text) ? "bold" : undefined }]
  }
}
