// What is run, and how each row of the table is made from it.
import * as fs from "node:fs"
import * as path from "node:path"
import { ageCases, ageRows } from "./age.mjs"
import { program, worker } from "./measure.mjs"
import { shellAnswer, shellPrompt } from "./script.mjs"

export const peers = ["pi-agent-core", "openai-agents", "ai"]

/** These would take half of every round, and the first two are far from the best peer. */
export const measuredOnce = ["sessions/openai-agents", "sessions/ai", ...Object.keys(ageCases())]

/** These are short, and so vary the most. Each round goes through them three times. */
export const measuredThrice = /^(deltas|import|help|run|first-run)\//

const bridleCli = path.join(import.meta.dirname, "../dist/cli/bridle.cjs")
const piCli = path.join(import.meta.dirname, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js")

/** By `WORK/WHO`, a function that measures once. */
export const casesFor = ({ baseURL, cliNode }) => {
  const turns = (adapter, job) => () => worker("turns", { adapter, baseURL, ...job })
  const everyone = (work, job, others = ["floor", ...peers]) =>
    Object.fromEntries(["bridle", ...others].map((adapter) => [`${work}/${adapter}`, turns(adapter, job)]))
  const local = { baseUrl: baseURL, api: "openai-completions", apiKey: "none", models: [{ id: "scripted" }] }
  const cli = (argv, options) => () => {
    fs.rmSync(path.join(bridleCli, "../cache"), { recursive: true, force: true })
    return program([cliNode, ...argv, shellPrompt], { prints: shellAnswer, ...options })
  }
  const bothClis = (work, earlierRuns) => ({
    [`${work}/bridle`]: cli([bridleCli, "run", "--model", "openai-compatible/scripted", "--base-url", baseURL], {
      earlierRuns
    }),
    [`${work}/pi-coding-agent`]: cli([piCli, "--provider", "local", "--model", "scripted", "--print"], {
      earlierRuns,
      files: { ".pi/agent/models.json": { providers: { local } } }
    })
  })

  return {
    ...everyone("steps", { steps: 200 }),
    "steps/jsonl": turns("bridle", { steps: 200, jsonl: true }),
    "steps/tenfold": turns("bridle", { steps: 2000 }),
    "steps/promises": turns("bridle-promises", { steps: 200 }),
    ...everyone("messages", { steps: 200, protocol: "messages" }, ["pi-agent-core", "ai"]),
    ...everyone("responses", { steps: 200, protocol: "responses" }, peers),
    "standard/usual": () => worker("standard", { baseURL, steps: 200 }),
    "standard/tenfold": () => worker("standard", { baseURL, steps: 2000 }),
    "import/bridle": () => worker("imports", { modules: ["../../dist/node/index.js"] }),
    "import/effect": () =>
      worker("imports", { modules: ["Effect", "Layer", "Schema", "Stream"].map((name) => `effect/${name}`) }),
    ...everyone("sessions", { sessions: 1000, steps: 5 }),
    "sessions/jsonl": turns("bridle", { sessions: 1000, steps: 5, jsonl: true }),
    ...everyone("deltas", { deltas: 5000, subscribe: true }),
    "idle/bridle": () => worker("idle", { baseURL }),
    "waiting/bridle": () => ({ heap: worker("waiting", { waits: true }).heap - worker("waiting", {}).heap }),
    "help/bridle": () => program([process.execPath, bridleCli, "--help"], { prints: "run" }),
    "help/node": () => program([process.execPath, "-e", "0"]),
    ...bothClis("run", 2),
    ...bothClis("first-run", 0),
    "resume/usual": () => worker("stored", { action: "resume", turns: 200 }),
    "resume/tenfold": () => worker("stored", { action: "resume", turns: 2000 }),
    "list/usual": () => worker("stored", { action: "list", sessions: 100 }),
    "list/tenfold": () => worker("stored", { action: "list", sessions: 1000 }),
    ...ageCases(baseURL),
    "checkpoint/usual": () => worker("checkpoint", { files: 1000 }),
    "checkpoint/large": () => worker("checkpoint", { files: 50_000 }),
    "mcp/usual": () => worker("mcp", { tools: 200 }),
    "mcp/tenfold": () => worker("mcp", { tools: 2000 })
  }
}

const row = (title, work, figure, unit, target, more = {}) => ({
  title,
  work,
  figure,
  unit,
  target,
  ours: "bridle",
  against: peers,
  ...more
})

const scaling = { ours: "tenfold", against: ["usual"] }

/** `target` bounds the ratio of `ours` to the least of `against`, or with nothing against it, the figure itself. */
export const rows = [
  row("One session, 200 tool steps: CPU", "steps", "cpu", "ms", 0.18, { chart: true }),
  row("1,000 sessions at once, 5 steps each: CPU", "sessions", "cpu", "ms", 0.3, { chart: true }),
  row("1,000 sessions at once: peak memory", "sessions", "memory", "MiB", 0.45, { chart: true }),
  row("200 steps over Anthropic Messages: CPU", "messages", "cpu", "ms", 0.5),
  row("200 steps over OpenAI Responses: CPU", "responses", "cpu", "ms", 0.5),
  row("200 steps through `bridle/promises` and the Effect API: CPU", "steps", "cpu", "ms", 1.15, {
    ours: "promises",
    against: ["bridle"]
  }),
  row("CPU per step on `standard` with rules, at 2,000 steps and at 200", "standard", "perStep", "ms", 1.25, scaling),
  row("Starting Node and importing `bridle`, and four modules of Effect: CPU", "import", "cpu", "ms", 1.2, {
    against: ["effect"]
  }),
  row("200 tool steps with the JSONL log: CPU", "steps", "cpu", "ms", 0.5, { ours: "jsonl" }),
  row("1,000 sessions with the JSONL log: CPU", "sessions", "cpu", "ms", 0.7, { ours: "jsonl" }),
  row("One answer of 5,000 deltas, with a subscriber: CPU", "deltas", "cpu", "ms", 0.5, { chart: true }),
  row("CPU per step, at 2,000 steps and at 200", "steps", "perStep", "ms", 1, { ...scaling, against: ["bridle"] }),
  row("A fresh idle session on `standard`: heap", "idle", "heap", "kB", 20, { against: [] }),
  row("An unloaded session that waits, above one that does not: heap", "waiting", "heap", "kB", 1, { against: [] }),
  row("`bridle --help` and `node -e 0`: elapsed", "help", "wall", "ms", 3, { against: ["node"] }),
  row("`bridle run` with one shell call: CPU", "run", "cpu", "ms", 0.65, { against: ["pi-coding-agent"] }),
  row("The same, as the first run after installing", "first-run", "cpu", "ms", 0.85, { against: ["pi-coding-agent"] }),
  row("Resuming 2,000 turns and 200: CPU", "resume", "cpu", "ms", 10, scaling),
  row("Listing 1,000 sessions and 100: CPU", "list", "cpu", "ms", 10, scaling),
  row("An MCP list of 2,000 tools and of 200: CPU", "mcp", "cpu", "ms", 10, scaling),
  row("Checkpoints of a step that changes 5 of 1,000 files: CPU", "checkpoint", "cpu", "ms", 50, {
    ours: "usual",
    against: []
  }),
  row("The same in 50,000 files", "checkpoint", "cpu", "ms", 400, { ours: "large", against: [] }),
  ...ageRows(row),
  row("Starting Node and importing the library: CPU", "steps", "load", "ms", undefined)
]
