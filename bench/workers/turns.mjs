// Runs sessions through one adapter, all at once, and checks what they answer.
import assert from "node:assert/strict"
import * as fs from "node:fs"
import * as os from "node:os"
import { execute, promptFor, wordsOf } from "../script.mjs"
import { cpuMs, finish, job } from "./worker.mjs"

const { adapter, baseURL, protocol = "chat", sessions = 1, steps = 0, deltas = 5, subscribe, jsonl } = job
const { default: make } = await import(`../adapters/${adapter}.mjs`)
const load = cpuMs()

let calls = 0
let streamed = ""
const run = make({
  baseURL,
  protocol,
  execute: (input) => (calls++, execute(input)),
  onText: subscribe ? (text) => (streamed += text) : undefined,
  home: jsonl ? os.homedir() : undefined
})
const answers = await Promise.all(
  Array.from({ length: sessions }, (_, session) => run(promptFor({ session, steps, deltas })))
)
const cpu = cpuMs() - load
const memory = process.resourceUsage().maxRSS / 1024

for (const [session, answer] of answers.entries()) assert.equal(answer, wordsOf(session, deltas).join(""))
assert.equal(calls, sessions * steps)
if (subscribe) assert.equal(streamed, answers[0])
const logs = fs.readdirSync(os.homedir(), { recursive: true }).filter((file) => file.endsWith(".jsonl"))
assert.equal(logs.length, jsonl ? sessions : 0)
finish({ load, cpu, memory, perStep: cpu / (steps || 1) })
