// Homes that have aged, written as release 0.1 left them: logs, and no index.
import * as fs from "node:fs"
import * as path from "node:path"

const answer = "The total is wrong because each line is rounded before the sum is taken. ".repeat(4)
const output = "src/cart.ts:42: const total = lines.reduce((sum, line) => sum + round(line.price), 0)\n".repeat(60)
const usage = { inputTokens: 1000, outputTokens: 100 }
const text = (text) => [{ type: "text", text }]

const turnOf = (turn) => {
  const call = { type: "tool-call", id: `call-${turn}`, name: "grep", arguments: "{}" }
  const step = (step, content, between = []) => [
    ["step/start", { turn, step }],
    ["assistant/message", { turn, step, message: { role: "assistant", content }, usage }],
    ...between,
    ["step/end", { turn, step }]
  ]
  const result = { role: "tool", callId: call.id, name: call.name, content: text(output), isError: false }
  return [
    ["turn/start", { turn }],
    ["user/message", { id: `message-${turn}`, role: "user", content: text("Why?"), source: { kind: "user" } }],
    ...step(
      1,
      [call],
      [
        ["tool/call", { turn, step: 1, callId: call.id, name: call.name, arguments: "{}" }],
        ["tool/result", { turn, step: 1, message: result }]
      ]
    ),
    ...step(2, text(answer)),
    ["turn/end", { turn, reason: { kind: "completed" } }]
  ]
}

/** Writes a log of at least one turn and `bytes`, and gives its number of events. */
export const writeLog = (home, { id, cwd, time, bytes = 0, origin }) => {
  fs.mkdirSync(path.join(home, "sessions"), { recursive: true })
  const fd = fs.openSync(path.join(home, "sessions", `${id}.jsonl`), "w")
  let [seq, written] = [0, 0]
  const write = (values) => (written += fs.writeSync(fd, values.map((value) => `${JSON.stringify(value)}\n`).join("")))
  const log = (pairs) => write(pairs.map(([type, data]) => ({ type, seq: seq++, time, data })))
  write([{ version: 1, id, createdAt: time, cwd, agentPreset: "standard", origin }])
  log([["session/title", { title: "Why is the total wrong?" }]])
  for (let turn = 1; turn === 1 || written < bytes; turn++) log(turnOf(turn))
  fs.closeSync(fd)
  return seq
}
