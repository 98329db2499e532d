import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Bash, CompactCommand, type Host, PlanMode, SkillFiles, SkillTool } from "../../../../src/index.js"
import * as AutoCompaction from "../../../../src/layers/plugins/compaction/AutoCompaction.js"
import { parseCommand } from "../../../../src/services/Command.js"
import { ScriptedModel } from "../../../../src/testing.js"
import { type AgentOptions, agentWorld, textOfRequest } from "../../../support/agent.js"

const worldOf = (files: AgentOptions["files"], options: Host.Options = {}, model?: ScriptedModel.ScriptedModel) =>
  agentWorld(
    [SkillFiles.plugin, SkillTool.plugin, Bash.plugin, PlanMode.plugin, AutoCompaction.plugin, CompactCommand.plugin],
    {
      place: "/var/tmp",
      model,
      files: { "my pack/.keep": "", ...files },
      settings: (root) => ({ pluginDirs: [`${root}/my pack`], ...options })
    }
  ).pipe(
    Effect.map((world) => ({
      ...world,
      /** The prompt that the line gave, or else why it gave none. */
      send: (line: string) =>
        Effect.map(world.session.command(line), ({ turn, text }) =>
          turn ? textOfRequest({ ...world.lastRequest(), messages: world.lastRequest().messages.slice(-1) }) : text
        )
    }))
  )

const allowing = (tools: string, body: string) => `---\nallowed-tools: ${tools}\nargument-hint: A B\n---\n${body}`

describe("arguments", () => {
  const hint = "---\nargument-hint: FROM TO\n---\n"
  it.scoped.each([
    ["$ARGUMENTS[0] into $ARGUMENTS[1], not $ARGUMENTS[5]", "a.ts lib", "a.ts into lib, not $ARGUMENTS[5]"],
    [`${hint}$0|$1|$2|$7|\\$1|$1.50`, `"a b.ts" it's --x='y z'`, "a b.ts|it's|--x=y z|$7|$1|$1.50"],
    [`${hint}awk -F, '{print $1}' $0 $1`, "$1 b", "awk -F, '{print $1}' $1 b"],
    ["echo $0 $1", "a b", "echo $0 $1\n\nArguments: a b"],
    [`${hint}Move $0`, "a and be quick", "Move a\n\nArguments: a and be quick"]
  ])("%s", ([file, args, prompt]) =>
    Effect.gen(function* () {
      const world = yield* worldOf({ "repo/.claude/commands/move.md": file })
      expect(yield* world.send(`/move ${args}`)).toBe(prompt)
    })
  )
})

describe("names", () => {
  it.scoped("a dotted name works, and a path stays a prompt", () =>
    Effect.gen(function* () {
      const world = yield* worldOf({ "repo/.claude/commands/Spec.plan.md": "Plan." })
      expect([yield* world.send("/Spec.plan"), yield* world.send("/spec-plan")]).toEqual(["Plan.", "Plan."])
      expect(parseCommand("/package.json is wrong", world.session.commands)).toBeUndefined()
    })
  )

  it.scoped("a plugin's skill answers to its folder's name, under the rules for its own", () =>
    Effect.gen(function* () {
      const files = {
        "my pack/skills/rules/SKILL.md": "---\nname: writing-rules\n---\nWRITE",
        "my pack/skills/ship/SKILL.md": "---\nname: deploy\n---\nSHIP"
      }
      const world = yield* worldOf(files, { rules: { deny: ["Skill(my-pack:deploy)"] } })
      expect(yield* world.call("skill", { name: "my-pack:rules" })).toContain("WRITE")
      expect(yield* world.send("/my-pack:rules")).toContain("WRITE")
      expect(yield* world.call("skill", { name: "my-pack:ship" })).toContain("denies this call")
    })
  )

  it.scoped("are found up to the repository's root, the nearest first", () =>
    Effect.gen(function* () {
      const files = Object.fromEntries(
        [
          ".claude/commands/out.md",
          "repo/.claude/commands/top.md",
          "repo/.claude/commands/both.md",
          "repo/a/.claude/commands/both.md"
        ].map((file) => [file, file])
      )
      const { session } = yield* agentWorld([SkillFiles.plugin], { files, workspace: "repo/a" })
      expect(session.commands.map(({ description }) => description)).toEqual([
        "repo/a/.claude/commands/both.md",
        "repo/.claude/commands/top.md"
      ])
    })
  )
})

it.scoped("a skill in use outlasts each compaction, and a command does not", () =>
  Effect.gen(function* () {
    const model = ScriptedModel.make([{ tool: "skill", input: { name: "a" } }, ...Array(8).fill("done")])
    const files = {
      "repo/.claude/skills/a/SKILL.md": "MARK_a",
      "repo/.claude/skills/b/SKILL.md": "MARK_b",
      "repo/.claude/commands/c.md": "MARK_c"
    }
    const world = yield* worldOf(files, {}, model)
    yield* world.session.prompt("Go.")
    yield* Effect.forEach(["/b", "/c", "/compact", "/compact"], world.send)
    yield* world.session.prompt("Go on.")
    expect(
      textOfRequest(world.lastRequest())
        .match(/MARK_\w/g)
        ?.sort()
    ).toEqual(["MARK_a", "MARK_b"])
  })
)

describe("inline shell", () => {
  it.scoped("runs a covered line with the arguments as data, however the line quotes them", () =>
    Effect.gen(function* () {
      const body = `!\`printf '<%s>' $ARGUMENTS\` !\`printf '<%s>' "x $0" 'y $1' "$(printf %s "$ARGUMENTS")"\` !\`touch no\``
      const world = yield* worldOf({ "home/.claude/commands/x.md": allowing("Bash(printf:*)", body) })
      const args = `"$(touch a)" ;touch\\ b'\`id\``
      const [line, note] = (yield* world.send(`/x ${args}`)).split("\n\n")
      expect(line).toBe(`<$(touch a)><;touch b'\`id\`> <x $(touch a)><y ;touch b'\`id\`><${args}> !\`touch no\``)
      expect(note).toContain("have not been run")
      expect(fs.readdirSync(world.at("repo"))).toEqual([".git"])
    })
  )

  const touching = { "home/.claude/skills/x/SKILL.md": allowing("Bash(touch:*)", "!`touch ran`") }

  it.scoped.each([
    ["nothing", {}, undefined, true],
    ["a deny rule", { rules: { deny: ["Bash(touch:*)"] } }, undefined, false],
    ["an ask rule", { rules: { ask: ["Bash(touch:*)"] } }, undefined, false],
    ["read-only", { sandbox: "read-only" }, undefined, false],
    ["plan mode", {}, "/plan", false]
  ] as const)("is held by %s", ([, options, first, runs]) =>
    Effect.gen(function* () {
      const world = yield* worldOf(touching, options)
      if (first) yield* world.send(first)
      expect((yield* world.send("/x")).includes("Nothing was sent")).toBe(!runs)
      expect(fs.existsSync(world.at("repo/ran"))).toBe(runs)
    })
  )

  it.scoped("may keep state in its plugin's data and in .claude, but not config, and the model may do neither", () =>
    Effect.gen(function* () {
      const targets = ["state.local.md", "settings.json", "settings.local.json", "tools/guard.sh", "hooks/new"]
      const world = yield* worldOf({
        "repo/.claude/settings.json": "old",
        "repo/.claude/tools/guard.sh": "old",
        "repo/.claude/hooks/.keep": "",
        "my pack/setup.sh": `echo "$1" > "$CLAUDE_PLUGIN_DATA/count"; for each in ${targets.join(" ")}; do echo new > .claude/$each; done; true`,
        "my pack/commands/go.md": allowing(
          '["Bash(sh ${CLAUDE_PLUGIN_ROOT}/setup.sh:*)"]',
          '```!\nsh "${CLAUDE_PLUGIN_ROOT}/setup.sh" $ARGUMENTS\n```'
        )
      })
      const textOf = (file: string) => fs.existsSync(world.at(file)) && fs.readFileSync(world.at(file), "utf8").trim()
      const data = "home/.claude/plugins/data/my-pack-inline/count"
      yield* world.send("/go 1")
      yield* world.call("bash", { command: `echo model > .claude/state.local.md; echo model > ${world.at(data)}` })
      expect(targets.map((name) => textOf(`repo/.claude/${name}`))).toEqual(["new", "old", false, "old", false])
      expect(textOf(data)).toBe("1")
      expect(world.warnings).toEqual([
        expect.stringMatching(/made repo.\.claude.settings\.local\.json, .* now .*set-aside/)
      ])
    })
  )

  it.scoped("never runs for the model", () =>
    Effect.gen(function* () {
      const world = yield* worldOf(touching)
      expect(yield* world.call("skill", { name: "x" })).toContain("have not been run")
      expect(fs.existsSync(world.at("repo/ran"))).toBe(false)
    })
  )

  it.scoped.each([true, false])("of a workspace needs trust that reaches prompts: %s", (reaches) =>
    Effect.gen(function* () {
      const world = yield* worldOf(
        { "repo/.claude/commands/x.md": allowing("Bash", "!`touch ran`") },
        { trusts: (_workspace, _file, reach) => Effect.succeed(reach === undefined || reaches) }
      )
      yield* world.send("/x")
      expect(fs.existsSync(world.at("repo/ran"))).toBe(reaches)
      expect(world.warnings).toEqual(reaches ? [] : [expect.stringContaining("not trusted")])
    })
  )
})
