import { printable } from "../../../layers/shared/text/printable.js"
import { blank, type Block } from "../terminal/layout.js"
import { highlight } from "./highlight.js"
import { markdown } from "./markdown.js"

interface Fence {
  readonly marks: string
  readonly language: string
  /** The code so far, since a line's colours depend on the lines before it. */
  lines: Array<string>
}

const maxCodeContext = 200

/** A list with more lines than this is printed in parts, so that its start can be read while it grows. */
const longList = 8

/** How many characters of an unfinished block are drawn. This is more than the footer can show. */
const maxUnfinished = 4000

const closes = (line: string, { marks }: Fence): boolean =>
  /^ {0,3}(`+|~+)\s*$/.test(line) && line.trim().startsWith(marks)

/** A reply as it arrives. A block that can no longer change goes to the transcript; the last is shown in the footer. */
export class StreamedMarkdown {
  /** All that has arrived. */
  received = ""
  #partial = ""
  #block: Array<string> = []
  #fence: Fence | undefined
  #gap = true

  get unfinished(): Array<Block> {
    const partial = this.#partial.replace(/\r$/, "")
    if (this.#fence !== undefined) return partial === "" ? [] : [{ text: partial, fit: "clip" }]
    const text = [...this.#block, partial].join("\n")
    return text.trim() === "" ? [] : [...(this.#gap ? [blank] : []), markdown(text.slice(-maxUnfinished))]
  }

  push(text: string): Array<Block> {
    this.received += text
    if (!text.includes("\n")) return ((this.#partial += text), [])
    const lines = (this.#partial + text).split(/\r?\n/)
    this.#partial = lines.pop() ?? ""
    return this.#take(lines)
  }

  end(): Array<Block> {
    return [...this.#take(this.#partial === "" ? [] : [this.#partial]), ...this.#endBlock()]
  }

  #take(lines: ReadonlyArray<string>): Array<Block> {
    const done: Array<Block> = []
    let code: Array<string> = []
    const endCode = (): void => {
      if (this.#fence !== undefined && code.length > 0) done.push(this.#code(this.#fence, code))
      code = []
    }
    for (const line of lines) {
      if (this.#fence === undefined) done.push(...this.#prose(line))
      else if (!closes(line, this.#fence)) code.push(printable(line))
      else {
        endCode()
        done.push({ text: line, style: "dim" })
        this.#fence = undefined
        this.#gap = true
      }
    }
    endCode()
    return done
  }

  /** Neither wrapped nor indented, so that it can be copied. */
  #code(fence: Fence, lines: ReadonlyArray<string>): Block {
    fence.lines = [...(fence.lines.length > maxCodeContext ? [] : fence.lines), ...lines]
    const rows = highlight(fence.lines.join("\n"), fence.language).slice(-lines.length)
    return { render: () => rows }
  }

  #prose(line: string): Array<Block> {
    const [, marks, language = ""] = /^(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)/.exec(line) ?? []
    if (marks !== undefined) {
      this.#fence = { marks, language, lines: [] }
      return [...this.#endBlock(), blank, { text: line, style: "dim" }]
    }
    const startsBlock = /^\S/.test(line) && this.#block.at(-1)?.trim() === ""
    const splitsList = this.#block.length > longList && /^([-*+]|\d+[.)]) /.test(line)
    const done = startsBlock || splitsList ? this.#endBlock() : []
    if (splitsList && !startsBlock) this.#gap = false
    if (this.#block.length > 0 || line.trim() !== "") this.#block.push(line)
    return done
  }

  #endBlock(): Array<Block> {
    const [text, gap] = [this.#block.join("\n"), this.#gap]
    this.#block = []
    this.#gap = true
    return text === "" ? [] : [...(gap ? [blank] : []), markdown(text)]
  }
}

export const wholeReply = (text: string): Array<Block> => {
  const reply = new StreamedMarkdown()
  return [...reply.push(text), ...reply.end()]
}
