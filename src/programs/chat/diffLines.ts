import type { Style } from "../cli/output.js"
import type { Line } from "./terminal/layout.js"

const styles: Readonly<Record<string, Style>> = { "+": "green", "-": "red", "@": "dim" }

/** A unified diff in colour. `hunksOnly` leaves out the header, for where the file is already named. */
export const diffLines = (diff: string, look: Pick<Line, "lead" | "fit">, hunksOnly = false): Array<Line> => {
  const lines = diff.replace(/\n$/, "").split("\n")
  const start = Math.max(
    0,
    lines.findIndex((line) => line.startsWith("@@"))
  )
  return lines
    .map((text, index): Line => ({ ...look, text, style: index < start ? "dim" : styles[text.charAt(0)] }))
    .slice(hunksOnly ? start : 0)
}
