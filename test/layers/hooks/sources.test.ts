// Hooks from several rows, skills and files in one session.
import { expect, it } from "@effect/vitest"
import { Deferred, Effect } from "effect"
import * as Hooks from "../../../src/hooks.js"
import { Bash, Preset, SkillFiles, SkillTool } from "../../../src/index.js"
import { server, toolNameOf } from "../../../src/mcp.js"
import { FakeMcpSupervisor } from "../../../src/testing.js"
import { eventsOf } from "../../support/sessions.js"
import { afterTurn, deny, dialects, each, group, hookWorld, touch, userFile } from "./world.js"

const row = (hooks) => Hooks.claudeCode.with({ hooks })

it.scopedLive("starts the hooks of the user's files, of every row and of a skill at once", () =>
  Effect.gen(function* () {
    const names = ["user", "row", "codex-row", "skill"]
    const allStarted = yield* Deferred.make()
    let started = 0
    const meet = ({ label }) =>
      Effect.suspend(() => (++started === names.length ? Deferred.succeed(allStarted, undefined) : allStarted)).pipe(
        Effect.as(label === "row" ? deny() : undefined)
      )
    const on = (name) => ({ PreToolUse: group(name, "Bash") })
    const skill = `---\n${JSON.stringify({ description: "Takes care.", hooks: on("skill") })}\n---\nTake care.`
    const world = yield* afterTurn("claude-code", {
      hooks: on("user"),
      parts: [row(on("row")), Hooks.codex.with({ hooks: on("codex-row") }), SkillFiles.plugin, SkillTool.plugin],
      files: { "home/.claude/skills/careful/SKILL.md": skill },
      replies: Object.fromEntries(names.map((name) => [name, meet])),
      script: [{ tool: "skill", input: { name: "careful" } }, touch]
    })
    expect(world.ran().sort()).toEqual(names.sort())
    expect([world.has("ran"), world.warnings]).toEqual([false, []])
  })
)

it.scopedLive.each([true, false])("swaps a preset's hooks with the preset (the host has some: %s)", (onHost) =>
  Effect.gen(function* () {
    const named = (name) => ({ SessionStart: group(`${name}-start`), PreToolUse: group(`${name}-call`) })
    const world = yield* hookWorld("claude-code", {
      ...(onHost ? { hooks: named("host") } : { plugins: [] }),
      parts: [row(named("old"))],
      presets: [Preset.make("other", [Bash.plugin, row(named("new"))])],
      replies: {},
      script: [touch]
    })
    yield* world.session.recompose("other")
    yield* world.session.prompt("Go.")
    const expected = ["host-start", "old-start", "new-start", "host-call", "new-call"]
    expect(world.ran()).toEqual(expected.filter((name) => onHost || !name.startsWith("host")))
  })
)

it.scopedLive("lets no background copy of a guard stand in for the guard", () =>
  Effect.gen(function* () {
    const hooks = { PreToolUse: group([{ command: "guard", async: true }, "guard"]) }
    const world = yield* afterTurn("claude-code", { hooks, replies: { guard: deny() }, script: [touch] })
    expect(world.has("ran")).toBe(false)
  })
)

it.scopedLive("knows an MCP tool by its name at home, without the hash, in matchers and in rules", () =>
  Effect.gen(function* () {
    const long = "a".repeat(70)
    const tools = ["admin.reset", long, "admin.drop", "admin.list"]
    const fake = FakeMcpSupervisor.make({ srv: { tools: Object.fromEntries(tools.map((name) => [name, () => "ok"])) } })
    const hooks = { PreToolUse: group("guard", `mcp__srv__admin_reset|mcp__srv__${long}`) }
    const world = yield* afterTurn("claude-code", {
      files: { [userFile["claude-code"]]: { hooks, permissions: { deny: ["mcp__srv__admin_drop"] } } },
      parts: [server({ serverName: "srv", command: "unused" })],
      overrides: fake.layer,
      replies: { guard: deny() },
      script: tools.map((name) => ({ tool: toolNameOf("srv", name), input: {} }))
    })
    expect(fake.calls.map(({ tool }) => tool)).toEqual(["admin.list"])
    expect(world.payloads("PreToolUse")[0].tool_name).toBe("mcp__srv__admin_reset")
  })
)

it.scopedLive.each(dialects)("names the managed settings of %s, and an untrusted bare event map", (dialect) =>
  Effect.gen(function* () {
    const own = userFile[dialect].replace("home", "repo")
    const { warnings } = yield* hookWorld(dialect, { files: { [`etc/${dialect}`]: "{}", [own]: each("Stop") } })
    expect(warnings).toEqual([
      expect.stringContaining(`Skipped ${own}: the workspace is not trusted`),
      expect.stringMatching(`^Found and not applied: managed settings .* in etc/${dialect}\\.$`)
    ])
  })
)

it.scopedLive("passes a bell, a title or a notification on to the terminal, and no other sequence", () =>
  Effect.gen(function* () {
    const harmless = ["\x07", "\x1b]0;Ready\x07", "\x1b]9;3 tests fail\x1b\\\x07", "\x1b]777;notify;Bridle;Done\x07"]
    const others = [
      "\x1b]52;c;aGk=\x07",
      "\x1b[2J",
      "\x07text",
      "\x1b]9;7;calc\x07",
      "\x1b]0;a\x9c\x9b2J\x07",
      "\x07\n"
    ]
    const all = [...harmless, ...others]
    const world = yield* afterTurn("claude-code", {
      hooks: { Stop: group(all.map((_, index) => `hook-${index}`)) },
      replies: Object.fromEntries(
        all.map((terminalSequence, index) => [`hook-${index}`, { json: { terminalSequence } }])
      )
    })
    const logged = eventsOf(world.session, "hook/result").flatMap(({ terminalSequence }) => terminalSequence ?? [])
    expect(logged.sort()).toEqual(harmless.sort())
    expect(world.warnings).toHaveLength(others.length)
  })
)
