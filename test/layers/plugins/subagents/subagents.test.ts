import { expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer, Schema } from "effect"
import {
  AskUser,
  Host,
  Message,
  ModelError,
  Persona,
  Preset,
  Registry,
  Session,
  Sessions,
  Subagent,
  Tool,
  ToolCall
} from "../../../../src/index.js"
import * as JobTools from "../../../../src/layers/plugins/jobs/JobTools.js"
import { FakeApproval, FakeQuestions, ScriptedModel } from "../../../../src/testing.js"
import { put, tempFolder } from "../../../support/files.js"
import { eventsOf, gate, resultsOf, standing } from "../../../support/sessions.js"

const task = (prompt, more = {}, tool = "subagent") => ({ tool, input: { description: prompt, prompt, ...more } })

const tool = (name, execute, access?) =>
  Tool.make(name, { description: "", parameters: Schema.Struct({}), access, execute })

const textsOf = (messages) => messages.map(({ content }) => Message.textOf(content))

/** Answers each prompt by `plays`, and tool results by repeating them. */
const player = (plays, options?) =>
  ScriptedModel.make(({ messages, system }) => {
    const results = messages.slice(messages.findLastIndex(({ role }) => role !== "tool") + 1)
    if (results.length > 0) return textsOf(results).join(" + ")
    const play = plays[textsOf(messages).at(-1)] ?? "noted"
    return typeof play === "function" ? play({ messages, system }) : play
  }, options)

const host = (model, parts = [], { config = {}, ...options } = {}) => {
  const tools = [Subagent.plugin.with({ provider: "spawn", ...config }), Subagent.plugin.with({ provider: "fork" })]
  const preset = Preset.make("p", [Persona.make("Parent."), ...tools, JobTools.plugin, ...parts])
  return Effect.provide(Host.layer({ model, presets: [preset], ...options }))
}

const childLogs = Effect.flatMap(Sessions.list({ subagents: true }), (all) =>
  Effect.forEach(
    all.filter(({ header }) => header.origin === "subagent"),
    ({ id }) => Effect.map(Sessions.read(id), ({ header, events }) => ({ header, log: events }))
  )
)

const liveCount = Effect.flatMap(Sessions, ({ live }) => Effect.map(live, ({ length }) => length))

it.scoped("subagents run in parallel, each with its own log, and only a fork sees the conversation", () =>
  Effect.gen(function* () {
    const [left, right] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
    // Neither can answer until the other has started.
    const meet =
      (mine, theirs) =>
      ({ messages }) =>
        Deferred.succeed(mine, undefined).pipe(
          Effect.zipRight(theirs),
          Effect.as(`knows: ${textsOf(messages).includes("go")}`)
        )
    const model = player({
      go: [task("a"), task("b", {}, "subagent_fork")],
      a: meet(left, right),
      b: meet(right, left)
    })
    const heard = []
    const listen = (point) =>
      Registry.on(point, ({ provider, turn }) =>
        Effect.sync(() => void heard.push(`${point} ${provider} ${turn?.steps}`))
      )

    yield* Effect.gen(function* () {
      const session = yield* Sessions.open()
      expect((yield* session.prompt("go")).text).toBe("knows: false + knows: true")
      const children = yield* childLogs
      expect(children.map(({ header }) => [header.parentSession, header.delegationDepth])).toEqual(
        Array(2).fill([session.id, 1])
      )
      expect(
        eventsOf(session, "tool/result")
          .map(({ meta }) => meta.sessionId)
          .sort()
      ).toEqual(children.map(({ header }) => header.id).sort())
      expect(heard.sort()).toEqual([
        "subagent/end fork 1",
        "subagent/end spawn 1",
        "subagent/start fork undefined",
        "subagent/start spawn undefined"
      ])
      expect(yield* liveCount).toBe(1)
    }).pipe(host(model, [standing(listen("subagent/start"), listen("subagent/end"))]))
  })
)

it.scoped("a subagent has its parent's limits, rules, grants and services, and can ask nobody", () => {
  class Tenant extends Session.Tag("Tenant")<Tenant, string>() {}
  const facts = Effect.gen(function* () {
    const { mode, network } = yield* (yield* ToolCall).confinement
    return `${yield* Tenant} ${mode} ${network} ${(yield* Session).limits.maxSteps}`
  })
  const parts = [
    AskUser.plugin,
    tool("facts", () => facts),
    ...["granted", "other", "denied"].map((name) => tool(name, () => Effect.succeed(`${name} ran`), "external"))
  ]
  const question = { tool: "ask_user_question", input: { questions: [{ id: "q", question: "?" }] } }
  const model = player({
    first: { tool: "granted" },
    go: task("try"),
    try: [...["facts", "granted", "other", "denied"].map((name) => ({ tool: name })), question]
  })
  const approval = FakeApproval.make({ outcome: "allowed-once", grant: true })
  return Effect.gen(function* () {
    const options = {
      permission: "read-only",
      network: "off",
      rules: { deny: ["denied"] },
      limits: { maxSteps: 7 }
    } as const
    const session = yield* Effect.provideService(Sessions.open(options), Tenant, "acme")
    yield* session.prompt("first")
    expect((yield* session.prompt("go")).text).toMatch(/^acme read-only off 7 \+ granted ran \+ Error/)
    const [child] = yield* childLogs
    const codes = eventsOf(child, "tool/result").map(({ error }) => error?.code)
    expect(codes.slice(2)).toEqual(["APPROVAL_REJECTED", "DENIED", "DELEGATED_CALLER"])
    expect(eventsOf(child, "approval/policy")).toEqual([{ policy: "never", source: "delegation" }])
    expect(approval.requests).toHaveLength(1)
  }).pipe(host(model, parts, { overrides: Layer.merge(approval.layer, FakeQuestions.make("yes").layer) }))
})

it.scoped("a listener that narrows the call narrows the subagent", () => {
  const mode = tool("mode", () =>
    Effect.flatMap(ToolCall, ({ confinement }) => Effect.map(confinement, ({ mode }) => mode))
  )
  const narrow = Registry.on("tools/pre-execute", ({ name }) =>
    Effect.succeed(name === "subagent" ? { sandbox: "read-only" } : undefined)
  )
  return Effect.gen(function* () {
    expect((yield* (yield* Sessions.open()).prompt("go")).text).toBe("read-only + workspace-write")
  }).pipe(host(player({ go: [task("a"), { tool: "mode" }], a: { tool: "mode" } }), [mode, standing(narrow)]))
})

it.scoped("a subagent joins its parent's generation, though the preset has changed since", () => {
  const preset = (text) => ({
    "p/agent.cordis.yml": [
      { name: "persona", config: { text, complete: true } },
      { name: "tool-subagent", config: { provider: "spawn" } }
    ]
  })
  const root = tempFolder(preset("old"))
  const model = player({ go: task("who"), who: ({ system }) => system })
  return Effect.gen(function* () {
    const before = yield* Sessions.open()
    put(root, preset("newer"))
    const after = yield* Sessions.open()
    expect([(yield* before.prompt("go")).text, (yield* after.prompt("go")).text]).toEqual(["old", "newer"])
  }).pipe(Effect.provide(Host.layer({ model, preset: "p", presetRoots: [root] })))
})

it.scoped.each([
  [{}, 3],
  [{ limits: { subagentDepth: 1 } }, 1],
  [{ config: { maxDepth: 2 } }, 2],
  [{ config: { maxDepth: 0 } }, 0]
])("nesting with %j stops at depth %d", ([options, depth]) =>
  Effect.gen(function* () {
    expect((yield* (yield* Sessions.open()).prompt("go")).text).toContain(`may nest ${depth} deep`)
    expect(yield* childLogs).toHaveLength(depth)
  }).pipe(host(player({ go: task("go") }), [], options))
)

it.scoped("a row can give its subagents a persona, a model and fewer tools", () => {
  const small = player({ a: ({ system }) => system }, { name: "scripted/small" })
  const config = {
    persona: "Reviewer.",
    agentOptions: { model: "small" },
    toolFilter: { allow: ["job_list", "subagent"], deny: ["subagent"] }
  }
  return Effect.gen(function* () {
    expect((yield* (yield* Sessions.open()).prompt("go")).text).toBe("Reviewer.")
    expect(small.requests[0].tools.map(({ name }) => name)).toEqual(["job_list"])
  }).pipe(host(player({ go: task("a") }), [], { config, models: [small] }))
})

it.scoped("a subagent that fails or hits a limit is a failed call, not a failed turn", () => {
  const broken = () => Effect.fail(new ModelError({ reason: "no-credit", model: "m", message: "No credit." }))
  const cut = { content: [{ type: "text", text: "So far" }], finish: "length", usage: Message.noUsage }
  return Effect.gen(function* () {
    const session = yield* Sessions.open()
    expect((yield* session.prompt("go")).stopReason).toBe("completed")
    expect(resultsOf(session)).toEqual([
      "The subagent did not finish (error): No credit.",
      "The subagent did not finish (max-tokens).\nIts last words:\nSo far",
      "Error: The prompt is empty. Describe the task."
    ])
    expect(eventsOf(session, "tool/result").every(({ message }) => message.isError)).toBe(true)
  }).pipe(host(player({ go: [task("a"), task("b"), task(" ")], a: broken, b: cut })))
})

it.scoped.each([
  ["its parent's turn is cancelled", false, (session) => session.cancel(), 1],
  ["its parent closes", false, (session) => session.close(), 0],
  ["its parent closes, in the background", true, (session) => session.close(), 0],
  ["its job is killed", true, (session) => Effect.zipRight(session.idle, session.prompt("kill")), 1]
])("a subagent ends when %s", ([, run_in_background, end, left]) =>
  Effect.gen(function* () {
    const started = yield* Deferred.make<void>()
    const model = player({
      go: task("wait", { run_in_background }),
      wait: () => Effect.zipRight(Deferred.succeed(started, undefined), Effect.never),
      kill: { tool: "job_kill", input: { job_id: "subagent-1" } }
    })
    let ends = 0
    yield* Effect.gen(function* () {
      const session = yield* Sessions.open()
      const turn = yield* Effect.fork(session.prompt("go"))
      yield* started
      yield* end(session)
      yield* Fiber.join(turn)
      expect([yield* liveCount, ends]).toEqual([left, 1])
      expect(eventsOf((yield* childLogs)[0], "turn/end")).toMatchObject([
        { reason: { kind: "aborted", cause: "parent" } }
      ])
    }).pipe(host(model, [standing(Registry.on("subagent/end", () => Effect.sync(() => void ends++)))]))
  })
)

it.scoped("a background subagent outlives its turn, and its answer is the job's output", () =>
  Effect.gen(function* () {
    const answer = yield* Deferred.make<string>()
    const model = player({ go: task("slow", { run_in_background: true }), slow: () => answer })
    yield* Effect.gen(function* () {
      const session = yield* Sessions.open()
      expect((yield* session.prompt("go")).text).toContain("subagent-1")
      expect(yield* liveCount).toBe(2)
      yield* Deferred.succeed(answer, "Found it.")
      const read = yield* session.callTool("job_output", { job_id: "subagent-1", wait: true }, { caller: "test" })
      expect(Message.textOf(read.content)).toContain("Found it.")
      expect(yield* liveCount).toBe(1)
    }).pipe(host(model))
  })
)

const costing = (tokens, part) => ({
  content: [
    typeof part === "string"
      ? { type: "text", text: part }
      : { type: "tool-call", id: "", name: part.tool, arguments: JSON.stringify(part.input ?? {}) }
  ],
  finish: "stop",
  usage: { inputTokens: tokens, outputTokens: 0 }
})

it.scoped("subagents' tokens count for the turn and the session, at any depth and after resume", () => {
  const replies = [
    costing(1, task("a")),
    costing(10, task("b")),
    costing(100, "b"),
    costing(1000, "a"),
    costing(10000, "")
  ]
  return Effect.gen(function* () {
    const session = yield* Sessions.open()
    expect((yield* session.prompt("go")).usage.inputTokens).toBe(11111)
    yield* session.close()
    expect((yield* Sessions.resume(session.id)).usage.inputTokens).toBe(11111)
    expect((yield* Sessions.fork(session.id)).usage.inputTokens).toBe(0)
  }).pipe(host(ScriptedModel.make(() => replies.shift())))
})

it.scoped.each([false, true])("subagents share their turn's token budget (in the background: %s)", (background) => {
  const { pass, open } = gate()
  const tasks = ["a", "b", "c"].map((name) => task(name, { run_in_background: background }))
  const model = ScriptedModel.make(({ messages }) => {
    if (messages[0].source.kind === "user") return messages.length === 1 ? tasks : "Started."
    return Effect.as(background ? pass : Effect.void, costing(100, { tool: "job_list" }))
  })
  return Effect.gen(function* () {
    const session = yield* Sessions.open({ limits: { tokenBudget: 1000 } })
    expect((yield* session.prompt("go")).stopReason).toBe(background ? "completed" : "token-budget")
    yield* open
    for (const id of background ? [1, 2, 3] : []) {
      yield* session.callTool("job_output", { job_id: `subagent-${id}`, wait: true }, { caller: "test" })
    }
    const ends = (yield* childLogs).map((child) => eventsOf(child, "turn/end")[0].reason.kind)
    expect(ends).toEqual(Array(3).fill("token-budget"))
    // Each of the three may have had one request under way.
    expect(session.usage.inputTokens).toBeLessThan(1000 + 3 * 100)
    expect(session.usage.inputTokens).toBeGreaterThan(900)
  }).pipe(host(model))
})

it.scoped("a rule that the parent gains reaches a subagent that is already running", () => {
  const { pass, reached, open } = gate()
  const model = player({ go: task("work"), work: () => Effect.as(pass, { tool: "wipe" }) })
  return Effect.gen(function* () {
    const session = yield* Sessions.open()
    const turn = yield* Effect.fork(session.prompt("go"))
    yield* reached
    yield* session.setPermissions({ rules: { deny: ["wipe"] } })
    yield* open
    expect((yield* Fiber.join(turn)).text).toContain("The rule wipe denies")
  }).pipe(host(model, [tool("wipe", () => Effect.succeed("wiped"))]))
})

it.scoped("config that has no effect says so", () => {
  const notices = []
  const config = {
    backgroundMode: "continuable",
    enableRunInBackground: false,
    toolFilter: { deny: ["job_kil", "job_list"] }
  }
  const onNotice = ({ text }) => Effect.sync(() => void notices.push(text))
  return Effect.gen(function* () {
    yield* (yield* Sessions.open()).prompt("go")
    expect(notices).toEqual([
      expect.stringContaining('tool-subagent: "backgroundMode: continuable" has no effect'),
      expect.stringContaining('"job_kil", which is not a tool here. Did you mean "job_kill"?')
    ])
  }).pipe(host(player({ go: task("a") }), [], { config, onNotice }))
})
