// Builds examples/ as a project of its own, against the built package, and runs each program as its README says.
import { execFile } from "node:child_process"
import * as fs from "node:fs"
import * as http from "node:http"
import * as os from "node:os"
import * as path from "node:path"
import { text } from "node:stream/consumers"
import { promisify } from "node:util"
import { afterAll, beforeAll, expect, it } from "vitest"
import { chatServer, textOfMessage } from "./support/chatServer.js"
import { makeWorld, toolResults } from "./support/cli.js"
import { projectRoot } from "./support/files.js"
import { listen } from "./support/modelServer.js"
import { linkPackages } from "./support/typeCheck.js"
import { secret, sendGitHub } from "./support/webhooks.js"

const project = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "bridle-examples-")))

const runTool = (tool: string, ...args: Array<string>) =>
  promisify(execFile)(process.execPath, [path.join(projectRoot, "node_modules", tool), ...args], {
    cwd: project
  }).catch(({ stdout, stderr }) => Promise.reject(new Error(stdout + stderr)))

beforeAll(async () => {
  const filter = (file: string) => !["node_modules", "dist"].includes(path.basename(file))
  fs.cpSync(path.join(projectRoot, "examples"), project, { recursive: true, filter })
  linkPackages(project)
  await runTool("typescript/bin/tsc")
})
afterAll(() => fs.rmSync(project, { recursive: true }))

const start = async (world, example: string, model: { baseUrl: string }, env = {}) => {
  const running = world.start([], {
    program: path.join(project, "dist", example, "main.js"),
    env: { MODEL: "openai-compatible/scripted", MODEL_URL: model.baseUrl, PORT: "0", ...env }
  })
  const [, url] = await running.printed(/Listening on (http:[\d/.:]+)/)
  return { ...running, url }
}

it("pins the versions that this project is tested with", () => {
  const versions = (folder: string) => {
    const { dependencies, devDependencies } = JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8"))
    return { ...dependencies, ...devDependencies }
  }
  expect(versions(projectRoot)).toMatchObject(versions(path.join(projectRoot, "examples")))
})

it("the support agent keeps shops and their keys apart, traces its turns, refunds after a restart and caps a chat's cost", async () => {
  // "TOOL ID" calls that tool, and its result is the answer.
  const model = await chatServer(({ messages }) => {
    const last = messages.at(-1)
    const [tool, id] = textOfMessage(last).split(" ")
    return last.role === "tool" ? textOfMessage(last) : { tool, input: { id } }
  })
  const world = makeWorld()
  const keys = { NORTH_API_KEY: "north-key", SOUTH_API_KEY: "south-key" }
  let agent = await start(world, "support-agent", model, keys)
  const call = (login: string, route: string, body?: object) =>
    fetch(agent.url + route, {
      headers: { authorization: `Bearer ${login}` },
      ...(body && { method: "POST", body: JSON.stringify(body) })
    })
  const chat = async (shop: string, text: string, id = "1") =>
    (await call(`${shop}-customer`, `/chats/${id}`, { text })).json()
  const say = async (shop: string, text: string) => (await chat(shop, text)).text
  const waiting = async (shop: string) => (await call(`${shop}-staff`, "/approvals")).json()

  const found = await Promise.all(["north", "south", "north"].map((shop) => say(shop, `find_order 7 ${shop}`)))
  expect(found.map((order) => JSON.parse(order).total)).toEqual([20, 95, 20])
  expect(await say("south", "refund_order 8")).toContain("There is no order 8.")
  expect(await say("north", "refund_order 7")).toContain("refunded")
  expect((await call("north-customer", "/chats/1", { text: "refund_order 8" })).status).toBe(202)
  expect((await call("nobody", "/chats/1", { text: "Hi." })).status).toBe(401)
  expect((await call("north-customer", "/chats/1", {})).status).toBe(400)

  agent.child.kill("SIGTERM")
  const { code, stdout, stderr } = await agent.done
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" })
  const spans = stdout.split(/^\{$/m).map((span) => {
    const field = (pattern: RegExp) => pattern.exec(span)?.[1]
    const parent = field(/parentSpanContext: \{[^}]*spanId: '(\w+)'/)
    return { name: field(/^ {2}name: '(.*)'/m), id: field(/^ {2}id: '(\w+)'/m), parent }
  })
  const parentsOf = (name: string) =>
    spans.filter((span) => span.name === name).map(({ parent }) => spans.find(({ id }) => id === parent)?.name)
  expect(parentsOf("bridle.turn")).toEqual(Array(6).fill("request"))
  expect(parentsOf("bridle.tool")).toEqual(Array(6).fill("bridle.turn"))
  expect(parentsOf("bridle.model")).toEqual(Array(11).fill("bridle.turn"))

  expect(stdout).toContain("'gen_ai.usage.output_tokens': 5")

  agent = await start(world, "support-agent", model, { ...keys, MAX_COST: "0.0001" })
  const [request] = await waiting("north")
  expect(request).toMatchObject({ toolName: "refund_order", arguments: { id: "8" } })
  expect(await waiting("south")).toEqual([])
  const allow = (login: string) => call(login, `/approvals/${request.id}`, { outcome: "allowed-once" })
  for (const login of ["south-staff", "north-customer"]) expect((await allow(login)).status).toBe(404)
  expect(JSON.parse((await (await allow("north-staff")).json()).text)).toMatchObject({ total: 400, status: "refunded" })
  expect((await allow("north-staff")).status).toBe(404)

  await say("south", "find_order 7")
  expect(toolResults(model)).toEqual([found[1], expect.stringContaining("no order 8"), found[1]])
  expect(await chat("north", "find_order 7 north", "2")).toMatchObject({
    stopMessage: expect.stringContaining("limit")
  })
  const firstPrompts = model.requests.map(({ messages }) => textOfMessage(messages[1]))
  expect(model.headers.map(({ authorization }) => authorization)).toEqual(
    firstPrompts.map((text) => `Bearer ${text.split(" ")[2]}-key`)
  )
})

it("the review bot reviews a new pull request once, and can reach no other", async () => {
  const received: Array<string> = []
  const github = await listen(
    http.createServer(async (request, response) => {
      received.push(`${request.method} ${request.url} ${request.headers.authorization} ${await text(request)}`.trim())
      response.end("+ eval(input)")
    })
  )
  const model = await chatServer([
    { tool: "read_diff", input: { pull: 7 } },
    { tool: "post_review", input: { pull: 70, body: "Approved." } },
    { tool: "post_review", input: { pull: 7, body: "Avoid eval." } },
    "Reviewed."
  ])
  const bot = await start(makeWorld(), "review-bot", model, {
    GITHUB_API_URL: github,
    GITHUB_REPOSITORY: "acme/shop",
    GITHUB_TOKEN: "token",
    GITHUB_WEBHOOK_SECRET: secret
  })
  const opened = (number: number, draft: boolean, full_name = "acme/shop") => {
    const payload = { action: "opened", repository: { full_name }, pull_request: { number, draft, title: "Run input" } }
    return sendGitHub(`${bot.url}/github`, payload, { event: "pull_request" })
  }
  const sent = [
    await opened(5, true),
    await opened(6, false, "acme/other"),
    await opened(7, false),
    await opened(7, false)
  ]
  expect(sent.map(({ status }) => status)).toEqual([202, 202, 202, 202])

  await bot.printed(/run completed/)
  expect(received).toEqual([
    "GET /repos/acme/shop/pulls/7 Bearer token",
    'POST /repos/acme/shop/pulls/7/reviews Bearer token {"event":"COMMENT","body":"Avoid eval."}'
  ])
  expect(model.requests).toHaveLength(4)
  expect(toolResults(model)).toEqual(["+ eval(input)", expect.stringContaining("Error"), "Done."])
})

it("the test suite on fakes passes", async () => {
  const [, ...args] = JSON.parse(
    fs.readFileSync(path.join(projectRoot, "examples/package.json"), "utf8")
  ).scripts.test.split(" ")
  const { stdout } = await runTool("vitest/vitest.mjs", ...args, "--reporter=json")
  expect(JSON.parse(stdout)).toMatchObject({ numPassedTests: 5, numTotalTests: 5 })
})
