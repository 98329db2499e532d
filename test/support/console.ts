// A server and a scripted model, for tests of the console.
import { createRequire } from "node:module"
import type { Page } from "playwright-core"
import { expect, vi } from "vitest"
import { patienceMs } from "./browser.js"
import { chatServer, chunk, textOfMessage } from "./chatServer.js"
import { makeWorld, modelFlags } from "./cli.js"
import { type Body, type Script, sse, startStream } from "./modelServer.js"
import { secret, startServe } from "./webhooks.js"

export const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: patienceMs, interval: 50 })
export const card = (page: Page) => page.frameLocator(".interfaces iframe")
export const lastMessage = ({ messages }: Body) => textOfMessage(messages.at(-1))

export const serve = async (script: Script, files = {}, args: Array<string> = []) => {
  const world = makeWorld(files)
  const model = await chatServer(script)
  const start = (more: Array<string> = []) =>
    world.start(["serve", ...modelFlags(model), ...more], {
      env: { BRIDLE_CONSOLE_TOKEN: server.token, GITHUB_HOOK: secret }
    })
  const server = await startServe(world, [...modelFlags(model), ...args])
  const heard = (text: string) => eventually(() => expect(model.requests.map(lastMessage).join("\n")).toContain(text))
  const api = async (path: string, body?: object, method = body ? "POST" : "GET") => {
    const headers = { authorization: `Bearer ${server.token}`, "content-type": "application/json" }
    const response = await fetch(`${server.origin}/api${path}`, {
      method,
      headers,
      ...(body && { body: JSON.stringify(body) })
    })
    return response.json().catch(() => undefined)
  }
  return { api, ...server, world, model, start, heard, link: `${server.origin}/#token=${server.token}` }
}

/** Defines the code as a new version of one plugin, and runs it, whenever it is sent the code's name. */
export const pluginWriter =
  (versions: Record<string, { host?: string; client?: string }>): Script =>
  (body) => {
    const last = lastMessage(body)
    const code = versions[last]
    const isFirst = !JSON.stringify(body.messages).includes("Defined ")
    const plugin = isFirst ? { kind: "new", idPrefix: "test" } : { kind: "existing", pluginId: "test-1" }
    if (code) return { tool: "cordis_define", input: { plugin, name: "Tester", purpose: "Tests.", code } }
    const [, pluginId, packageId] = /^Defined (\S+) (\S+)\./.exec(last) ?? []
    const mode = JSON.stringify(body.messages).includes("is running pkg") ? "update" : "run"
    return pluginId ? { tool: "cordis_run", input: { pluginId, packageId, mode } } : "Noted."
  }

export const inCard = (component: string) =>
  `return (ctx) => ctx.slots.inject('tool.view.cordis', () => ctx.slots.register({ name: 'tool.view.cordis', key: 'self' }, ${component}))`

export const field = (page: Page) => page.getByLabel("Message", { exact: true })

export const holds = (locator, value: string) => eventually(async () => expect(await locator.inputValue()).toBe(value))

/** A reply that begins, and never ends. */
export const unending = (text: string) => ({
  raw: (response) => startStream(response).write(sse(chunk({ content: text })))
})

export const image = (name: string) => ({
  name,
  mimeType: "image/png",
  buffer: Buffer.from(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
    "base64"
  )
})

/** axe finds no serious fault, in either theme. */
export const expectAccessible = async (page: Page) => {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(createRequire(import.meta.url)("axe-core").source)
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme })
    await page.locator(`html[data-theme=${colorScheme}]`).waitFor()
    const { violations } = await page.evaluate<Body>("axe.run({ iframes: false, resultTypes: ['violations'] })")
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical")
    expect(
      serious.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`))
    ).toEqual([])
  }
}
