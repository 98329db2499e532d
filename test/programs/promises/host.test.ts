import { AsyncLocalStorage } from "node:async_hooks"
import { getEventListeners, once } from "node:events"
import { Effect } from "effect"
import { describe, expect, it, onTestFinished } from "vitest"
import { z } from "zod"
import { AskUser, Subagent } from "../../../src/index.js"
import { createHost, isError, isEvent, Model, tool } from "../../../src/promises.js"
import { FakeHookRunner, FakeMcpSupervisor } from "../../../src/testing.js"
import { chatServer } from "../../support/chatServer.js"
import { tempFolder } from "../../support/files.js"
import { initdb, startPostgres } from "../../support/postgres.js"
import { gate, hostWith, obedient, resultsOf } from "../../support/promises.js"

const parameters = z.object({ id: z.string() })
const make = (name: string, execute, more = {}) => tool(name, { description: name, parameters, execute, ...more })
const shopTool = (name: string, more = {}) =>
  make(name, ({ id }, { context }) => `${context.shop} ${id}`, { context: z.object({ shop: z.string() }), ...more })
const north = { owner: "north", context: { shop: "north" } }
const model = () => Model.scripted(obedient)

it("runs a tool with the session's context, and offers no other tool", async () => {
  const scripted = model()
  const host = await hostWith({
    model: scripted,
    instructions: "You answer order questions.",
    tools: [shopTool("find")]
  })
  const session = await host.open(north)
  expect(await session.prompt("find 7")).toMatchObject({ text: "Result: north 7", stopReason: "completed", steps: 2 })
  expect(scripted.requests[0].system).toContain("You answer order questions.")
  expect(scripted.requests[0].tools.map(({ name }) => name)).toEqual(["find"])
})

it("refuses a session whose context lacks what a tool declares, and stores none", async () => {
  const host = await hostWith({ model: model(), tools: [shopTool("find")] })
  await expect(host.open({ context: { shop: 1 } })).rejects.toThrow(/Tool "find" needs a context.*shop/)
  expect(await host.list()).toEqual([])
})

it("callers who share a session each have their own context, and it closes with the last", async () => {
  const host = await hostWith({ model: model(), tools: [make("who", (_, { context }) => context.user ?? "nobody")] })
  const ann = await host.openOrResume("a", { context: { user: "ann" } })
  const [bob, anonymous] = await Promise.all([host.resume("a", { context: { user: "bob" } }), host.resume("a")])
  const texts = await Promise.all([ann, bob, anonymous].map(async (session) => (await session.prompt("who 1")).text))
  expect(texts).toEqual(["Result: ann", "Result: bob", "Result: nobody"])
  await ann.close()
  await expect(ann.prompt("who 1")).rejects.toMatchObject({ _tag: "SessionError", reason: "closed" })
  expect((await bob.prompt("who 1")).text).toBe("Result: bob")
})

it.each(["open", "fork"])("a session from %s stays open for one who resumed it", async (how) => {
  const host = await hostWith({ model: model(), tools: [shopTool("find")] })
  const first = await (how === "open" ? host.open(north) : host.fork((await host.open(north)).id, north))
  await expect(host.resume(first.id, { ...north, owner: "south" })).rejects.toMatchObject({ reason: "not-found" })
  const second = await host.resume(first.id, north)
  await first.close()
  expect((await second.prompt("find 7")).text).toBe("Result: north 7")
  await second.close()
  // Only a session that has closed can be given another limit.
  await host.resume(first.id, { ...north, limits: { maxSteps: 3 } })
})

it("a deferred turn has its prompter's context while the session is open, and then its next opener's", async () => {
  const tools = [shopTool("refund", { access: "external" })]
  const host = await hostWith({ model: model(), tools, approve: "defer" })
  const customer = await host.open(north)
  const allow = async () => {
    const staff = await host.resume(customer.id, { owner: "north", context: { shop: "staff" } })
    const { text } = await staff.answer(staff.waiting[0].id, { outcome: "allowed-once" })
    return staff.close().then(() => text)
  }
  await customer.prompt("refund 7")
  expect(await allow()).toBe("Result: north 7")
  await customer.prompt("refund 8")
  await customer.close()
  expect(await allow()).toBe("Result: staff 8")
})

it("a key function that finds no key for an owner fails that owner's turn", async () => {
  const { baseUrl, requests } = await chatServer()
  const host = await hostWith({ model: Model.deepseek("m", { baseUrl, apiKey: () => undefined }) })
  const failure = { _tag: "ModelError", message: expect.stringContaining("gave no string") }
  await expect((await host.open()).prompt("Hi.")).rejects.toMatchObject(failure)
  expect(requests).toEqual([])
})

it("a subagent's tools have the context too", async () => {
  const delegate = { tool: "subagent", input: { description: "Find", prompt: "find 7", run_in_background: false } }
  const scripted = Model.scripted([delegate, obedient, obedient, obedient])
  const host = await hostWith({
    model: scripted,
    tools: [shopTool("find")],
    plugins: [Subagent.plugin.with({ provider: "spawn" })]
  })
  expect((await (await host.open(north)).prompt("Go.")).text).toContain("north 7")
})

it("tools, answerers and keys run in their prompter's async context", async () => {
  const request = new AsyncLocalStorage<string>()
  const server = await chatServer(({ messages }) =>
    messages.at(-1).role === "tool" ? messages.at(-1).content : { tool: "where", input: { id: "1" } }
  )
  const host = await hostWith({
    model: Model.openaiCompatible("m", {
      baseUrl: server.baseUrl,
      apiKey: async ({ owner }) => `${owner}-${request.getStore()}`
    }),
    tools: [make("where", async () => request.getStore(), { access: "external" })],
    approve: async (_, { owner }) => ({ outcome: owner === request.getStore() ? "allowed-once" : "rejected" })
  })
  const owners = Array.from({ length: 8 }, (_, n) => `r${n}`)
  const sessions = await Promise.all(owners.map((owner) => host.open({ owner })))
  const turns = await Promise.all(sessions.map((session) => request.run(session.owner, () => session.prompt("Go."))))
  expect(turns.map(({ text }) => text)).toEqual(owners)
  expect(new Set(server.headers.map(({ authorization }) => authorization))).toEqual(
    new Set(owners.map((owner) => `Bearer ${owner}-${owner}`))
  )
})

it("aborting cancels the turn and the tool, and the session goes on", async () => {
  const started = gate<AbortSignal>()
  const slow = make("slow", (_, { signal }) => (started.open(signal), once(signal, "abort")))
  const scripted = Model.scripted(["Hello.", { tool: "slow", input: { id: "1" } }, "Back."])
  const session = await (await hostWith({ model: scripted, tools: [slow] })).open()
  const controller = new AbortController()
  const { signal } = controller
  await session.prompt("Hi.", { signal })
  expect(getEventListeners(signal, "abort")).toEqual([])

  const turn = session.prompt("Go.", { signal })
  const toolSignal = await started.opened
  controller.abort(new Error("The caller left."))
  await expect(turn).rejects.toThrow("The caller left.")
  expect(toolSignal.aborted).toBe(true)
  await expect(session.prompt("Never sent.", { signal })).rejects.toThrow("The caller left.")
  expect((await session.prompt("Again.")).text).toBe("Back.")
})

it("events end when their caller closes, even if another has the session, or on a signal", async () => {
  const host = await hostWith({ model: Model.scripted(["One two."]) })
  const [first, second] = [await host.openOrResume("a"), await host.openOrResume("a")]
  const collect = async (events, seen = []) => {
    for await (const event of events) seen.push(event)
    return seen
  }
  const watching = collect(first.events())
  await first.prompt("Count.")
  await first.close()
  const events = await watching
  expect(events.flatMap((event) => (isEvent(event, "assistant/delta") ? event.data.text : [])).join("")).toBe(
    "One two."
  )
  expect(events.map(({ type }) => type)).toContain("turn/end")

  const controller = new AbortController()
  const seen = []
  for await (const event of second.events({ from: 0, signal: controller.signal })) {
    if (seen.push(event) === second.log.length) controller.abort()
  }
  expect(seen).toEqual(second.log)
  for await (const _ of second.events({ from: 0 })) break
  const last = collect(second.events())
  await host.close()
  await last
  expect(second.status).toBe("closed")
})

it("rejects with Errors that have their tag, and tells the model what a tool threw", async () => {
  const scripted = Model.scripted([
    ["bad", "lazy", "streaming"].map((tool) => ({ tool, input: { id: "1" } })),
    "Sorry."
  ])
  const tools = [
    make("bad", () => Promise.reject(new Error("No such order."))),
    make("lazy", () => Effect.void),
    make("streaming", async function* () {
      yield "Done."
    })
  ]
  const host = await hostWith({ model: scripted, tools, requireOwner: true })
  const session = await host.open({ owner: "north" })
  await session.prompt("Go.")
  expect(resultsOf(scripted)).toEqual([
    "Error: No such order.",
    expect.stringContaining("returned an Effect"),
    expect.stringContaining("generator")
  ])

  const failures = {
    ModelError: () => session.prompt("Past the script."),
    StoreError: () => host.resume(session.id, { owner: "south" }),
    SessionError: () => host.open(),
    PresetError: () => host.open({ owner: "north", preset: "none" }),
    RequestError: () => session.answer("none", { outcome: "rejected" }),
    ConfigError: () => createHost({ limits: { maxSteps: -1 } })
  }
  for (const [tag, fail] of Object.entries(failures)) {
    const error = await fail().catch((error) => error)
    expect([error._tag, isError(error, tag), error.message.length > 10]).toEqual([tag, true, true])
  }
  await expect(host.list()).rejects.toThrow(/owner/)
  await host[Symbol.asyncDispose]()
  await expect(host.open({ owner: "north" })).rejects.toThrow("This host is closed.")
})

it("refuses an option that it does not know, wherever it is given", async () => {
  expect(() => make("pay", () => "", { needsApproval: true })).toThrow('no option "needsApproval"')
  expect(() => make("pay", () => "", { access: "ask" })).toThrow('"access" of tool "pay"')
  await expect(createHost({ instruction: "" })).rejects.toThrow(/no option "instruction".*instructions/)
  await expect(createHost({ tools: { find: shopTool("find") } })).rejects.toThrow("must be a list")
  await expect(createHost({ model: "deepseek/flash" })).rejects.toThrow("must come from Model")
  await expect(createHost({ database: undefined })).rejects.toThrow("must be a URL")
  await expect(createHost({ rules: { denied: ["pay"] } })).rejects.toThrow('no option "denied"')
  await expect(createHost({ limits: { maxStep: 1 } })).rejects.toThrow('no option "maxStep"')
  await expect(createHost({ database: "db" })).rejects.toThrow(/^database: Expected postgres/)
  await expect(createHost({ claudeCodeHooks: { PreToolUse: [] } })).rejects.toThrow(/claudeCodeHooks.*PreToolUse/)
  await expect(createHost({ mcpServers: { a: { command: "a", arg: [] } } })).rejects.toThrow(/MCP server "a".*arg/)
  expect(() => make("pay", () => "", { timeout: "5s" })).toThrow("milliseconds")
  expect(() => Model.openai("m", { baseURL: "http://localhost" })).toThrow(/no option "baseURL".*baseUrl/)
  const host = await hostWith({ model: model() })
  expect(() => host.chatHandler({ maxBodyBytes: "1mb" })).toThrow("must be a number")
  await expect(host.open({ limits: { imageBytes: 1 } })).rejects.toThrow('no option "imageBytes"')
  await expect(host.open({ ownr: "north" })).rejects.toThrow('no option "ownr"')
  await expect(host.list({ ownr: "north" })).rejects.toThrow('no option "ownr"')
  const session = await host.open()
  await expect(session.prompt("Hi.", { abortSignal: null })).rejects.toThrow('no option "abortSignal"')
  await expect(session.followup("Hi.", { signal: null })).rejects.toThrow('no option "signal"')
  await expect(session.setPermissions({ rules: { denied: [] } })).rejects.toThrow('no option "denied"')
  await expect(session.prompt(undefined)).rejects.toThrow("A prompt is a string")
})

it("has presets, MCP servers and hooks, on fakes", async () => {
  const hooks = FakeHookRunner.make(async () => ({ code: 2, stderr: "Not on Fridays." }))
  const host = await hostWith({
    model: model(),
    tools: [make("everywhere", () => "Here.")],
    presets: {
      tickets: { mcpServers: { tracker: { command: "tracker" } } },
      guarded: { claudeCodeHooks: { hooks: { PreToolUse: [{ hooks: [{ type: "command", command: "guard" }] }] } } }
    },
    rules: { allow: ["mcp__tracker"] },
    fakes: [hooks, FakeMcpSupervisor.make({ tracker: { tools: { close: async ({ id }) => `Closed ${id}.` } } })]
  })
  expect((await (await host.open()).prompt("mcp__tracker__close 4")).text).toBe("Result: Closed 4.")
  const guarded = await host.open({ preset: "guarded" })
  expect(guarded.tools.map(({ name }) => name)).toEqual(["everywhere"])
  expect((await guarded.prompt("everywhere 1")).text).toContain("Not on Fridays.")
})

it.each([
  ["there is no answerer", undefined],
  ["the answerer throws", () => Promise.reject(new Error("Down."))],
  ["the answerer gives true", () => true]
])("a call that needs approval does not run if %s", async (_, approve) => {
  const host = await hostWith({ model: model(), tools: [shopTool("refund", { access: "external" })], approve })
  expect((await (await host.open(north)).prompt("refund 7")).text).toMatch(/^Result: Error/)
})

it("answers questions, with the caller's context", async () => {
  const questions = [{ id: "q", question: "Which shop?" }]
  const host = await hostWith({
    model: Model.scripted([{ tool: "ask_user_question", input: { questions } }, obedient]),
    plugins: [AskUser.plugin],
    ask: async ([{ id }], { context }) => [{ id, selected: [], custom: context.shop }]
  })
  expect((await (await host.open(north)).prompt("Ask.")).text).toContain("north")
})

describe("a deferred approval", () => {
  const outlastsItsHost = async (place: object) => {
    const preview = ({ id }, { context }) => ({ kind: "text", text: `Refund ${context.shop}'s ${id}.` })
    const tools = [shopTool("refund", { access: "external", preview })]
    const options = { ...place, model: model(), tools, approve: "defer", requireOwner: true }
    const before = await hostWith(options)
    expect((await (await before.open(north)).prompt("refund 7")).stopReason).toBe("blocked")
    await before.close()

    const host = await hostWith(options)
    expect(await host.waiting({ owner: "south" })).toEqual([])
    const [{ id, sessionId, request }] = await host.waiting({ owner: "north" })
    expect(request.preview.text).toBe("Refund north's 7.")
    const session = await host.resume(sessionId, north)
    expect((await session.answer(id, { outcome: "allowed-once" })).text).toBe("Result: north 7")
    await expect(session.answer(id, { outcome: "rejected" })).rejects.toMatchObject({ reason: "closed" })

    const fork = await host.fork(sessionId, north)
    await host.delete(sessionId, { owner: "north" })
    expect((await host.list({ owner: "north" })).map(({ id }) => id)).toEqual([fork.id])
    await expect(host.resume(sessionId, north)).rejects.toMatchObject({ reason: "not-found" })
  }

  it("outlasts its host in a folder", () => outlastsItsHost({ home: tempFolder() }))

  it.skipIf(!initdb)("outlasts its host in PostgreSQL", async () => {
    const postgres = await startPostgres()
    onTestFinished(postgres.remove)
    await outlastsItsHost({ database: await postgres.newDatabase() })
  })
})
