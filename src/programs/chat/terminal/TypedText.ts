import { stripVTControlCharacters } from "node:util"
import { printable } from "../../../layers/shared/text/printable.js"
import { menuTheme } from "./Menu.js"
import { CURSOR_MARKER, TextArea, type TUI, visibleWidth } from "./piTui.js"

export interface TypedTextView {
  readonly rows: ReadonlyArray<string>
  readonly cursor: { readonly row: number; readonly column: number }
  /** Whether the text goes on above or below the cursor's row. */
  readonly hasAbove: boolean
  readonly hasBelow: boolean
}

/** Private-use characters, each one cell wide. */
const firstStandIn = 0x10f000
const standIns = /[\u{10f000}-\u{10ffff}]/gu

/**
 * Text with a cursor, held in pi-tui's editor. That editor would change tabs to spaces and draw control characters as
 * they are, so each of those is replaced by a stand-in character.
 */
export class TypedText {
  readonly #area: TextArea
  readonly #replaced: Array<string> = []
  #screenRows = 24

  constructor(text = "") {
    const rows = (): number => this.#screenRows
    const screen = {
      requestRender: (): void => {},
      get terminal() {
        return { rows: rows() }
      }
    }
    // The editor uses no more of pi-tui's screen than this.
    this.#area = new TextArea(screen as TUI, { borderColor: (border) => border, selectList: menuTheme })
    this.#area.focused = true
    this.insert(text)
  }

  #encode(text: string): string {
    return text.replace(/\r\n?/g, "\n").replace(/[^\n -~]/gu, (character) => {
      if (character !== "\t" && printable(character) === character && character.search(standIns) < 0) return character
      if (!this.#replaced.includes(character)) this.#replaced.push(character)
      return String.fromCodePoint(firstStandIn + this.#replaced.indexOf(character))
    })
  }

  #decode(text: string, as: (character: string) => string = (character) => character): string {
    return text.replace(standIns, (standIn) => as(this.#replaced[(standIn.codePointAt(0) ?? 0) - firstStandIn] ?? ""))
  }

  get text(): string {
    return this.#decode(this.#area.getExpandedText())
  }

  get beforeCursor(): string {
    const { line, col } = this.#area.getCursor()
    const lines = this.#area.getLines()
    return this.#decode([...lines.slice(0, line), lines[line]?.slice(0, col)].join("\n"))
  }

  press(key: string): void {
    this.#area.handleInput(key.startsWith("\x1b") || key < " " || key === "\x7f" ? key : this.#encode(key))
  }

  insert(text: string): void {
    this.#area.insertTextAtCursor(this.#encode(text))
  }

  /** A long paste is shown as a short marker. */
  paste(text: string): void {
    if (text.length <= 1000) this.insert(text)
    else this.#area.handleInput(`\x1b[200~${this.#encode(text)}\x1b[201~`)
  }

  /** Replaces what stands between a place in `beforeCursor` and the cursor. */
  replaceFrom(start: number, text: string): void {
    while (this.beforeCursor.length > start) this.press("\x7f")
    this.insert(text)
  }

  view(prompt: string, columns: number, screenRows: number): TypedTextView {
    this.#screenRows = screenRows
    const indent = visibleWidth(prompt)
    const [top = "", ...body] = this.#area.render(Math.max(8, columns - indent))
    const bottom = body.pop() ?? ""
    const row = body.findIndex((each) => each.includes(CURSOR_MARKER))
    const column = indent + visibleWidth(body[row]?.split(CURSOR_MARKER)[0] ?? "")
    const isScrolled = top.includes("↑")
    const rows = body.map((each, index) => {
      const lead = index > 0 ? " ".repeat(indent) : isScrolled ? "… ".padStart(indent) : prompt
      const text = stripVTControlCharacters(each.replace(CURSOR_MARKER, "")).trimEnd()
      return lead + this.#decode(text, (character) => (character === "\t" ? "⇥" : "�"))
    })
    const hasBelow = row < body.length - 1 || bottom.includes("↓")
    return { rows, cursor: { row, column }, hasAbove: row > 0 || isScrolled, hasBelow }
  }
}
