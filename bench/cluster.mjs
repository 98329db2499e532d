// Measures failover and throughput of real `bridle serve` nodes, with a model that answers at once.
// Usage, on Linux, after `npm run build`: node bench/cluster.mjs POSTGRES_URL [deliveries] [part of a case's name]
// The user must be allowed to create databases. Each run makes one of its own, and drops it.
import { spawn } from "node:child_process"
import { createHmac, randomUUID } from "node:crypto"
import { once } from "node:events"
import * as fs from "node:fs"
import * as http from "node:http"
import * as os from "node:os"
import * as path from "node:path"
import { json } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import pg from "pg"

const [serverUrl, deliveries = "200", only = ""] = process.argv.slice(2)
if (serverUrl === undefined) throw new Error("Give the URL of a PostgreSQL server.")
const cli = path.resolve(import.meta.dirname, "../dist/cli/bridle.cjs")
const steps = 5
const repeats = 3

const root = fs.mkdtempSync(path.join(os.tmpdir(), "bridle-bench-"))
const children = []
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL")
  fs.rmSync(root, { recursive: true, force: true })
})
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1))
fs.mkdirSync(path.join(root, "presets/reader"), { recursive: true })
fs.writeFileSync(path.join(root, "presets/reader/agent.cordis.yml"), "- name: tool-fs\n")
fs.writeFileSync(path.join(root, "notes.txt"), "A line of notes.\n".repeat(100))
fs.writeFileSync(
  path.join(root, "profile.yml"),
  `presetRoots: [presets]
webhooks:
  concurrency: 16
  sources: [{ kind: github, path: /github, secretEnv: HOOK }]
  rules: [{ id: read, kind: github, session: { workspace: ., preset: reader, prompt: "Task {{n}}." } }]`
)

/** While it is set, requests go to it and get no answer. */
let holding
const model = http.createServer(async (request, response) => {
  if (request.method !== "POST") return response.writeHead(404).end()
  const { messages } = await json(request)
  if (holding) return holding(Number(request.headers.authorization.at(-1)))
  const step = messages.filter(({ role }) => role === "tool").length + 1
  const call = { index: 0, id: `c${step}`, function: { name: "read", arguments: '{"file_path":"notes.txt"}' } }
  const choice =
    step < steps
      ? { delta: { tool_calls: [call] }, finish_reason: "tool_calls" }
      : { delta: { content: "Done." }, finish_reason: "stop" }
  response.writeHead(200, { "content-type": "text/event-stream" })
  response.end(`data: ${JSON.stringify({ choices: [choice] })}\n\ndata: [DONE]\n\n`)
})
await once(model.listen(0, "127.0.0.1"), "listening")

const startNode = async (url, index) => {
  const env = {
    PATH: process.env.PATH,
    HOME: fs.mkdtempSync(path.join(root, "home")),
    HOOK: "secret",
    BRIDLE_API_KEY: `node${index}`,
    BRIDLE_DATABASE_URL: url
  }
  const flags = ["--model", "openai-compatible/scripted", "--base-url", `http://127.0.0.1:${model.address().port}/v1`]
  const args = [cli, "serve", "--port", "0", "--profile", "profile.yml", ...flags]
  const child = spawn(process.execPath, args, { cwd: root, env, stdio: ["ignore", "pipe", "ignore"] })
  children.push(child)
  return { child, url: /webhooks: (\S+)/.exec(await once(child.stdout, "data"))[1] }
}

const deliver = async (node, n) => {
  const body = JSON.stringify({ n })
  const headers = {
    "content-type": "application/json",
    "x-github-event": "issues",
    "x-github-delivery": randomUUID(),
    "x-hub-signature-256": `sha256=${createHmac("sha256", "secret").update(body).digest("hex")}`
  }
  const { status } = await fetch(`${node.url}/github`, { method: "POST", headers, body })
  if (status !== 202) throw new Error(`A delivery got ${status}.`)
}

const admin = new pg.Client(serverUrl)
await admin.connect()

const withCluster = async (count, measure) => {
  const name = `bridle_bench_${Date.now()}`
  await admin.query(`CREATE DATABASE ${name}`)
  const url = Object.assign(new URL(serverUrl), { pathname: name }).href
  const nodes = await Promise.all(Array.from({ length: count }, (_, index) => startNode(url, index)))
  const client = new pg.Client(url)
  await client.connect()
  const value = async (text) => Object.values((await client.query(text)).rows[0])[0]
  try {
    while (!(await value(`SELECT count(*) = 300 AND count(DISTINCT address) = ${count} FROM bridle_cluster_locks`)))
      await sleep(100)
    return await measure(nodes, value)
  } finally {
    for (const { child } of nodes) child.kill("SIGKILL")
    await client.end()
    await admin.query(`DROP DATABASE ${name} WITH (FORCE)`)
  }
}

/** Linux alone tells another process's CPU time this simply, in hundredths of a second. */
const cpuMs = (nodes) =>
  nodes
    .flatMap(({ child }) => fs.readFileSync(`/proc/${child.pid}/stat`, "utf8").split(" ").slice(13, 15))
    .reduce((sum, ticks) => sum + 10 * Number(ticks), 0)

const throughput = async (nodes, value) => {
  const total = Number(deliveries)
  const commits = async () => Number(await value("SELECT pg_snapshot_xmax(pg_current_snapshot())::text"))
  const [before, cpuBefore, start] = [await commits(), cpuMs(nodes), performance.now()]
  let sent = 0
  await Promise.all(
    Array.from({ length: 8 }, async () => {
      while (sent < total) await deliver(nodes[sent % nodes.length], sent++)
    })
  )
  while (await value("SELECT count(*) > 0 FROM bridle_runs WHERE status IN ('queued', 'running')")) await sleep(100)
  const seconds = (performance.now() - start) / 1000
  if (await value("SELECT count(*) > 0 FROM bridle_runs WHERE status <> 'completed'")) throw new Error("A run failed.")
  const [cpu, writes] = [cpuMs(nodes) - cpuBefore, (await commits()) - before].map((sum) => (sum / total).toFixed(0))
  return `${((total * steps) / seconds).toFixed(0)} steps/s (a session: ${cpu} ms of node CPU, ${writes} writes)`
}

/** From the signal until another node sends the session's next model request. */
const failover = (signal) => async (nodes) => {
  const nextRequest = () => new Promise((resolve) => (holding = resolve))
  const first = nextRequest()
  await deliver(nodes[0], 0)
  const { child } = nodes[await first]
  const [resumed, start] = [nextRequest(), performance.now()]
  child.kill(signal)
  await resumed
  holding = undefined
  return `${((performance.now() - start) / 1000).toFixed(1)} s`
}

const cases = {
  "1 node": [1, throughput],
  "2 nodes": [2, throughput],
  ...Object.fromEntries(["SIGKILL", "SIGSTOP", "SIGTERM"].map((signal) => [signal, [2, failover(signal)]]))
}
console.log(`${os.cpus().length} × ${os.cpus()[0].model}, Node ${process.version}`)
for (const [name, [count, measure]] of Object.entries(cases).filter(([name]) => name.includes(only))) {
  const results = []
  for (let run = 0; run < repeats; run++) results.push(await withCluster(count, measure))
  console.log(`${name}: ${results.join(", ")}; load average ${os.loadavg()[0].toFixed(1)}`)
}
process.exit()
