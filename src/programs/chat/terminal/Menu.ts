import { oneLine } from "../../../layers/shared/text/clip.js"
import { shown, styled } from "./layout.js"
import { SelectList, type SelectListTheme } from "./piTui.js"

export interface MenuChoice {
  readonly value: string
  readonly label: string
  readonly description?: string | undefined
}

export const menuTheme: SelectListTheme = {
  selectedPrefix: styled("cyan"),
  selectedText: styled("cyan"),
  description: styled("dim"),
  scrollInfo: styled("dim"),
  noMatch: styled("dim")
}

const maxChoices = 500

/** The choices whose label has every word of the query. They keep their order, but an exact match comes first. */
export const matching = (choices: ReadonlyArray<MenuChoice>, query: string): Array<MenuChoice> => {
  const words = query.toLowerCase().split(/\s+/)
  const found = choices.filter(({ label }) => words.every((word) => label.toLowerCase().includes(word)))
  return found.sort((a, b) => Number(b.label === query) - Number(a.label === query))
}

/** Choices under the text being typed, one of them marked. */
export class Menu {
  readonly #choices: ReadonlyArray<MenuChoice>
  #index = 0

  constructor(choices: ReadonlyArray<MenuChoice>) {
    this.#choices = choices.slice(0, maxChoices)
  }

  get selected(): MenuChoice | undefined {
    return this.#choices[this.#index]
  }

  move(by: 1 | -1): void {
    this.#index = (this.#index + by + this.#choices.length) % Math.max(1, this.#choices.length)
  }

  render(columns: number, maxRows: number): Array<string> {
    if (this.#choices.length === 0) return [menuTheme.noMatch("  Nothing matches.")]
    const items = this.#choices.map(({ value, label, description }) => ({
      value,
      label: shown(oneLine(label, 300)),
      ...(description && { description: shown(oneLine(description, 300)) })
    }))
    const layout = { minPrimaryColumnWidth: 12, maxPrimaryColumnWidth: Math.floor(columns * 0.65) }
    const list = new SelectList(items, Math.max(1, maxRows - 1), menuTheme, layout)
    list.setSelectedIndex(this.#index)
    return list.render(columns)
  }
}
