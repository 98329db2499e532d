// Everything printed here is made printable first: it may come from a model, a tool or a file.
import { styleText } from "node:util"
import * as Effect from "effect/Effect"
import { printable } from "../../layers/shared/text/printable.js"
import type { Notice } from "../../services/Notices.js"

export type Style = "bold" | "dim" | "red" | "green" | "yellow" | "cyan"

export const hasColour = (stream: NodeJS.WriteStream): boolean =>
  stream.isTTY === true && !process.env["NO_COLOR"] && process.env["TERM"] !== "dumb"

/** The text, printable, and styled if the stream shows colour. */
export const paint = (stream: NodeJS.WriteStream, text: string, style?: Style): string =>
  style !== undefined && hasColour(stream) ? styleText(style, printable(text)) : printable(text)

const printTo = (stream: NodeJS.WriteStream, text: string, style?: Style): Effect.Effect<void> =>
  Effect.sync(() => void stream.write(`${paint(stream, text, style)}\n`))

/** To standard output, which carries the command's result alone. */
export const printLine = (text: string, style?: Style): Effect.Effect<void> => printTo(process.stdout, text, style)

/** To standard error. */
export const printAside = (text: string, style?: Style): Effect.Effect<void> => printTo(process.stderr, text, style)

export const printError = (text: string): Effect.Effect<void> => printAside(`error: ${text}`, "red")

export const printNotice = ({ level, text }: Notice): Effect.Effect<void> =>
  level === "warning" ? printAside(`warning: ${text}`, "yellow") : printAside(text, "dim")

const escapeUnits = (character: string): string =>
  character
    .split("")
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .join("")

/** Prints JSON on one line. Terminal control characters become JSON escapes, so the value stays the same. */
export const printJson = (value: unknown): Effect.Effect<void> =>
  printLine(
    JSON.stringify(value).replace(/[^ -~]/gu, (character) =>
      printable(character) === character ? character : escapeUnits(character)
    )
  )

export const printTable = (
  headings: ReadonlyArray<string>,
  rows: ReadonlyArray<ReadonlyArray<string>>
): Effect.Effect<void> => {
  const cells = [headings, ...rows].map((row) => row.map((cell) => printable(cell.replace(/\s+/g, " "))))
  const widths = headings.map((_, index) => cells.reduce((most, row) => Math.max(most, row[index]?.length ?? 0), 0))
  const lines = cells.map((row) => row.map((cell, index) => cell.padEnd(widths[index] ?? 0)).join("  "))
  return Effect.forEach(lines, (line, index) => printLine(line.trimEnd(), index === 0 ? "bold" : undefined), {
    discard: true
  })
}
