// The scripted model: a server in a process of its own. It sends its base URL to its parent.
import * as http from "node:http"
import { toolNames } from "./agent.mjs"
import { protocols } from "./protocols.mjs"
import { readingPrompt, shellAnswer, shellPrompt, wordsOf } from "./script.mjs"

/** A harness earns the answer only by sending its tools and every result, in order. */
const isWhole = (protocol, request, steps, needed) => {
  const results = protocol.results(request).map((content) => JSON.stringify(content))
  const inOrder = results.every((text, index) => text.includes(`result=${index + 1};`))
  const offered = JSON.stringify(request.tools)
  return request.stream && needed.every((name) => offered.includes(`"${name}"`)) && results.length === steps && inOrder
}

const replyTo = (protocol, body) => {
  const { say } = protocol
  const call = (n, name, input) => protocol.call(`call_${n}`, name, JSON.stringify(input))
  if (body.includes(shellPrompt)) {
    const result = JSON.stringify(protocol.results(JSON.parse(body)).at(-1))
    if (result === undefined) return call(1, "bash", { command: "echo sum=$((40 + 2))", description: "Add" })
    return say([result.includes("sum=42") ? shellAnswer : result])
  }
  const [session, steps, deltas] = /task session=(\d+) steps=(\d+) deltas=(\d+)/.exec(body).slice(1).map(Number)
  const reads = body.includes(readingPrompt)
  const last = body.lastIndexOf("result=")
  const n = last < 0 ? 1 : Number.parseInt(body.slice(last + "result=".length)) + 1
  if (n <= steps)
    return reads ? call(n, "read", { file_path: `${n}.txt` }) : call(n, toolNames[n % toolNames.length], { n })
  const whole = isWhole(protocol, JSON.parse(body), steps, reads ? ["read", "bash"] : toolNames)
  return say(whole ? wordsOf(session, deltas) : ["The request was not whole."])
}

const server = http.createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  const protocol = protocols.get(request.url.split("?")[0])
  if (protocol === undefined) return response.writeHead(404).end()
  const pieces = []
  request.on("data", (piece) => pieces.push(piece))
  request.on("end", () => {
    response.writeHead(200, { "content-type": "text/event-stream" })
    for (const each of replyTo(protocol, Buffer.concat(pieces).toString())) response.write(each)
    response.end()
  })
})
server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }, () =>
  process.send(`http://127.0.0.1:${server.address().port}/v1`)
)
process.on("disconnect", () => process.exit())
