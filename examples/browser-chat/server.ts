import * as fs from "node:fs"
import { serve } from "@hono/node-server"
import { Hono } from "hono"
import { bearerAuth } from "hono/bearer-auth"
import { getCookie } from "hono/cookie"
import { host } from "./agent.js"

const page = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Orders</title>
<body><script type="module" src="/page.js"></script>`
const script = fs.readFileSync(new URL("public/page.js", import.meta.url), "utf8")

const callerFor = (customer: string) => ({ owner: customer, context: { customer } })

// Customers confirm their own cancellations. A refund is not theirs to approve.
const chat = host.chatHandler({ mayAnswer: ({ toolName }) => toolName === "cancel_order" })

const app = new Hono()
app.get("/", (c) => c.html(page))
app.get("/page.js", (c) => c.body(script, 200, { "content-type": "text/javascript" }))

// This trusts a cookie in place of a login. Put your own authentication here.
app.all("/api/chat/*", (c) => chat(c.req.raw, callerFor(getCookie(c, "customer") || "ann")))

app.use("/staff/*", bearerAuth({ token: process.env.STAFF_TOKEN || crypto.randomUUID() }))
app.get("/staff/:customer", async (c) => c.json(await host.waiting({ owner: c.req.param("customer") })))
app.post("/staff/:customer/:id/:answer{allow|reject}", async (c) => {
  const { customer, id, answer } = c.req.param()
  const request = (await host.waiting({ owner: customer })).find((each) => each.id === id)
  if (request === undefined) return c.notFound()
  await using session = await host.resume(request.sessionId, callerFor(customer))
  const { text } = await session.answer(id, { outcome: answer === "allow" ? "allowed-once" : "rejected" })
  return c.json({ text })
})

const server = serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) }, ({ port }) =>
  console.log(`Listening on http://127.0.0.1:${port}`)
)

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => {
    server.close()
    void host.close().then(() => process.exit())
  })
}
