// Turns medians into Markdown tables and an SVG chart. `figureOf(row, who)` is `undefined` where nothing was measured.
import { peers, rows } from "./plan.mjs"

const contenders = ["bridle", ...peers, "floor"]

const amount = (value, unit) =>
  value === undefined ? "not measured" : `${value.toLocaleString("en", { maximumSignificantDigits: 3 })} ${unit}`

const table = (head, lines) =>
  [head, head.map(() => "---"), ...lines].map((cells) => `| ${cells.join(" | ")} |`).join("\n")

const targetLine = (row, figureOf) => {
  const { title, unit, target, against } = row
  const ours = figureOf(row, row.ours)
  const [best] = against.filter((who) => figureOf(row, who)).toSorted((a, b) => figureOf(row, a) - figureOf(row, b))
  const other = figureOf(row, best)
  const verdict = (value) => (Number.isNaN(Number(value)) ? "" : value <= target ? "yes" : "**no**")
  if (against.length === 0) return [title, amount(ours, unit), "", "", amount(target, unit), verdict(ours)]
  const ratio = ours / other
  const compared = amount(other, unit) + (best?.includes("-") || peers.includes(best) ? ` (${best})` : "")
  return [title, amount(ours, unit), compared, ratio ? ratio.toFixed(2) : "", Number(target.toFixed(2)), verdict(ratio)]
}

export const tables = (figureOf) => {
  const targets = rows.filter(({ target }) => target !== undefined).map((row) => targetLine(row, figureOf))
  const everyone = rows
    .filter(({ ours, against }) => ours === "bridle" && against === peers)
    .map((row) => [row.title, ...contenders.map((who) => amount(figureOf(row, who), row.unit))])
  return [
    table(["Work", "Bridle", "Compared with", "Ratio", "At most", "Met"], targets),
    table(["Work", ...contenders], everyone)
  ].join("\n\n")
}

export const chart = (figureOf) => {
  const [panelWidth, panelHeight, labelWidth, barWidth] = [420, 160, 110, 210]
  const colours = { bridle: "#0b6bcb", floor: "#d0d7de" }
  const panels = rows
    .filter((row) => row.chart)
    .map((row, position) => {
      const most = Math.max(...contenders.map((who) => figureOf(row, who) ?? 0))
      const bars = contenders.map((who, index) => {
        const value = figureOf(row, who)
        const width = value === undefined ? 0 : Math.round((barWidth * value) / most)
        return `<g transform="translate(${labelWidth} ${16 + 22 * index})">
<text x="-8" y="12" text-anchor="end">${who}</text>
<rect width="${width}" height="16" fill="${colours[who] ?? "#8c959f"}"/>
<text x="${width + 6}" y="12">${amount(value, row.unit)}</text></g>`
      })
      return `<g transform="translate(${16 + (position % 2) * panelWidth} ${28 + (position >> 1) * panelHeight})">
<text font-weight="bold">${row.title}</text>
${bars.join("\n")}</g>`
    })
  const size = `width="${2 * panelWidth + 16}" height="${Math.ceil(panels.length / 2) * panelHeight + 8}"`
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} role="img" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>The cost of each harness. Shorter is better.</title>
<rect ${size} fill="#fff"/>
${panels.join("\n")}
</svg>
`
}
