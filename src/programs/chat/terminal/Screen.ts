import { paint } from "../../cli/output.js"
import type { Editor } from "./Editor.js"
import { blank, type Line, rowsOf } from "./layout.js"

/** What stays at the bottom and is drawn over: some lines, then the text being typed. */
export interface Footer {
  readonly lines: ReadonlyArray<Line>
  readonly prompt: string
  readonly editor: Editor
}

const csi = "\x1b["
const up = (rows: number): string => (rows > 0 ? `${csi}${rows}A` : "")

/** Prints into the terminal's own scrollback, above a footer. */
export class Screen {
  #pending: Array<Line> = []
  #scheduled: NodeJS.Immediate | undefined
  #drawn = ""
  #afterGap = false
  /** How far the cursor is below the footer's first row. */
  #cursorRow = 0

  constructor(
    private readonly output: NodeJS.WriteStream,
    private readonly footer: () => Footer | undefined
  ) {}

  get columns(): number {
    return this.output.columns || 80
  }

  print(lines: ReadonlyArray<Line>): void {
    for (const line of lines) {
      if (line !== blank || !this.#afterGap) this.#pending.push(line)
      this.#afterGap = line.text === "" && line.lead === undefined
    }
    this.refresh()
  }

  /** However often it is called, draws once a tick. */
  refresh(): void {
    this.#scheduled ??= setImmediate(() => this.draw())
  }

  clear(): void {
    this.output.write(`${csi}H${csi}2J`)
    this.#cursorRow = 0
    this.#drawn = ""
    this.refresh()
  }

  draw(): void {
    clearImmediate(this.#scheduled)
    this.#scheduled = undefined
    const printed = this.#paint(this.#pending.splice(0)).map((row) => `${row}\n`)
    const erase = this.#drawn === "" ? "" : `${up(this.#cursorRow)}\r${csi}J`
    const footer = this.#footerText()
    if (printed.length > 0 || footer !== this.#drawn) this.output.write(erase + printed.join("") + footer)
    this.#drawn = footer
  }

  #paint(lines: ReadonlyArray<Line>): Array<string> {
    return lines.flatMap((line) => rowsOf(line, this.columns).map((row) => row && paint(this.output, row, line.style)))
  }

  #footerText(): string {
    const footer = this.footer()
    if (footer === undefined) return ""
    // The cursor cannot go back above the top of the screen, so the footer must fit on it.
    const half = Math.max(1, Math.floor((this.output.rows || 24) / 2) - 1)
    const above = this.#paint(footer.lines).slice(-half)
    const { rows, cursor } = footer.editor.view(footer.prompt, this.columns, half)
    this.#cursorRow = above.length + cursor.row
    // With wrapping off, a row is one row even where the terminal judges a character's width differently.
    const text = `${csi}?7l${[...above, ...rows].join("\n")}${csi}?7h`
    return `${text}${up(rows.length - 1 - cursor.row)}${csi}${cursor.column + 1}G`
  }
}
