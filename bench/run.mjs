// Runs the benchmark. docs/benchmark.md has its method and its options.
import { execFileSync, fork } from "node:child_process"
import { once } from "node:events"
import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import { parseArgs } from "node:util"
import { casesFor, measuredOnce, measuredThrice } from "./plan.mjs"
import { chart, tables } from "./report.mjs"

const { values: options } = parseArgs({
  options: {
    rounds: { type: "string", default: "5" },
    only: { type: "string", default: "" },
    "cli-node": { type: "string", default: process.execPath },
    write: { type: "boolean", default: false }
  }
})
const rounds = Number(options.rounds)
if (!Number.isInteger(rounds) || rounds < 1) throw new Error("--rounds takes a whole number, 1 or more.")
const cliVersion = execFileSync(options["cli-node"], ["--version"], { encoding: "utf8" }).trim()

const model = fork(path.join(import.meta.dirname, "model.mjs"), { env: {} })
const [baseURL] = await once(model, "message")
const cases = new Map(
  Object.entries(casesFor({ baseURL, cliNode: options["cli-node"] })).filter(([name]) => name.match(options.only))
)
if (cliVersion.localeCompare("v22.19", "en", { numeric: true }) < 0) {
  for (const name of cases.keys()) if (name.endsWith("/pi-coding-agent")) cases.delete(name)
  console.error("Left out: the pi coding agent needs Node 22.19 or later. Name one with --cli-node.")
}

const samples = new Map([...cases.keys()].map((name) => [name, []]))
const short = [...cases].filter(([name]) => measuredThrice.test(name))
const order = [...cases, ...short, ...short]
for (let round = 1; round <= rounds; round++) {
  for (const [name, measure] of round % 2 === 1 ? order : order.toReversed()) {
    if (!cases.has(name) || (round > 1 && measuredOnce.includes(name))) continue
    try {
      samples.get(name).push(measure())
      const figures = Object.entries(samples.get(name).at(-1)).map(([key, value]) => `${key} ${value.toFixed(1)}`)
      console.error(`${round}/${rounds} ${name}: ${figures.join(", ")}`)
    } catch (error) {
      console.error(`${name} failed: ${error.message.slice(0, 2000)}`)
      cases.delete(name)
      samples.delete(name)
      process.exitCode = 1
    }
  }
}
model.disconnect()

const median = (values) => {
  const sorted = values.toSorted((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}
const figureOf = ({ work, figure }, who) => {
  const taken = samples.get(`${work}/${who}`)
  return taken && median(taken.map((sample) => sample[figure]))
}

const machine = `${os.availableParallelism()} cores of ${os.cpus()[0].model}, ${os.type()}, Node ${process.version}`
const load = os.loadavg()[1].toFixed(1)
const results = `Medians of ${rounds} rounds on ${machine} (the two CLIs: ${cliVersion}). Load average: ${load}.\n\n${tables(figureOf)}`
console.log(results)

if (options.write) {
  const page = path.join(import.meta.dirname, "../docs/benchmark.md")
  const marked = /(<!-- results -->\n).*(<!-- end of results -->)/s
  fs.writeFileSync(page, fs.readFileSync(page, "utf8").replace(marked, `$1\n${results}\n\n$2`))
  fs.writeFileSync(page.replace(/md$/, "svg"), chart(figureOf))
}
