// The least that the work can cost: no log, no checks, no retries.
import * as http from "node:http"
import { description, parameters, persona, toolNames } from "../agent.mjs"

export default ({ baseURL, execute, onText }) => {
  const agent = new http.Agent({ keepAlive: true, maxFreeSockets: 1024 })
  const tools = toolNames.map((name) => ({ type: "function", function: { name, description, parameters } }))

  const ask = (messages) =>
    new Promise((resolve, reject) => {
      const reply = { role: "assistant", content: "" }
      let rest = ""
      const read = (text) => {
        const events = (rest + text).split("\n\n")
        rest = events.pop()
        for (const event of events) {
          const delta = event === "data: [DONE]" ? undefined : JSON.parse(event.slice(6)).choices[0]?.delta
          if (delta?.tool_calls) reply.tool_calls = delta.tool_calls
          if (!delta?.content) continue
          reply.content += delta.content
          onText?.(delta.content)
        }
      }
      const request = http.request(`${baseURL}/chat/completions`, { method: "POST", agent }, (response) => {
        response.setEncoding("utf8").on("data", read)
        response.on("end", () => resolve(reply))
      })
      request.on("error", reject).end(JSON.stringify({ model: "scripted", stream: true, tools, messages }))
    })

  return async (prompt) => {
    const messages = [
      { role: "system", content: persona },
      { role: "user", content: prompt }
    ]
    for (;;) {
      const reply = await ask(messages)
      if (!reply.tool_calls) return reply.content
      const [{ id, function: call }] = reply.tool_calls
      messages.push(reply, { role: "tool", tool_call_id: id, content: await execute(JSON.parse(call.arguments)) })
    }
  }
}
