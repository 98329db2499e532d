import { TypedText, type TypedTextView } from "./TypedText.js"
import { type MenuChoice, matching, Menu } from "./Menu.js"
import { type KeyId, matchesKey, visibleWidth } from "./piTui.js"

export const historySize = 500

/** What could take the place of the text from `start` to the cursor. */
export interface Completions {
  readonly start: number
  readonly choices: ReadonlyArray<MenuChoice>
}

export interface EditorOptions {
  /** Oldest first. */
  readonly history?: ReadonlyArray<string>
  readonly suggest?: (beforeCursor: string) => Completions | undefined
  /** Makes it a picker: the text narrows these down, and Enter gives the value of one. */
  readonly choices?: ReadonlyArray<MenuChoice> | undefined
  /** The text itself is the picker's last choice. */
  readonly orTyped?: boolean | undefined
  readonly secret?: boolean | undefined
}

export interface EditorView extends Pick<TypedTextView, "rows" | "cursor"> {
  readonly menu: ReadonlyArray<string>
}

export const isKey = (key: string, ...names: ReadonlyArray<KeyId>): boolean =>
  names.some((name) => matchesKey(key, name))

const menuRows = 8

/** The text being typed, with its history and its menu. Menus are made at once, so typing ahead meets no stale one. */
export class Editor {
  /** Oldest first. */
  history: ReadonlyArray<string>
  #draft = new TypedText()
  /** While earlier prompts are shown: which one, and what was being typed. */
  #recall: { readonly index: number; readonly draft: TypedText } | undefined
  #menu: Menu | undefined
  #suggestFrom: number | undefined
  #size = { prompt: "> ", columns: 80, rows: 24 }

  constructor(private readonly options: EditorOptions = {}) {
    this.history = options.history ?? []
    this.#edited()
  }

  get text(): string {
    return this.#draft.text
  }

  set text(text: string) {
    this.#draft = new TypedText(text.length > 10_000 ? "" : text)
    if (text.length > 10_000) this.#draft.paste(text)
    this.#recall = undefined
    this.closeMenu()
  }

  /** Gives the answer, if this key ends the input. */
  press(key: string): string | undefined {
    const [up, down] = [isKey(key, "up", "ctrl+p"), isKey(key, "down", "ctrl+n")]
    if (key === "\n" || key === "\x1b\r" || isKey(key, "shift+enter", "alt+enter", "ctrl+j")) this.insert("\n")
    else if (isKey(key, "enter")) return this.#enter()
    else if (isKey(key, "tab")) this.#complete()
    else if (up || down) this.#move(up ? -1 : 1)
    else {
      this.#draft.press(key)
      this.#edited()
    }
    return undefined
  }

  insert(text: string): void {
    this.#draft.paste(text)
    this.#edited()
  }

  /** Empties the editor, and keeps its text in the history. */
  take(): string {
    const { text } = this
    if (text.trim() !== "") this.history = [...this.history.filter((known) => known !== text), text].slice(-historySize)
    this.text = ""
    return text
  }

  /** False if no suggestions were shown. */
  closeMenu(): boolean {
    if (this.options.choices !== undefined) return false
    const wasOpen = this.#menu !== undefined
    this.#menu = this.#suggestFrom = undefined
    return wasOpen
  }

  /** Rebuilds the suggestions, for when new ones have become available since the last key. */
  suggestAgain(): void {
    if (this.#suggestFrom !== undefined) this.#edited()
  }

  #edited(): void {
    const { choices, orTyped, suggest } = this.options
    if (choices !== undefined) {
      const query = this.text.trim()
      const found = matching(choices, query)
      const offersTyped = orTyped && query !== "" && found[0]?.value !== query
      this.#menu = new Menu(offersTyped ? [...found, { value: query, label: query, description: "as typed" }] : found)
      return
    }
    const suggestions = suggest?.(this.#draft.beforeCursor)
    this.#suggestFrom = suggestions?.start
    this.#menu = suggestions?.choices.length ? new Menu(suggestions.choices) : undefined
  }

  #enter(): string | undefined {
    const choice = this.#menu?.selected
    if (this.options.choices !== undefined) return choice?.value
    if (choice === undefined || choice.value.trim() === this.#draft.beforeCursor.slice(this.#suggestFrom)) {
      return this.take()
    }
    this.#complete()
    return undefined
  }

  #complete(): void {
    if (this.#menu === undefined) this.#edited()
    const choice = this.#menu?.selected
    if (choice === undefined || this.#suggestFrom === undefined) return
    this.#draft.replaceFrom(this.#suggestFrom, choice.value)
    this.#edited()
  }

  #move(by: 1 | -1): void {
    if (this.#menu !== undefined) return this.#menu.move(by)
    const { prompt, columns, rows } = this.#size
    const { hasAbove, hasBelow } = this.#draft.view(prompt, columns, rows)
    if (by < 0 ? hasAbove : hasBelow) return this.#draft.press(by < 0 ? "\x1b[A" : "\x1b[B")

    const { index: shown = this.history.length, draft = this.#draft } = this.#recall ?? {}
    const index = shown + by
    const earlier = this.history[index]
    if (earlier !== undefined) {
      this.text = earlier
      this.#recall = { index, draft }
    } else if (index === this.history.length) {
      this.#draft = draft
      this.#recall = undefined
    }
  }

  view(prompt: string, columns: number, rows: number): EditorView {
    this.#size = { prompt, columns, rows }
    const menu = this.#menu?.render(columns, Math.min(menuRows, Math.floor(rows / 3))) ?? []
    if (!this.options.secret) return { ...this.#draft.view(prompt, columns, rows), menu }
    const row = prompt + "*".repeat(Math.min(this.text.length, 40))
    return { rows: [row], cursor: { row: 0, column: visibleWidth(row) }, menu }
  }
}
