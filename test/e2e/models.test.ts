import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it } from "vitest"
import { anthropicEvents, anthropicServer } from "../support/anthropicServer.js"
import { chatServer, chunk } from "../support/chatServer.js"
import { makeWorld, toolResults } from "../support/cli.js"
import { projectRoot } from "../support/files.js"
import { type Body, type Reply, sse, startStream, status } from "../support/modelServer.js"
import { responsesEvents, responsesServer } from "../support/responsesServer.js"

const profile = (text: string) => makeWorld({ "home/.bridle/profile.yml": text })

describe("npm run smoke", () => {
  const program = path.join(projectRoot, "scripts/smoke.mjs")
  const env = { BRIDLE_API_KEY: "k" }

  /** A model that does as it is told. `counting` is the start of a reply that never ends. */
  const obedient = (counting: Array<object>): Array<Reply | ((body: Body) => Reply)> => {
    const codes = (body: Body) =>
      JSON.stringify(body.messages ?? body.input)
        .match(/(?<=[" ]|\\n)\d{6}(?=[" ]|\\n)/g)
        ?.join(" ") ?? ""
    const open = { raw: (response) => startStream(response).write(counting.map(sse).join("")) }
    return [{ tool: "door_code" }, codes, "Red.", { tool: "safe_code" }, codes, codes, codes, codes, open, "Ready."]
  }
  const chat = obedient([chunk({ content: "1, 2" })])

  it.each([
    ["anthropic/claude-sonnet-5-6", () => anthropicServer(obedient(anthropicEvents(["1, 2"]).slice(0, -2)))],
    ["openai/gpt-6.2-sol", () => responsesServer(obedient(responsesEvents(["1, 2"]).slice(0, -1)))],
    ["google/gemini-3.8-flash", () => chatServer(chat, { dialect: "gemini" })],
    ["openrouter/anthropic/claude-sonnet-5.5", () => chatServer(chat, { dialect: "openrouter" })]
  ])("passes on the mock of %s", async (name, serve) => {
    const { baseUrl, refusals } = await serve()
    const { code, stdout } = await makeWorld().bridle([name, "--base-url", baseUrl], { program, env })
    expect(stdout).toMatch(/^(ok .*\n){6}about .* tokens in/)
    expect([code, refusals]).toEqual([0, []])
  })

  it("fails on a model that does not do the work", async () => {
    const { baseUrl } = await chatServer()
    const { code, stdout } = await makeWorld().bridle(["openai-compatible/m", "--base-url", baseUrl], { program })
    expect([code, stdout.match(/^FAILED/gm)?.length]).toEqual([1, expect.toSatisfy((failed) => failed >= 5)])
  })
})

it("the manual's recipe for Azure sends its key in a header, and no other", async () => {
  const { baseUrl, headers } = await responsesServer(["Hello."])
  const recipe = /## Azure[^]*?```yaml\n([^]*?)```/.exec(
    fs.readFileSync(path.join(projectRoot, "docs/providers.md"), "utf8")
  )
  const world = profile(recipe?.[1].replace(/https:\S+/, baseUrl) ?? "")
  expect(await world.bridle(["run", "Hi"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Set the variable AZURE_OPENAI_API_KEY")
  })
  const run = await world.bridle(["run", "Hi"], { env: { AZURE_OPENAI_API_KEY: "az", OPENAI_API_KEY: "other" } })
  // 30 tokens at $2 a million, 70 cached at $0.10 and 5 out at $10.
  expect(run).toMatchObject({ code: 0, stdout: "Hello.\n", stderr: expect.stringContaining("5 out, $0.0001") })
  expect([headers[0]["api-key"], headers[0].authorization]).toEqual(["az", undefined])
})

it("a profile's fallback is shown, and a header's variable is kept from commands", async () => {
  const first = await chatServer(() => status(402, { error: { message: "Pay." } }))
  const second = await chatServer([{ tool: "bash", input: { command: 'echo "[$TEAM]"', description: "Look" } }])
  const world = profile(`
model: openai-compatible/a
permission: danger-full-access
models:
  openai-compatible/a: { baseUrl: "${first.baseUrl}", fallback: openai-compatible/b }
  openai-compatible/b: { baseUrl: "${second.baseUrl}", headers: { x-team: "Team \${TEAM}" }, maxConcurrent: 1 }`)
  const run = await world.bridle(["run", "Hi"], { env: { TEAM: "blue" } })
  expect(run).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/Going on with openai-compatible\/b[^]*cost unknown/)
  })
  expect([second.headers[0]["x-team"], first.headers[0]["x-team"], toolResults(second)[0].trim()]).toEqual([
    "Team blue",
    undefined,
    "[]"
  ])
})

it("bridle models lists the catalogue, the profile and a local server", async () => {
  const routes = {
    "/v1/models": () => status(200, { data: [{ id: "tiny:latest" }, { id: "idle" }] }),
    "/api/ps": () => status(200, { models: [{ model: "tiny:latest", context_length: 4096 }] })
  }
  const { baseUrl } = await chatServer([], { routes })
  const world = profile(
    `{ model: ollama/idle, baseUrl: "${baseUrl}", models: { ollama/idle: { price: { input: 0, output: 1.5 } } } }`
  )
  const rows = JSON.parse((await world.bridle(["models", "--json"])).stdout)
  const price = { input: 2, output: 10, cacheRead: 0.1, cacheWrite: 2.5 }
  expect(rows).toContainEqual({
    name: "anthropic/claude-sonnet-5-5",
    source: "catalogue",
    contextWindow: 1_000_000,
    price
  })
  expect(rows).toContainEqual({ name: "ollama/tiny", source: "server", contextWindow: 4096, price: null })
  expect((await world.bridle(["models", "ollama"])).stdout).toMatch(
    /^NAME.*\nollama\/idle +unknown +\$0.00 +\$1.50 .*\nollama\/tiny +4,096 +unknown .*\n$/
  )
})

it("--max-cost stops with exit code 3, holds on resume, and needs a price", async () => {
  const { baseUrl, requests } = await chatServer(() => ({ tool: "glob", input: { pattern: "*" } }))
  // Each reply's 5 tokens cost $0.50.
  const world = profile(
    `{ baseUrl: "${baseUrl}", models: { openai-compatible/paid: { price: { input: 0, output: 100000 } } } }`
  )
  const run = (...args: Array<string>) => world.bridle(["run", ...args, "Go."])
  const stopped = { code: 3, stderr: expect.stringContaining("has cost $1.00, which reaches its limit of $0.75") }
  expect(await run("--model", "openai-compatible/paid", "--max-cost", "0.75")).toMatchObject(stopped)
  expect(await run("--continue")).toMatchObject(stopped)
  expect(requests).toHaveLength(2)
  expect(await run("--continue", "--max-cost", "$1.25")).toMatchObject({ code: 3 })
  expect(await run("--model", "openai-compatible/other", "--max-cost", "1")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("is unknown")
  })
  expect(await run("--max-cost", "1,50")).toMatchObject({ code: 2, stderr: expect.stringContaining("such as 2.50") })
  expect(requests).toHaveLength(3)
})
