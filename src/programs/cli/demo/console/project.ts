// The workspace of `bridle demo --serve`: a shop with a bug, a hook and an MCP server.

const cart = `export const total = (lines) => {
  let sum = 0
  for (const { price, quantity } of lines) {
    sum += price + quantity
  }
  return sum
}
`

const test = `import { total } from "./cart.mjs"
const got = total([{ price: 12, quantity: 3 }, { price: 5, quantity: 1 }])
console.log(got === 41 ? "ok: the cart costs 41" : \`FAIL: the cart should cost 41, not \${got}\`)
process.exitCode = got === 41 ? 0 : 1
`

/** Its one tool draws a bar chart, as a PNG. */
const salesServer = `import * as readline from "node:readline"
import { crc32, deflateSync } from "node:zlib"
const orders = [34, 41, 38, 56, 72, 90, 63]
const word = (n) => Buffer.from(n.toString(16).padStart(8, "0"), "hex")
const chunk = (type, data) => {
  const body = Buffer.concat([Buffer.from(type), data])
  return Buffer.concat([word(data.length), body, word(crc32(body))])
}
const pixel = (x, y) => (x % 40 < 30 && 100 - y <= orders[Math.floor(x / 40)] ? [20, 150, 135, 255] : [0, 0, 0, 0])
const rows = Array.from({ length: 100 }, (_, y) => [0, ...Array.from({ length: 270 }, (_, x) => pixel(x, y)).flat()])
const png = Buffer.concat([
  Buffer.from("89504e470d0a1a0a", "hex"),
  chunk("IHDR", Buffer.concat([word(270), word(100), Buffer.from([8, 6, 0, 0, 0])])),
  chunk("IDAT", deflateSync(Buffer.from(rows.flat()))),
  chunk("IEND", Buffer.alloc(0))
])
const results = {
  initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "sales", version: "1" } },
  "tools/list": { tools: [{ name: "chart", inputSchema: { type: "object" } }] },
  "tools/call": {
    content: [{ type: "text", text: orders.join(", ") }, { type: "image", mimeType: "image/png", data: png.toString("base64") }]
  }
}
readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line)
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }))
})
`

const guard = `if grep -q '\\.env"'; then echo "Secrets stay out of the conversation." >&2; exit 2; fi`

export const mcpFile = "mcp.json"

export const files: Readonly<Record<string, string>> = {
  "cart.mjs": cart,
  "cart.test.mjs": test,
  ".env": "PAYMENT_KEY=not-for-the-model\n",
  ".claude/settings.json": JSON.stringify({
    hooks: {
      PreToolUse: [{ matcher: "Read", hooks: [{ type: "command", command: guard, statusMessage: "Guarding secrets" }] }]
    }
  }),
  "sales.mjs": salesServer,
  [mcpFile]: JSON.stringify({
    mcpServers: {
      sales: { command: process.execPath, args: ["${workspaceFolder}/sales.mjs"] }
    }
  })
}
