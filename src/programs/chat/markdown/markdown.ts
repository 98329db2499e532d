import { type Component, rowsOf, shown, styled } from "../terminal/layout.js"
import { Markdown, type MarkdownTheme, setCapabilities } from "../terminal/piTui.js"
import { highlight } from "./highlight.js"

const [dim, asIs] = [styled("dim"), (text: string): string => text]

const theme: MarkdownTheme = {
  heading: styled("cyan"),
  link: styled("blue"),
  linkUrl: dim,
  code: styled("yellow"),
  codeBlock: asIs,
  codeBlockBorder: dim,
  quote: asIs,
  quoteBorder: dim,
  hr: dim,
  listBullet: styled("cyan"),
  bold: styled("bold"),
  italic: styled("italic"),
  strikethrough: styled("strikethrough"),
  underline: styled("underline"),
  highlightCode: highlight
}

/** A longer block is shown as it was written, since parsing can take quadratic time. */
const maxBlockLength = 20_000

/** Escapes link definitions so that they show. The parser would hide them, and their links are in other blocks. */
const withDefinitions = (text: string): string =>
  /```|~~~/.test(text) ? text : text.replace(/^( {0,3})\[(?=[^\]\n]+\]:)/gm, "$1\\[")

const draw = (text: string, columns: number): Array<string> => {
  if (text.length > maxBlockLength) return rowsOf({ text }, columns)
  // Terminal hyperlinks are off, since they hide where they lead.
  setCapabilities({ images: null, trueColor: false, hyperlinks: false })
  try {
    return new Markdown(withDefinitions(shown(text)), 0, 0, theme).render(columns).map((row) => row.trimEnd())
  } catch {
    // Quotes or lists that are nested thousands deep overflow the stack.
    return rowsOf({ text }, columns)
  }
}

/** Draws Markdown, with no empty row at the end. */
export const markdown = (text: string): Component => ({
  render: (columns) => {
    const rows = draw(text, columns)
    return rows.slice(0, rows.findLastIndex((row) => row !== "") + 1)
  }
})
