// The scripted model: a Chat Completions server in a process of its own. It sends its base URL to its parent.
import * as http from "node:http"
import { toolNames } from "./agent.mjs"
import { shellAnswer, shellPrompt, wordsOf } from "./script.mjs"

const event = (fields) =>
  `data: ${JSON.stringify({ id: "c", object: "chat.completion.chunk", created: 1, model: "scripted", ...fields })}\n\n`

const chunk = (delta, reason = null) => event({ choices: [{ index: 0, delta, finish_reason: reason }] })

const say = (words) => [...words.map((content) => chunk({ content })), chunk({}, "stop")]

const call = (id, name, input) => [
  chunk({ tool_calls: [{ index: 0, id, type: "function", function: { name, arguments: JSON.stringify(input) } }] }),
  chunk({}, "tool_calls")
]

/** A harness earns the answer only by sending its tools and every result, in order. */
const isWhole = ({ stream, tools, messages }, steps) => {
  const results = messages.filter(({ role }) => role === "tool").map(({ content }) => JSON.stringify(content))
  const inOrder = results.every((text, index) => text.includes(`result=${index + 1};`))
  return stream && tools.length === toolNames.length && results.length === steps && inOrder
}

const replyTo = (body) => {
  if (body.includes(shellPrompt)) {
    const { role, content } = JSON.parse(body).messages.at(-1)
    if (role !== "tool") return call("call_1", "bash", { command: "echo sum=$((40 + 2))", description: "Add" })
    return say([JSON.stringify(content).includes("sum=42") ? shellAnswer : JSON.stringify(content)])
  }
  const [session, steps, deltas] = /task session=(\d+) steps=(\d+) deltas=(\d+)/.exec(body).slice(1).map(Number)
  const last = body.lastIndexOf("result=")
  const n = last < 0 ? 1 : Number.parseInt(body.slice(last + "result=".length)) + 1
  if (n <= steps) return call(`call_${n}`, toolNames[n % toolNames.length], { n })
  return say(isWhole(JSON.parse(body), steps) ? wordsOf(session, deltas) : ["The request was not whole."])
}

const server = http.createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  if (request.url !== "/v1/chat/completions") return response.writeHead(404).end()
  const pieces = []
  request.on("data", (piece) => pieces.push(piece))
  request.on("end", () => {
    response.writeHead(200, { "content-type": "text/event-stream" }).write(chunk({ role: "assistant" }))
    for (const each of replyTo(Buffer.concat(pieces).toString())) response.write(each)
    response.write(event({ choices: [], usage: { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 } }))
    response.end("data: [DONE]\n\n")
  })
})
server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }, () =>
  process.send(`http://127.0.0.1:${server.address().port}/v1`)
)
process.on("disconnect", () => process.exit())
