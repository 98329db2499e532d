import { stripVTControlCharacters } from "node:util"
import * as Effect from "effect/Effect"
import type { CallItem } from "../../layers/shared/view/items.js"
import { count, describeCall } from "../cli/render/describe.js"
import { diffLines } from "./diffLines.js"
import { blank, type Line } from "./terminal/layout.js"
import type { Terminal } from "./terminal/Terminal.js"

/** As a terminal would leave them: of a progress bar that goes back to the start of its line, only the last state. */
export const outputLines = (output: string): Array<string> =>
  output.trim() === ""
    ? []
    : stripVTControlCharacters(output)
        .trimEnd()
        .split(/\r*\n/)
        .map((line) => line.slice(line.lastIndexOf("\r") + 1))

const quiet = (text: string): Line => ({ lead: "    ", text, style: "dim", fit: "clip" })

/** The last lines of a command that is running. */
export const liveLines = (output: string): Array<Line> => outputLines(output.slice(-4000)).slice(-5).map(quiet)

export const moreLines = (hidden: number): Array<Line> =>
  hidden > 0 ? [quiet(`… ${count(hidden, "more line")} (Ctrl-O)`)] : []

/** The last lines of a command that has ended. */
export const lastLines = (output: string, most: number): Array<Line> => {
  const lines = outputLines(output)
  return [...moreLines(lines.length - most), ...lines.slice(-most).map(quiet)]
}

const wholeResult = (call: CallItem): Array<Line> => {
  const { content = [], meta } = call.result ?? {}
  const look = { lead: "  │ ", fit: "exact" } as const
  const diff = meta?.["diff"]
  const said = content.map((block): Line => ({ ...look, text: block.type === "text" ? block.text : "[an image]" }))
  return [
    { text: describeCall(call, 400), style: "cyan" },
    ...(typeof diff === "string" ? diffLines(diff, look) : said),
    blank
  ]
}

/** Lets the person choose a call, newest first, and prints all of its result. */
export const expandResult = (terminal: Terminal, calls: ReadonlyArray<CallItem>): Effect.Effect<void> =>
  terminal.dialog((dialog) => {
    if (calls.length === 0) return Effect.sync(() => dialog.print([{ text: "No call has a result yet." }, blank]))
    const choices = calls.map((call, index) => ({
      value: String(index),
      label: `${call.result?.isError ? "✗" : "✓"} ${describeCall(call, 200)}`
    }))
    return Effect.map(dialog.read([], "Show the result of: ", { choices: choices.reverse() }), (index) => {
      const call = calls[Number(index)]
      if (call !== undefined) dialog.print(wholeResult(call))
    })
  })
