// Turns lines into rows of the terminal. Every text passes `printable` here, so nothing that is shown is obeyed.
import { styleText } from "node:util"
import { printable, verbatim } from "../../../layers/shared/text/printable.js"
import type { Style } from "../../cli/output.js"
import { getSegmenter, visibleWidth, wrapTextWithAnsi } from "./piTui.js"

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

/** Draws itself. Its rows may have colours, and its maker has made all outside text in them printable. */
export interface Component {
  readonly render: (columns: number) => Array<string>
}

export type Block = Line | Component

/** A gap. It is left out after a row that is already empty. */
export const blank: Line = { text: "" }

/** Always adds the style. The screen strips styles if it shows no colour. */
export const styled =
  (style: Parameters<typeof styleText>[0]) =>
  (text: string): string =>
    text && styleText(style, text, { validateStream: false })

export const shown = (text: string): string => printable(text).replaceAll("\t", "    ")

/** Measuring takes quadratic time, so a very long line is measured in pieces. */
const piecesOf = (line: string): Array<string> => (line.length <= 2048 ? [line] : (line.match(/[^]{1,2048}/gu) ?? []))

/** Rows of at most `width` cells that, joined, are the text. A terminal breaks a line in the same places. */
export const split = (text: string, width: number): Array<string> => {
  const rows: Array<string> = []
  let row = ""
  let used = 0
  for (const piece of piecesOf(text)) {
    for (const { segment } of getSegmenter().segment(piece)) {
      const cells = visibleWidth(segment)
      if (used + cells > width && row !== "") {
        rows.push(row)
        row = ""
        used = 0
      }
      row += segment
      used += cells
    }
  }
  return [...rows, row]
}

const clip = (text: string, width: number): string => {
  // Measure only the start. No character takes anywhere near 16 code units a cell, so the rest cannot fit.
  const start = text.slice(0, 16 * width)
  return start === text && visibleWidth(text) <= width ? text : `${split(start, width - 1)[0]}…`
}

const wrap = (line: string, width: number): Array<string> =>
  piecesOf(line).flatMap((piece) => wrapTextWithAnsi(piece, width).map((row) => row.trimEnd()))

/** The rows that a line takes on the screen, without its style. */
export const rowsOf = ({ text, lead = "", fit = "words" }: Line, columns: number): Array<string> => {
  if (fit === "none")
    return printable(text)
      .split("\n")
      .map((line) => lead + line)
  const width = Math.max(8, columns - visibleWidth(lead))
  if (fit === "clip") return [lead + clip(shown(text).replaceAll("\n", " "), width)]
  const continued = fit === "exact" ? lead.replace(/. $/u, "↪ ") : lead.replace(/[^│]/gu, " ")
  return shown(fit === "exact" ? verbatim(text) : text)
    .split("\n")
    .flatMap((line) =>
      (fit === "exact" ? split : wrap)(line, width).map((row, index) => (index === 0 ? lead : continued) + row)
    )
}

export const render = (block: Block, columns: number): Array<string> => {
  if ("render" in block) return block.render(columns)
  const rows = rowsOf(block, columns)
  return block.style === undefined ? rows : rows.map(styled(block.style))
}
