import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { SkillFiles, SkillTool } from "../../../src/index.js"
import { skills } from "../../../src/hooks.js"
import { afterTurn, touch } from "./world.js"

describe("a skill's hooks", () => {
  const skill = `---
name: careful
description: Takes care.
hooks:
  PreToolUse:
    - matcher: Bash
      hooks:
        - { type: command, command: always }
        - { type: command, command: just-once, once: true }
---
Take care.`
  const invoke = { tool: "skill", input: { name: "careful" } }
  const turn = (folder, more = {}) =>
    afterTurn([], {
      replies: {},
      parts: [SkillFiles.plugin, SkillTool.plugin],
      script: [touch, [invoke, invoke], touch, touch],
      ...more,
      files: { [`${folder}/.claude/skills/careful/SKILL.md`]: skill, ...more.files }
    })

  it.scopedLive("run from its invocation on, loaded once, with once honoured", () =>
    Effect.gen(function* () {
      const world = yield* turn("home")
      expect(world.ran()).toEqual(["always", "just-once", "always"])
      expect(world.requests[0].action.env.CLAUDE_PLUGIN_ROOT).toBe(world.at("home/.claude/skills/careful"))
    })
  )

  const resumed = Effect.fnUntraced(function* (folder, meanwhile = (_world) => {}, settings = {}) {
    const world = yield* turn(folder, {
      script: [invoke, touch, "done", touch],
      parts: [SkillFiles.plugin, SkillTool.plugin, skills],
      settings
    })
    yield* world.session.close()
    meanwhile(world)
    const before = world.requests.length
    const session = yield* world.sessions.resume(world.session.id)
    yield* session.prompt("again")
    return { since: world.requests.slice(before).map(({ label }) => label), warnings: world.warnings }
  })

  it.scopedLive("come back with a resumed session, but for one that was to run once", () =>
    Effect.gen(function* () {
      expect(yield* resumed("home")).toEqual({ since: ["always"], warnings: [] })
    })
  )

  it.scopedLive("are said to be off if the skill has gone or lost its trust meanwhile", () =>
    Effect.gen(function* () {
      const gone = yield* resumed("home", ({ at }) => fs.rmSync(at("home/.claude/skills"), { recursive: true }))
      expect(gone).toEqual({ since: [], warnings: [expect.stringContaining("careful/SKILL.md are off")] })

      let trusted = true
      const distrusted = yield* resumed("repo", () => (trusted = false), { trusts: () => Effect.sync(() => trusted) })
      expect(distrusted).toEqual({ since: [], warnings: [expect.stringContaining("Skipped the hooks in repo/")] })
    })
  )

  it.scopedLive("need trust in a workspace", () =>
    Effect.gen(function* () {
      const untrusted = yield* turn("repo")
      expect(untrusted.ran()).toEqual([])
      expect(untrusted.warnings.join()).toContain("Skipped the hooks in repo/.claude/skills/careful/SKILL.md")
      expect((yield* turn("repo", { settings: { trusts: () => Effect.succeed(true) } })).ran()).toHaveLength(3)
    })
  )
})
