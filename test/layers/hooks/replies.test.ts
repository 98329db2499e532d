// The same reply, as each program reads it.
import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect } from "effect"
import { HookFailure } from "../../../src/hooks.js"
import { FakeApproval } from "../../../src/testing.js"
import { eventsOf, resultsOf } from "../../support/sessions.js"
import { afterTurn, bash, deny, dialects, each, group, rewrite, specific, touch } from "./world.js"

const pre = (fields, top?) => specific("PreToolUse", fields, top)
const denial = JSON.stringify(deny().json)
const asking = { rules: { ask: ["bash"] } }

/** `what` happens in Claude Code, then in Codex: the tool `runs`, or the model is told this. */
describe.each([
  [
    "exit 2",
    { code: 2, stderr: "no way\n" },
    "PreToolUse:Bash hook error: [guard]: no way",
    "Command blocked by PreToolUse hook: no way"
  ],
  ["exit 2, empty stderr", { code: 2 }, "Blocked by hook", "Blocked by hook"],
  ["exit 1", { code: 1, stderr: "broken" }, "runs", "runs"],
  ["exit 1 with a deny", { ...deny(), code: 1 }, "the-reason", "the-reason"],
  ["exit 2 with a deny", { ...deny(), code: 2, stderr: "from-stderr" }, "error: the-reason", "hook: from-stderr"],
  ["exit 2 with an allow", { ...pre({ permissionDecision: "allow" }), code: 2, stderr: "no" }, ": no", ": no"],
  ["a deny with no reason", pre({ permissionDecision: "deny" }), "Blocked by hook", "Blocked by hook"],
  ["a deny and an unknown key", deny("the-reason", { metrics: 1 }), "the-reason", "the-reason"],
  ["a deny and suppressOutput", deny("the-reason", { suppressOutput: true }), "the-reason", "the-reason"],
  ["a deny and a null", deny("the-reason", { systemMessage: null }), "the-reason", "the-reason"],
  ["a deny for another event", specific("Stop", { permissionDecision: "deny" }), "Blocked", "Blocked"],
  ["a deny with no event", specific(undefined, { permissionDecision: "deny" }), "Blocked", "Blocked"],
  ["a deny outside hookSpecificOutput", { json: { permissionDecision: "deny" } }, "Blocked", "Blocked"],
  ["a deny with an unescaped quote", { stdout: denial.replace("the-reason", 'rm "x" is bad') }, ": rm", ": rm"],
  ["a deny, then noise", { stdout: `${denial}\nbye\n` }, "the-reason", "the-reason"],
  ["a deny, then a flood of lines", { stdout: `{}\n${denial}${"\n".repeat(500_000)}.` }, "the-reason", "the-reason"],
  ["noise, then a deny", { stdout: `hello\n${denial}` }, "runs", "runs"],
  ["the old block", { json: { decision: "block", reason: "old" } }, "error: old", "hook: old"],
  ["ask", pre({ permissionDecision: "ask", permissionDecisionReason: "sure?" }), "needs approval (sure?)", "runs"],
  ["a rewrite with no command", rewrite({ description: "x" }), "command: is missing", "command must be a string"]
])("PreToolUse: %s", (_, reply, ...what) => {
  it.scopedLive.each(dialects)("%s", (dialect) =>
    Effect.gen(function* () {
      const hooks = { PreToolUse: group("guard"), ...each("PostToolUse", "PermissionRequest") }
      const world = yield* afterTurn(dialect, { hooks, replies: { guard: reply }, script: [touch] })
      const expected = what[dialects.indexOf(dialect)]
      expect(resultsOf(world.session)[0]).toContain(expected === "runs" ? "tool-output" : expected)
      expect(world.has("ran")).toBe(expected === "runs")
      expect(world.ran()).toEqual(expected === "runs" ? ["guard", "PostToolUse"] : ["guard"])
      // A guard that was not obeyed is never silent.
      if (expected === "runs") expect(world.warnings).toEqual([expect.stringContaining('The PreToolUse hook "guard"')])
    })
  )
})

describe.each(dialects)("%s", (dialect) => {
  const either = (claudeCode, codex) => (dialect === "claude-code" ? claudeCode : codex)
  const turn = (event, reply, more = {}) =>
    afterTurn(dialect, {
      hooks: { ...each("Stop"), [event]: group("h") },
      replies: { h: reply },
      script: [touch],
      ...more
    })

  /** Two hooks that start together, of which the first in the config finishes last. */
  const pair = (event, slow, fast, script = [touch]) =>
    Effect.flatMap(Deferred.make(), (answered) =>
      afterTurn(dialect, {
        script,
        hooks: { [event]: group(["slow", "fast"]) },
        replies: {
          slow: [Effect.as(Effect.zipRight(answered, Effect.sleep(20)), slow)],
          fast: [Effect.as(Deferred.succeed(answered, 0), fast)]
        }
      })
    )

  it.scopedLive("allow skips the approval only in Claude Code, and beats no deny rule", () =>
    Effect.gen(function* () {
      const allow = pre({ permissionDecision: "allow" })
      expect((yield* turn("PreToolUse", allow, { settings: asking })).has("ran")).toBe(either(true, false))
      const settings = { rules: { deny: ["Bash(touch *)"] } }
      expect((yield* turn("PreToolUse", allow, { settings })).has("ran")).toBe(false)
    })
  )

  it.scopedLive("updatedInput without allow is applied only in Claude Code", () =>
    Effect.gen(function* () {
      const world = yield* turn("PreToolUse", pre({ updatedInput: { command: "touch other" } }))
      expect([world.has("other"), world.has("ran")]).toEqual(either([true, false], [false, true]))
    })
  )

  it.scopedLive("continue: false on PreToolUse lets the tool run", () =>
    Effect.gen(function* () {
      const world = yield* turn("PreToolUse", { json: { continue: false, stopReason: "enough" } })
      expect(world.has("ran")).toBe(true)
      expect(world.turn).toMatchObject(either({ stopReason: "blocked", stopMessage: "enough", steps: 1 }, { steps: 2 }))
      expect(world.ran()).toEqual(either(["h"], ["h", "Stop"]))
    })
  )

  it.scopedLive("takes the reason of the last denial to finish, or of the first in the config", () =>
    Effect.gen(function* () {
      const world = yield* Effect.flatMap(Deferred.make(), (answered) =>
        afterTurn(dialect, {
          script: [touch],
          hooks: { PreToolUse: group(["first", "second"]) },
          replies: {
            first: Effect.as(Deferred.succeed(answered, 0), deny("first")),
            second: Effect.as(Effect.zipRight(answered, Effect.sleep(20)), deny("second"))
          }
        })
      )
      expect(resultsOf(world.session)[0]).toContain(either("second", "first"))
    })
  )

  it.scopedLive("orders contexts and Stop reasons by their finish, or by the config", () =>
    Effect.gen(function* () {
      const order = either(/<fast>[^]*<slow>/, /<slow>[^]*<fast>/)
      const contexts = yield* pair(
        "PreToolUse",
        pre({ additionalContext: "<slow>" }),
        pre({ additionalContext: "<fast>" })
      )
      expect(contexts.seen()).toMatch(order)
      expect(contexts.seen()).toContain(either("PreToolUse:Bash hook additional context: <slow>", "\n<slow>"))
      const [slow, fast] = ["slow!", "fast!"].map((reason) => ({ json: { decision: "block", reason } }))
      const stops = yield* pair("Stop", slow, fast, [])
      expect(stops.seen()).toMatch(either(/feedback:\nfast![^]*feedback:\nslow!/, /">slow!<\/hook_prompt>[^]*">fast!</))
    })
  )

  it.scopedLive("lets the last rewrite win, no sibling erase one, and a deny beat it", () =>
    Effect.gen(function* () {
      const [a, b] = ["a", "b"].map((name) => rewrite({ command: `touch ${name}` }))
      const made = (world) => ["a", "b", "ran"].filter(world.has)
      expect(made(yield* pair("PreToolUse", a, b))).toEqual(["a"])
      expect(made(yield* pair("PreToolUse", undefined, b))).toEqual(["b"])
      expect(made(yield* pair("PreToolUse", pre({ permissionDecision: "allow" }), b))).toEqual(["b"])
      expect(made(yield* pair("PreToolUse", a, deny()))).toEqual([])
    })
  )

  it.scopedLive("reports a failed command as a failure, or as a result with no exit code", () =>
    Effect.gen(function* () {
      const hooks = each("PostToolUse", ...either(["PostToolUseFailure"], []))
      const world = yield* afterTurn(dialect, { hooks, replies: {}, script: [bash("echo out; echo err >&2; exit 3")] })
      expect(world.requests.map(({ payload }) => payload)).toMatchObject([
        either(
          { hook_event_name: "PostToolUseFailure", error: "Exit code 3\nout\nerr", is_interrupt: false },
          { hook_event_name: "PostToolUse", tool_response: "out\nerr\n" }
        )
      ])
    })
  )

  it.scopedLive.each([{ json: { decision: "block", reason: "the-reason" } }, { code: 2, stderr: "the-reason" }])(
    "a PostToolUse block adds to the output, or replaces it (%#)",
    (reply) =>
      Effect.gen(function* () {
        const world = yield* turn("PostToolUse", reply)
        expect(world.seen()).toContain("the-reason")
        expect(world.seen().includes("tool-output")).toBe(either(true, false))
      })
  )

  it.scopedLive("continue: false on PostToolUse ends the turn, or replaces the output", () =>
    Effect.gen(function* () {
      const world = yield* turn("PostToolUse", { json: { continue: false, stopReason: "enough" } })
      expect(world.turn.stopReason).toBe(either("blocked", "completed"))
      expect(resultsOf(world.session)[0]).toContain(either("tool-output", "enough"))
    })
  )

  it.scopedLive("exit 2 on PermissionRequest leaves it to the person, or denies", () =>
    Effect.gen(function* () {
      const overrides = FakeApproval.make({ outcome: "allowed-once" }).layer
      const world = yield* turn("PermissionRequest", { code: 2, stderr: "no" }, { settings: asking, overrides })
      expect(world.has("ran")).toBe(either(true, false))
    })
  )

  it.scopedLive("continue: false on SessionStart is ignored, or keeps the model from being called", () =>
    Effect.gen(function* () {
      const world = yield* turn("SessionStart", { json: { continue: false, stopReason: "not now" } })
      expect(world.model.requests).toHaveLength(either(2, 0))
      expect(world.turn.stopMessage).toBe(either(undefined, "not now"))
      expect((yield* world.session.prompt("again")).stopReason).toBe("completed")
    })
  )

  it.scopedLive.each([specific("Stop", { additionalContext: "more" }), { json: { decision: "block" } }])(
    "Stop's context, and a block with no reason, go on only in Claude Code (%#)",
    (reply) => Effect.map(turn("Stop", [reply], { script: [] }), ({ turn }) => expect(turn.steps).toBe(either(2, 1)))
  )

  it.scopedLive("caps Stop blocks in a row only in Claude Code, and a tool call resets the count", () =>
    Effect.gen(function* () {
      const blocks = () => Array.from({ length: 12 }, () => ({ code: 2, stderr: "again" }))
      const idle = yield* turn("Stop", blocks(), { script: [] })
      expect(idle.turn).toMatchObject({ stopReason: "completed", steps: either(9, 13) })
      expect(
        idle
          .payloads("Stop")
          .map((payload) => payload.stop_hook_active)
          .slice(0, 3)
      ).toEqual([false, true, true])
      expect(idle.warnings.join()).toMatch(either(/overridden after 8 blocks/, /^$/))
      const busy = yield* turn("Stop", blocks(), { script: [..."abcdef", touch] })
      expect(busy.turn.steps).toBe(14)
    })
  )

  it.scopedLive("continue: false beats a Stop block", () =>
    Effect.gen(function* () {
      const world = yield* pair("Stop", { code: 2, stderr: "again" }, { json: { continue: false } }, [])
      expect(world.turn).toMatchObject({ stopReason: "blocked", steps: 1 })
    })
  )

  it.scopedLive.each([
    ["plain words", true, true],
    ["[tag] words", true, false],
    ["{ unclosed words", true, false],
    ["{words: oops}", false, false],
    ['{"additionalContext":"words"}', false, false]
  ])("output %s on UserPromptSubmit", ([stdout, claudeCode, codex]) =>
    Effect.gen(function* () {
      const world = yield* turn("UserPromptSubmit", { stdout }, { script: [] })
      expect(world.seen().includes("words")).toBe(either(claudeCode, codex))
      expect(world.warnings).toHaveLength(either(claudeCode, codex) ? 0 : 1)
    })
  )

  it.scopedLive("accepts nested SessionStart context, and names the key of a reply that it refuses", () =>
    Effect.gen(function* () {
      const nested = yield* turn("SessionStart", specific("SessionStart", { additionalContext: "house rules" }))
      expect(nested.model.requests[0].messages[0].content[0].text).toContain("house rules")
      const flat = yield* turn("SessionStart", { json: { additionalContext: "house rules" } })
      expect(flat.warnings).toEqual([expect.stringContaining("additionalContext")])
    })
  )

  it.scopedLive.each([{ code: 1 }, { stdout: "{oops}" }, Effect.fail(new HookFailure({ message: "could not start" }))])(
    "onFailure: block turns a failure into a block (%#)",
    (reply) =>
      Effect.gen(function* () {
        const hooks = { PreToolUse: group({ command: "h", onFailure: "block" }) }
        const world = yield* turn("PreToolUse", reply, { hooks })
        expect([world.has("ran"), world.warnings.length]).toEqual([false, 1])
      })
  )

  it.scopedLive("shows systemMessage to the person alone, and logs each run as a pair", () =>
    Effect.gen(function* () {
      const hooks = { PreToolUse: group({ command: "h", statusMessage: "Checking" }, "Bash") }
      const world = yield* turn(
        "PreToolUse",
        { ...deny("no", { systemMessage: "for-you" }), stderr: "x".repeat(600) },
        { hooks }
      )
      expect(world.infos).toEqual(["for-you"])
      expect(world.seen()).not.toContain("for-you")
      const [invoked] = eventsOf(world.session, "hook/invoked")
      expect(invoked).toMatchObject({
        turn: 1,
        point: "PreToolUse",
        dialect,
        matcher: "Bash",
        statusMessage: "Checking"
      })
      expect(invoked.handlerId).toMatch(new RegExp(`^${dialect}:PreToolUse:\\d+$`))
      expect(eventsOf(world.session, "hook/result")).toMatchObject([
        { handlerId: invoked.handlerId, decision: "deny", exitCode: 0, stderrSummary: `${"x".repeat(500)}…` }
      ])
    })
  )

  it.scopedLive("saves long context to a file, and gives the model its path", () =>
    Effect.gen(function* () {
      const stdout = `first ${"word ".repeat(5000)}last`
      const world = yield* turn("UserPromptSubmit", { stdout }, { script: [] })
      expect(world.seen().length).toBeLessThan(either(2500, 10_500))
      expect(world.seen()).toMatch(either(/first/, /first[^]*last/))
      expect(fs.readFileSync(/saved in (\S+\.txt)/.exec(world.seen())[1], "utf8")).toContain(stdout)
    })
  )
})

it.scopedLive("an allow does not cover a sibling's rewrite", () =>
  Effect.gen(function* () {
    const replies = { a: pre({ permissionDecision: "allow" }), b: pre({ updatedInput: { command: "touch other" } }) }
    const hooks = { PreToolUse: group(["a", "b"]) }
    const world = yield* afterTurn("claude-code", { hooks, replies, script: [touch], settings: asking })
    expect(resultsOf(world.session)[0]).toContain("needs approval")
  })
)

it.scopedLive("defer leaves the call undone and ends the turn", () =>
  Effect.gen(function* () {
    const replies = { PreToolUse: pre({ permissionDecision: "defer" }) }
    const world = yield* afterTurn("claude-code", { hooks: each("PreToolUse"), replies, script: [touch] })
    expect([world.has("ran"), world.turn.stopReason]).toEqual([false, "blocked"])
  })
)

it.scopedLive("additionalContextLimit: 0 lifts Codex's limit", () =>
  Effect.gen(function* () {
    const stdout = "word ".repeat(5000).trim()
    const hooks = { SessionStart: group({ command: "h", additionalContextLimit: 0 }) }
    expect((yield* afterTurn("codex", { hooks, replies: { h: { stdout } } })).seen()).toContain(stdout)
  })
)

it.scopedLive("both dialects guard one session, each with its own payload, and the strictest wins", () =>
  Effect.gen(function* () {
    const files = {
      "home/.claude/settings.json": { hooks: { PreToolUse: group("allows") } },
      "home/.codex/hooks.json": { hooks: { PreToolUse: group("denies") } }
    }
    const replies = { allows: pre({ permissionDecision: "allow" }), denies: deny() }
    const script = [{ tool: "write", input: { file_path: "ran", content: "" } }]
    const world = yield* afterTurn(dialects, { files, replies, script })
    expect(
      world
        .payloads("PreToolUse")
        .map(({ tool_name }) => tool_name)
        .sort()
    ).toEqual(["Write", "apply_patch"])
    expect(world.has("ran")).toBe(false)
  })
)
