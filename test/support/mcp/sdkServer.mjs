// A server built on SDK 2. Run as a program, it serves stdio, with its options as JSON in its first argument.
import { fileURLToPath } from "node:url"
import { inputRequired, McpServer } from "@modelcontextprotocol/server"
import { serveStdio } from "@modelcontextprotocol/server/stdio"

const text = (words) => ({ content: [{ type: "text", text: words }] })

export const makeServer = (more = []) => {
  const server = new McpServer({ name: "sdk", version: "1" })
  server.registerTool("plain", { description: "Answers." }, () => text("plain"))
  server.registerTool("trace", {}, ({ mcpReq }) => text(`${mcpReq._meta?.traceparent}`))
  server.registerTool("invite", {}, ({ mcpReq }) => {
    const answer = mcpReq.inputResponses?.guest
    if (answer !== undefined) return text(`${answer.action} ${answer.content?.email ?? ""}`.trim())
    const properties = { email: { type: "string", format: "email", title: "Email" } }
    const requestedSchema = { type: "object", properties, required: ["email"] }
    const message = "Whom shall I <b>invite</b>?"
    return inputRequired({ inputRequests: { guest: inputRequired.elicit({ message, requestedSchema }) } })
  })
  for (const name of more) server.registerTool(name, {}, () => text(name))
  return server
}

if (process.argv[1] === fileURLToPath(import.meta.url)) serveStdio(() => makeServer(), JSON.parse(process.argv[2]))
