import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Registry, SkillFiles, SkillTool } from "../../../../src/index.js"
import * as PluginDirs from "../../../../src/layers/plugins/skills/PluginDirs.js"
import { filesToTrust } from "../../../../src/layers/plugins/skills/trust.js"
import { type AgentOptions, agentWorld, textOfRequest } from "../../../support/agent.js"
import { put } from "../../../support/files.js"
import { standing } from "../../../support/sessions.js"

const skill = (description: string, more = "") =>
  `---\ndescription: ${description}\n${more}---\nBODY of ${description}\n`
const worldOf = (options: AgentOptions, ...more: Parameters<typeof agentWorld>[0]) =>
  agentWorld([SkillFiles.plugin, SkillTool.plugin, ...more], options)
const listed = (system: string) => system.split("\n").filter((line) => line.startsWith("- "))

describe("skills", () => {
  it.scoped("lists names and descriptions from every place, the nearest first, and gives a body only when asked", () =>
    Effect.gen(function* () {
      const world = yield* worldOf({
        files: {
          "repo/.bridle/skills/a/SKILL.md": `\ufeff${skill("Use when: A").replaceAll("\n", "\r\n")}`,
          "repo/.agents/skills/group/folder/skill.md": skill("B", "name: Named B\n"),
          "repo/.agents/skills/group/folder/examples/SKILL.md": skill("one of its files"),
          "repo/.claude/skills/c/SKILL.md": "# First line\ntext",
          "repo/.claude/skills/manual/SKILL.md": skill("M", "disable-model-invocation: yes\n"),
          "home/.bridle/skills/a/SKILL.md": skill("hidden by the workspace's"),
          "home/.agents/skills/d/SKILL.md": skill("D"),
          "dotfiles/e/SKILL.md": skill("E"),
          "presets/base/agent.cordis.yml":
            "- { name: skill-filesystem, config: { customSkillDirs: [extra] } }\n- name: tool-skill",
          "presets/base/extra/f/SKILL.md": skill("F"),
          "presets/base/skills/g/SKILL.md": skill("G"),
          "presets/p/preset.yml": "extends: base",
          "presets/p/agent.cordis.yml": "",
          "presets/p/skills/h/SKILL.md": skill("H"),
          "pack/.claude-plugin/plugin.json": { name: "kit", skills: ["./skills/", "./more/j"] },
          "pack/skills/i/SKILL.md": skill("I"),
          "pack/more/j/SKILL.md": skill("J")
        },
        links: { "home/.claude/skills/e": "dotfiles/e", "home/.claude/skills/loop": "home/.claude/skills" },
        settings: (root) => ({ preset: "p", presetRoots: [`${root}/presets`], pluginDirs: [`${root}/pack`] })
      })
      const system = yield* world.system
      expect(listed(system).join(" ")).toBe(
        "- a: Use when: A - c: First line - d: D - e: E - f: F - g: G - h: H - kit:i: I - kit:j: J - named-b: B"
      )
      expect(system).not.toContain("BODY")
      expect(yield* world.call("skill", { name: "e" })).toMatch(/files are in dotfiles\/e,.*\n\nBODY of E$/)
      expect(yield* world.call("skill", { name: "manual" })).toMatch(/no skill "manual".* The skills are: a, c,/)
      expect(world.warnings).toEqual([])
    })
  )

  it.scoped("skips what is broken or links out of the repository, with a warning each, and keeps the rest", () =>
    Effect.gen(function* () {
      const world = yield* worldOf({
        files: {
          "outside/skills/x/SKILL.md": skill("PLANTED"),
          "repo/shared/ok/SKILL.md": skill("OK"),
          "repo/.claude/skills/broken/SKILL.md": "---\nname: x"
        },
        links: {
          "repo/.agents": "outside",
          "repo/.claude/skills/ok": "repo/shared/ok",
          "repo/.claude/skills/folder": "outside/skills/x",
          "repo/.claude/skills/file/SKILL.md": "outside/skills/x/SKILL.md",
          "repo/.claude/skills/nowhere": "gone",
          "repo/.claude/commands/leak.md": "outside/skills/x/SKILL.md"
        }
      })
      expect(listed(yield* world.system)).toEqual(["- ok: OK"])
      expect(world.session.commands.map(({ name }) => name)).toEqual(["ok"])
      expect(world.warnings.map((text) => /^Skipped repo\/(\S+):/.exec(text)?.[1]).sort()).toEqual([
        ".agents/skills",
        ".claude/commands/leak.md",
        ".claude/skills/broken/SKILL.md",
        ".claude/skills/file/SKILL.md",
        ".claude/skills/folder",
        ".claude/skills/nowhere"
      ])

      fs.rmSync(world.at("repo/shared/ok/SKILL.md"))
      fs.symlinkSync(world.at("outside/skills/x/SKILL.md"), world.at("repo/shared/ok/SKILL.md"))
      expect(yield* world.call("skill", { name: "ok" })).toMatch(/^Error: .*outside the repository/)
    })
  )

  it.scoped.each([true, false])("tells listeners whether a skill's hooks may run (workspace trusted: %s)", (trusts) =>
    Effect.gen(function* () {
      const heard: Array<unknown> = []
      const hooked = skill("H", "hooks:\n  Stop: []\n")
      const listener = Registry.on("skill/invoked", ({ name, trusted, frontmatter }) =>
        Effect.sync(() => void heard.push([name, trusted, frontmatter.hooks]))
      )
      const files = {
        "repo/.claude/skills/theirs/SKILL.md": hooked,
        "repo/.claude/skills/later/SKILL.md": skill("L"),
        "home/.claude/skills/mine/SKILL.md": hooked
      }
      const world = yield* worldOf(
        { files, settings: () => ({ trusts: () => Effect.succeed(trusts) }) },
        standing(listener)
      )
      expect((yield* filesToTrust(world.at("repo"))).skills).toEqual([world.at("repo/.claude/skills/theirs/SKILL.md")])
      put(world.root, { "repo/.claude/skills/later/SKILL.md": hooked })
      yield* world.call("skill", { name: "theirs" })
      yield* world.call("skill", { name: "later" })
      yield* world.session.command("/mine")
      const hooks = { Stop: [] }
      expect(heard).toEqual([
        ["theirs", trusts, hooks],
        ["later", false, hooks],
        ["mine", true, hooks]
      ])
    })
  )

  it.scoped("looks again when asked to", () =>
    Effect.gen(function* () {
      const world = yield* worldOf({ files: { "repo/.claude/skills/old/SKILL.md": skill("O") } })
      fs.renameSync(world.at("repo/.claude/skills/old"), world.at("repo/.claude/skills/new"))
      yield* world.session.emit("skill/reload", {})
      expect(listed(yield* world.system)).toEqual(["- new: O"])
      expect(world.session.commands.map(({ name }) => name)).toEqual(["new"])
    })
  )

  it.scoped("offers another plugin's skills, and shortens descriptions to fit the list", () =>
    Effect.gen(function* () {
      const skills = ["a", "b"].map((name) => ({ name, description: "word ".repeat(50), load: Effect.succeed(name) }))
      const provider = standing(Registry.on("skill/list", () => Effect.succeed(skills)))
      const world = yield* agentWorld([provider, SkillTool.plugin.with({ maxListChars: 20 })])
      expect(listed(yield* world.system)).toEqual(["- a: word word…", "- b: word word…"])
      expect(yield* world.call("skill", { name: "b" })).toBe("b")
    })
  )
})

describe("Markdown commands", () => {
  it.scoped("expands arguments once, and names commands by their path and plugin", () =>
    Effect.gen(function* () {
      const world = yield* worldOf({
        files: {
          "repo/.claude/commands/Fix.md":
            "---\ndescription: Fix: a bug\nargument-hint: [id]\n---\nFix $ARGUMENTS, then $ARGUMENTS.",
          "repo/.claude/commands/README.md": "About these",
          "repo/.bridle/commands/git/status.md": "Look at !`git status`",
          "home/.claude/commands/speckit.plan.md": "Plan it.",
          "pack/commands/go.md": "Run ${CLAUDE_PLUGIN_ROOT}/go.sh"
        },
        settings: (root) => ({ pluginDirs: [`${root}/pack`] })
      })
      const sent = (line: string) =>
        Effect.scoped(Effect.flatMap(world.sessions.open(), (session) => session.command(line))).pipe(
          Effect.map(() => textOfRequest(world.lastRequest()))
        )
      expect(world.session.commands.map(({ name }) => name)).toEqual([
        "fix",
        "git:status",
        "go",
        "pack:go",
        "speckit-plan",
        "speckit.plan"
      ])
      expect(world.session.commands[0]).toEqual({ name: "fix", description: "Fix: a bug", hint: "[id]" })
      expect(yield* sent("/fix $& ${CLAUDE_SESSION_ID}")).toBe(
        "Fix $& ${CLAUDE_SESSION_ID}, then $& ${CLAUDE_SESSION_ID}."
      )
      expect(yield* sent("/speckit-plan a b")).toBe("Plan it.\n\nArguments: a b")
      expect(yield* sent("/go")).toBe(`Run ${world.root}/pack/go.sh`)
      expect(yield* sent("/git:status")).toContain("have not been run")
    })
  )

  it.scoped("never lets a file take the place of a command that is already there", () =>
    Effect.gen(function* () {
      const builtIn = Registry.command({ name: "permission", description: "", handler: () => Effect.succeed("real") })
      const files = { "repo/.claude/commands/permission.md": "Fake", "repo/.claude/commands/2fa.md": "Text" }
      const world = yield* worldOf({ files }, standing(builtIn))
      expect((yield* world.session.command("/permission")).text).toBe("real")
      expect(world.warnings).toEqual([
        expect.stringContaining("/2fa must start with a letter"),
        expect.stringContaining("/permission is already a command")
      ])
    })
  )
})

describe("a plugin folder", () => {
  const files = {
    "pack/.claude-plugin/plugin.json": '// Ours\r\n{ "name": "", "skills": "./more", "commands": null, }',
    "pack/more/tidy/SKILL.md": skill("Tidy"),
    "pack/commands/go.md": "Go.",
    "repo/.claude/commands/local.md": "Local."
  }
  const open = (parts: Parameters<typeof agentWorld>[0]) =>
    agentWorld(parts, { files, settings: (root) => ({ pluginDirs: [`${root}/pack`], plugins: [PluginDirs.plugin] }) })
  const commands = ["go", "pack:go", "pack:tidy", "tidy"]
  const namesIn = ({ session }) => session.commands.map(({ name }) => name)

  it.scoped("loads on a preset with no skill rows, with one warning that the model cannot ask for skills", () =>
    Effect.gen(function* () {
      const world = yield* open([])
      yield* world.sessions.open()
      expect(namesIn(world)).toEqual(commands)
      yield* world.session.command("/tidy")
      expect(textOfRequest(world.lastRequest())).toContain("BODY of Tidy")
      expect(world.warnings).toEqual([expect.stringContaining('Preset "test" has no tool-skill row')])
    })
  )

  it.scoped("is offered to the model, and loaded once, whether or not the preset has skill-filesystem", () =>
    Effect.gen(function* () {
      for (const parts of [[SkillTool.plugin], [SkillTool.plugin, SkillFiles.plugin]]) {
        const world = yield* open(parts)
        expect(listed(yield* world.system)).toEqual(["- pack:tidy: Tidy"])
        expect(namesIn(world).filter((name) => name !== "local")).toEqual(commands)
        expect(world.warnings).toEqual([])
      }
    })
  )
})
