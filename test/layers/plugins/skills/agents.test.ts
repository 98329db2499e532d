import * as fs from "node:fs"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Hooks from "../../../../src/hooks.js"
import { Bash, Files, type Host, type Plugin, SkillFiles, SkillTool, Subagent } from "../../../../src/index.js"
import { ScriptedModel } from "../../../../src/testing.js"
import { agentWorld, textOfRequest } from "../../../support/agent.js"
import { put } from "../../../support/files.js"

const agent = (header: string, body = "You review.") => `---\ndescription: Use when: reviewing\n${header}\n---\n${body}`
const launch = (type: string) => ({
  tool: "subagent",
  input: { description: "d", prompt: "Look.", subagent_type: type }
})
const bash = (command: string) => ({ tool: "bash", input: { command } })

const run = (
  files: Record<string, unknown>,
  script: Array<ScriptedModel.Step>,
  host: Host.Options = {},
  row: Partial<Plugin.ConfigOf<typeof Subagent.plugin>> = {}
) =>
  Effect.gen(function* () {
    const model = ScriptedModel.make([...script, ...Array(5).fill("done")])
    const parts = [
      SkillFiles.plugin,
      SkillTool.plugin,
      Hooks.skills,
      Bash.plugin,
      Files.plugin,
      Subagent.plugin.with({ provider: "spawn", ...row })
    ]
    const world = yield* agentWorld(parts, {
      model,
      files: { "kit/.keep": "", ...files },
      settings: (root) => ({ pluginDirs: [`${root}/kit`], ...host })
    })
    yield* world.session.prompt("Go.")
    const toolsAt = (index: number) => model.requests[index].tools.map(({ name }) => name)
    return { ...world, requests: model.requests, toolsAt }
  })

it.scopedLive("lists agents from every place, and a read-only one has its body, its skills and no way to write", () =>
  Effect.gen(function* () {
    const world = yield* run(
      {
        "repo/.bridle/agents/a.md": agent("name: Own"),
        "home/.claude/agents/deep/b.md": agent(""),
        "kit/agents/reviewer.md": agent(
          "tools: Read, LS, NotebookRead\nskills: style\ncolor: red",
          "Review by ${CLAUDE_PLUGIN_ROOT}/rules."
        ),
        "kit/skills/style/SKILL.md": "---\ndescription: Style\n---\nMARK_style"
      },
      [launch("reviewer"), { tool: "write", input: { file_path: "x", content: "" } }]
    )
    expect(world.requests[0].system.match(/^- \S+(?= Use when: reviewing)/gm)).toEqual([
      "- b:",
      "- kit:reviewer:",
      "- own:"
    ])
    expect(world.requests[1].system).toContain(`Review by ${world.at("kit")}/rules.`)
    expect(textOfRequest(world.requests[1])).toContain("MARK_style")
    expect(world.toolsAt(1)).toEqual(["read"])
    expect(textOfRequest(world.requests[2])).toContain('There is no tool named "write"')
    expect([world.session.commands.map(({ name }) => name), world.warnings]).toEqual([["kit:style", "style"], []])

    fs.rmSync(world.at("kit/agents/reviewer.md"))
    const child = (yield* world.sessions.list({ subagents: true })).find(({ id }) => id !== world.session.id)
    expect((yield* world.sessions.resume(child.id)).tools.map(({ name }) => name)).toEqual(["read"])
  })
)

it.scopedLive("can only narrow what the row and the parent allow", () =>
  Effect.gen(function* () {
    const header = 'tools: "*"\ndisallowedTools: [Edit, reed]\nmaxTurns: 50\npermissionMode: bypassPermissions'
    const world = yield* run(
      { "repo/.claude/agents/a.md": agent(header) },
      [launch("a"), bash("touch made"), bash("true"), bash("true")],
      { sandbox: "read-only", limits: { maxSteps: 2 } },
      { toolFilter: { allow: ["bash", "edit", "write"], deny: ["write"] } }
    )
    expect([world.toolsAt(1), fs.existsSync(world.at("repo/made"))]).toEqual([["bash"], false])
    expect(textOfRequest(world.requests[3])).toContain("did not finish (max-steps)")
    expect(world.warnings).toEqual([
      "repo/.claude/agents/a.md: not applied: permissionMode.",
      expect.stringMatching(/"reed".*Did you mean "read"/)
    ])
  })
)

it.scopedLive("holds a tool to its patterns, in the agent's own subagents too, and stops at maxTurns", () =>
  Effect.gen(function* () {
    const header = "tools: Bash(touch ok*), Task\ndisallowedTools: Bash(touch ok-not)\nmaxTurns: 2"
    const calls = (by: string) => [bash(`touch ok-${by}`), bash("touch ok-not"), bash("touch other")]
    const world = yield* run({ "repo/.claude/agents/a.md": agent(header) }, [
      launch("a"),
      launch("general-purpose"),
      calls("grandchild"),
      "done",
      calls("child")
    ])
    expect(fs.readdirSync(world.at("repo")).filter((name) => !name.startsWith("."))).toEqual([
      "ok-child",
      "ok-grandchild"
    ])
    expect(textOfRequest(world.lastRequest())).toContain("did not finish (max-steps)")
  })
)

it.scopedLive.each([true, false])("maps a model's alias, or says once that it cannot: %s", (mapped) =>
  Effect.gen(function* () {
    const small = ScriptedModel.make(() => "small", { name: "scripted/small" })
    const world = yield* run({ "repo/.claude/agents/a.md": agent("model: haiku") }, [[launch("a"), launch("a")]], {
      models: [small],
      modelAliases: mapped ? { haiku: small.name } : {}
    })
    expect(small.requests).toHaveLength(mapped ? 2 : 0)
    expect(world.warnings).toEqual(mapped ? [] : [expect.stringContaining("modelAliases.haiku")])
  })
)

it.scopedLive.each([true, false])("runs its hooks for itself alone, if trust reaches them: %s", (reaches) =>
  Effect.gen(function* () {
    const hook = (event: string, command: string) =>
      `  ${event}:\n    - hooks: [{ type: command, command: "${command}" }]`
    const hooks = ["hooks:", hook("PreToolUse", "echo Not here >&2; exit 2"), hook("Stop", "cat > stopped")].join("\n")
    const world = yield* run(
      { "repo/.claude/agents/a.md": agent(hooks) },
      [launch("a"), bash("touch child"), "done", bash("touch parent")],
      {
        trusts: (_workspace, _file, reach) => Effect.succeed(reach === undefined || reaches)
      }
    )
    expect(["child", "parent", "stopped"].map((name) => fs.existsSync(world.at(`repo/${name}`)))).toEqual([
      !reaches,
      true,
      reaches
    ])
    if (!reaches) return expect(world.warnings).toEqual([expect.stringContaining("not trusted")])
    expect(JSON.parse(fs.readFileSync(world.at("repo/stopped"), "utf8"))).toMatchObject({
      hook_event_name: "SubagentStop",
      agent_type: "a"
    })
  })
)

it.scopedLive.each([
  [launch("nobody"), 'There is no subagent_type "nobody". The types are: general-purpose, kit:denied, typo.'],
  [launch("Denied"), "The rule Task(kit:denied) denies this call."],
  [launch("typo"), 'allowed-tools: An agent has "tools"'],
  [{ ...launch("typo"), tool: "Task" }, 'Here it is called "subagent".']
] as const)("starts nothing for a wrong call %#", ([call, why]) =>
  Effect.gen(function* () {
    const files = { "kit/agents/denied.md": agent(""), "repo/.claude/agents/typo.md": agent("allowed-tools: Read") }
    const world = yield* run(files, [call], { rules: { deny: ["Task(kit:denied)"] } })
    expect(world.requests).toHaveLength(2)
    expect(textOfRequest(world.lastRequest())).toContain(why)
  })
)

it.scopedLive("an agent or a skill that is new at a resume arrives once, as a message", () =>
  Effect.gen(function* () {
    const world = yield* run({ "repo/.claude/agents/a.md": agent("") }, [])
    yield* world.session.close()
    put(world.root, { "repo/.claude/agents/new-agent.md": agent(""), "repo/.claude/skills/new-skill/SKILL.md": "Text" })
    const resumed = yield* world.sessions.resume(world.session.id)
    yield* Effect.forEach(["Two.", "Three."], (text) => resumed.prompt(text))
    expect(world.lastRequest().system).toBe(world.requests[0].system)
    expect(
      textOfRequest(world.lastRequest())
        .match(/new-\w+/g)
        ?.sort()
    ).toEqual(["new-agent", "new-skill"])
  })
)
