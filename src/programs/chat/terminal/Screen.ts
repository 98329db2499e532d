import { stripVTControlCharacters } from "node:util"
import { hasColour } from "../../cli/output.js"
import type { Editor } from "./Editor.js"
import { blank, type Block, render, split } from "./layout.js"
import { truncateToWidth, visibleWidth } from "./piTui.js"

/** What stays at the bottom and is drawn over: some lines, the text being typed, and its menu or else a status. */
export interface Footer {
  readonly lines: ReadonlyArray<Block>
  readonly prompt: string
  readonly editor: Editor
  readonly status?: Block | undefined
}

interface Frame {
  readonly text: string
  /** The rows above the cursor. The next two fields give the cursor's own row and its column. */
  readonly above: ReadonlyArray<string>
  readonly cursorRow: string
  readonly cursorColumn: number
}

const nothing: Frame = { text: "", above: [], cursorRow: "", cursorColumn: 0 }

const csi = "\x1b["
const up = (rows: number): string => (rows > 0 ? `${csi}${rows}A` : "")

/** Erases this row and those below, in two steps: tmux keeps a screen erased from its top left corner as scrollback. */
const eraseDown = `\r${csi}K${csi}C${csi}J\r`

/**
 * Whether the terminal wraps its rows again when it gets narrower. xterm and the Linux console cut them off instead.
 */
const rewraps = ({ TERM = "", XTERM_VERSION }: NodeJS.ProcessEnv): boolean =>
  /^(tmux|screen)/.test(TERM) || (TERM !== "linux" && XTERM_VERSION === undefined)

/** Prints into the terminal's own scrollback, above a footer. What is printed is never drawn again. */
export class Screen {
  #pending: Array<Block> = []
  #scheduled: NodeJS.Immediate | undefined
  #drawn = nothing
  #drawnAt = ""
  #afterGap = false

  constructor(
    private readonly output: NodeJS.WriteStream,
    private readonly footer: () => Footer | undefined
  ) {}

  get columns(): number {
    return this.output.columns || 80
  }

  print(blocks: ReadonlyArray<Block>): void {
    for (const block of blocks) this.#pending.push(block)
    this.refresh()
  }

  /** However often it is called, draws once a tick. */
  refresh(): void {
    this.#scheduled ??= setImmediate(() => this.draw())
  }

  clear(): void {
    this.output.write(`${this.#erase(false)}${csi}H${csi}2J`)
    this.#drawn = nothing
    this.refresh()
  }

  draw(): void {
    clearImmediate(this.#scheduled)
    this.#scheduled = undefined
    const printed = this.#pending.splice(0).flatMap((block) => {
      const rows = block === blank && this.#afterGap ? [] : this.#render(block)
      if (rows.length > 0) this.#afterGap = rows.at(-1) === ""
      return rows.map((row) => `${row}\n`)
    })
    const [frame, size] = [this.#frame(), `${this.columns} ${this.output.rows}`]
    if (printed.length > 0 || frame.text !== this.#drawn.text || size !== this.#drawnAt) {
      this.output.write(this.#erase(size !== this.#drawnAt) + printed.join("") + frame.text)
    }
    this.#drawn = frame
    this.#drawnAt = size
  }

  #erase(isResized: boolean): string {
    const { text, above, cursorRow, cursorColumn } = this.#drawn
    if (text === "") return ""
    if (!isResized || !rewraps(process.env)) return up(above.length) + eraseDown
    const rewrapped = (row: string): Array<string> => split(stripVTControlCharacters(row), this.columns)
    let reached = 0
    const beforeCursor = rewrapped(cursorRow)
      .slice(0, -1)
      .filter((row) => (reached += visibleWidth(row)) <= cursorColumn)
    return up(above.flatMap(rewrapped).length + beforeCursor.length) + eraseDown
  }

  #plainIfAsked(rows: ReadonlyArray<string>): Array<string> {
    return hasColour(this.output) ? [...rows] : rows.map((row) => stripVTControlCharacters(row))
  }

  #render(block: Block): Array<string> {
    return this.#plainIfAsked(render(block, this.columns))
  }

  #frame(): Frame {
    const footer = this.footer()
    if (footer === undefined) return nothing
    const height = this.output.rows || 24
    const { rows: typed, cursor, menu } = footer.editor.view(footer.prompt, this.columns, height)
    const below = menu.length > 0 || footer.status === undefined ? menu : render(footer.status, this.columns)
    const lines = footer.lines.flatMap((block, index) =>
      block === blank && index === 0 && this.#afterGap ? [] : render(block, this.columns)
    )
    const upper = [...lines.slice(-Math.max(2, Math.floor(height / 2))), ...typed.slice(0, cursor.row + 1)]
    // The cursor cannot go back above the top of the screen, so the footer must fit on it.
    const lower = [...typed.slice(cursor.row + 1), ...below].slice(0, Math.floor(height / 2))
    const rows = this.#plainIfAsked(
      [...upper.slice(lower.length - height), ...lower].map((row) =>
        visibleWidth(row) > this.columns ? truncateToWidth(row, this.columns, "…") : row
      )
    )
    const place = rows.length - lower.length - 1
    // With wrapping off, a row is one row even where the terminal judges a character's width differently.
    const text = `${csi}?7l${rows.join("\n")}${csi}?7h${up(lower.length)}${csi}${cursor.column + 1}G`
    return { text, above: rows.slice(0, place), cursorRow: rows[place] ?? "", cursorColumn: cursor.column }
  }
}
