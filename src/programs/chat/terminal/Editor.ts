import * as readline from "node:readline"
import { PassThrough } from "node:stream"
import { shown, split, widthOf } from "./layout.js"

// readline holds one line, so a pasted newline or tab is kept as a code point that Unicode reserves for such use.
const newline = "\ufdd0"
const tab = "\ufdd1"

const encode = (text: string): string => text.replace(/\r\n?|[\n\u2028\u2029]/g, newline).replaceAll("\t", tab)
const decode = (line: string): string => line.replaceAll(newline, "\n").replaceAll(tab, "\t")

export const historySize = 500

export interface EditorView {
  readonly rows: ReadonlyArray<string>
  readonly cursor: { readonly row: number; readonly column: number }
}

/** The text being typed. Node's readline does the editing and the history, and draws nothing. */
export class Editor {
  readonly #readline: readline.Interface

  /** `history` is oldest first. */
  constructor(history: ReadonlyArray<string> = []) {
    this.#readline = readline.createInterface({
      input: new PassThrough(),
      output: new PassThrough().resume(),
      terminal: true,
      history: history.map(encode).reverse(),
      historySize,
      removeHistoryDuplicates: true
    })
  }

  get text(): string {
    return decode(this.#readline.line)
  }

  press(key: readline.Key): void {
    // Given the text of a key that it does not know, such as F1, readline would insert it.
    this.#readline.write(key.sequence?.startsWith("\x1b") ? "" : (key.sequence ?? ""), key)
  }

  insert(text: string): void {
    this.#readline.write(encode(text), {})
  }

  /** Empties the editor, and keeps its text in the history. */
  take(): string {
    const { text } = this
    this.press({ name: "return" })
    return text
  }

  /** At most `maxRows` rows, among them the cursor's. */
  view(prompt: string, columns: number, maxRows: number): EditorView {
    const indent = widthOf(prompt)
    const rowsOf = (line: string): Array<string> =>
      shown(decode(line))
        .split("\n")
        .flatMap((each) => split(each, Math.max(8, columns - indent - 1)))
    // Of a huge paste, only what can be on the screen is laid out, at every key.
    const reach = 16 * columns * maxRows
    const start = Math.max(0, this.#readline.cursor - reach)
    const cursor = this.#readline.cursor - start
    const line = this.#readline.line.slice(start, start + 2 * reach)
    const before = rowsOf(line.slice(0, cursor))
    const first = Math.max(0, before.length - maxRows)
    const lead = first === 0 ? prompt : "… ".padStart(indent)
    return {
      rows: rowsOf(line)
        .slice(first, first + maxRows)
        .map((row, index) => (index === 0 ? lead : " ".repeat(indent)) + row),
      cursor: { row: before.length - 1 - first, column: indent + widthOf(before.at(-1) ?? "") }
    }
  }
}
