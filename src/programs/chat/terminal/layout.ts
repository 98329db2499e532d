// Turns lines into rows of the terminal. Every text passes `printable` here, so nothing that is shown is obeyed.
import { printable, verbatim } from "../../../layers/shared/text/printable.js"
import type { Style } from "../../cli/output.js"

export interface Line {
  readonly text: string
  readonly style?: Style | undefined
  /** Bridle's own mark at the start of each of the text's lines. */
  readonly lead?: string | undefined
  /**
   * `words`, the default, breaks at spaces. `exact` keeps every character and marks the rows that continue a line.
   * `clip` is one row. `none` leaves the breaking to the terminal, so that the text can be copied.
   */
  readonly fit?: "words" | "exact" | "clip" | "none" | undefined
}

/** A gap. It is left out after a row that is already empty. */
export const blank: Line = { text: "" }

const isPlain = (text: string): boolean => /^[ -~]*$/.test(text)

const wide =
  /[\p{Emoji_Presentation}\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\u3000-\u303f\u30fc\uff01-\uff60]|\ufe0f/u

const segmenter = new Intl.Segmenter()

/** In pieces, since the segmenter takes quadratic time. */
const charactersOf = (text: string): Array<string> =>
  isPlain(text)
    ? text.split("")
    : (text.match(/[^]{1,512}/gu) ?? []).flatMap((piece) =>
        Array.from(segmenter.segment(piece), ({ segment }) => segment)
      )

const cellsOf = (character: string): number => (wide.test(character) ? 2 : 1)

export const widthOf = (text: string): number =>
  isPlain(text) ? text.length : charactersOf(text).reduce((sum, character) => sum + cellsOf(character), 0)

export const shown = (text: string): string => printable(text).replaceAll("\t", "    ")

/** Rows of at most `width` cells that, joined, are the text. With `atSpaces`, a row's last space may hang over. */
export const split = (text: string, width: number, atSpaces = false): Array<string> => {
  const rows: Array<string> = []
  let row = ""
  let used = 0
  for (const character of charactersOf(text)) {
    const cells = cellsOf(character)
    if (used + cells > width && row !== "" && !(atSpaces && character === " " && used <= width)) {
      const end = (atSpaces && row.lastIndexOf(" ") + 1) || row.length
      rows.push(row.slice(0, end))
      row = row.slice(end)
      used = widthOf(row)
    }
    row += character
    used += cells
  }
  return [...rows, row]
}

const clip = (text: string, width: number): string => {
  // No character is anywhere near this long, so the rest cannot matter.
  const start = text.slice(0, 16 * width)
  return start === text && widthOf(text) <= width ? text : `${split(start, width - 1)[0]}…`
}

export const rowsOf = ({ text, lead = "", fit = "words" }: Line, columns: number): Array<string> => {
  if (fit === "none")
    return printable(text)
      .split("\n")
      .map((line) => lead + line)
  const width = Math.max(8, columns - widthOf(lead))
  if (fit === "clip") return [lead + clip(shown(text).replaceAll("\n", " "), width)]
  const continued = fit === "exact" ? lead.replace(/. $/u, "↪ ") : lead.replace(/[^│]/gu, " ")
  return shown(fit === "exact" ? verbatim(text) : text)
    .split("\n")
    .flatMap((line) =>
      split(line, width, fit === "words").map(
        (row, index) => (index === 0 ? lead : continued) + (fit === "words" ? row.trimEnd() : row)
      )
    )
}
