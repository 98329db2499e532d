// What the `ApiClient` of release 0.1 depends on: it decodes a reply by its status, and knows one kind of unlogged event.
import { expect, it } from "vitest"
import { chatServer } from "../support/chatServer.js"
import { makeWorld, modelFlags } from "../support/cli.js"
import { startServe } from "../support/webhooks.js"

it("prompt, steer and cancel keep their statuses, and only a stream that asks for progress gets it", async () => {
  const model = await chatServer([{ tool: "bash", input: { command: "echo one; sleep 60", description: "Wait" } }])
  const { origin, token } = await startServe(makeWorld(), [...modelFlags(model), "--permission", "danger-full-access"])
  const call = (route: string, body?: object) =>
    fetch(`${origin}/api/sessions${route}`, {
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      ...(body && { method: "POST", body: JSON.stringify(body) })
    })
  const eventsUntil = async (response: Response, type: string) => {
    let text = ""
    for await (const piece of response.body.pipeThrough(new TextDecoderStream())) {
      if ((text += piece).includes(`"${type}"`)) break
    }
    return [...text.matchAll(/^data: (.*)\n/gm)].map(([, data]) => JSON.parse(data))
  }

  const { id } = (await (await call("", {})).json()).header
  const [plain, watched] = [await call(`/${id}/events`), await call(`/${id}/events?progress=true`)]
  expect((await call(`/${id}/prompt`, { text: "Go." })).status).toBe(202)
  expect((await eventsUntil(watched, "tool/output")).map(({ type }) => type)).toContain("tool/output")
  expect((await call(`/${id}/steer`, { text: "Left." })).status).toBe(202)
  expect((await call(`/${id}/cancel`, {})).status).toBe(204)

  const events = await eventsUntil(plain, "turn/end")
  expect(events.map(({ type }) => type)).toContain("tool/result")
  expect(events.filter(({ seq, type }) => seq === undefined && type !== "assistant/delta")).toEqual([])
})
