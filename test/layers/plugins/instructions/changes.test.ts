import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as CompactCommand from "../../../../src/layers/plugins/compaction/CompactCommand.js"
import * as AutoCompaction from "../../../../src/layers/plugins/compaction/AutoCompaction.js"
import * as Files from "../../../../src/layers/plugins/files/Files.js"
import { Instructions, type ModelRequest, Registry } from "../../../../src/index.js"
import { ScriptedModel } from "../../../../src/testing.js"
import { type AgentOptions, agentWorld, textOfRequest } from "../../../support/agent.js"
import { put } from "../../../support/files.js"
import { standing } from "../../../support/sessions.js"

const marks = (text: string) => text.match(/MARK_\w+/g) ?? []
const read = (file: string) => ({ tool: "read", input: { file_path: file } })

const expectGrowing = (requests: ReadonlyArray<ModelRequest>) =>
  requests.slice(1).forEach(({ system, messages }, index) => {
    expect(system).toBe(requests[index].system)
    expect(messages.slice(0, requests[index].messages.length)).toEqual(requests[index].messages)
  })

describe("what a session starts with", () => {
  it.scoped("imports, local files and rules, each once", () =>
    Effect.gen(function* () {
      const world = yield* agentWorld([Instructions.plugin], {
        place: "/var/tmp",
        files: {
          "home/.claude/CLAUDE.md": "MARK_user @~/notes/style.md",
          "home/notes/style.md": "MARK_style",
          "home/.claude/rules/own.md": "MARK_ownRule",
          "repo/CLAUDE.md":
            "MARK_root See @docs/a.md, @my\\ b.md#top and @gone.md. Ask @someone about @types/node.\n" +
            "`@no.md` x@no.md <!-- @no.md -->\n```\n@no.md\n```\n",
          "repo/docs/a.md": "MARK_a @../CLAUDE.md @c.txt",
          "repo/docs/c.txt": "MARK_c",
          "repo/my b.md": "MARK_b",
          "repo/no.md": "MARK_no",
          "repo/.claude/CLAUDE.md": "MARK_dot",
          "repo/.claude/rules/deep/all.md": "---\ndescription: Always: yes\n---\nMARK_rule",
          "repo/.claude/rules/some.md": "---\npaths: src/**\n---\nMARK_waits",
          "repo/CLAUDE.local.md": "MARK_local"
        }
      })
      expect(
        marks(yield* world.system)
          .join(" ")
          .replaceAll("MARK_", "")
      ).toBe("user style ownRule root a c b dot rule local")
      expect(world.warnings).toEqual(["Skipped @gone.md in repo/CLAUDE.md: there is no such file."])
    })
  )

  it.scoped.each([
    ["../other/notes.md", false, "not trusted"],
    ["../other/notes.md", true, undefined],
    ["link.md", false, "not trusted"],
    ["~/.ssh/key", true, "hidden"],
    [".env", true, "hidden"],
    [".git/config", true, "hidden"],
    ["servers.json", true, "hidden"]
  ] as const)("an import of %s, with trust %s", ([target, trusted, why]) =>
    Effect.gen(function* () {
      const secrets = ["other/notes.md", "home/.ssh/key", "repo/.env", "repo/.git/config", "repo/servers.json"]
      let root = ""
      const hides = standing(Effect.suspend(() => Registry.sandboxPaths({ hide: [`${root}/repo/servers.json`] })))
      const world = yield* agentWorld([Instructions.plugin, hides], {
        place: "/var/tmp",
        files: { "repo/AGENTS.md": `@${target}`, ...Object.fromEntries(secrets.map((file) => [file, "MARK_x"])) },
        links: { "repo/link.md": "other/notes.md" },
        settings: (made) => ((root = made), { hide: [".env"], trusts: () => Effect.succeed(trusted) })
      })
      expect(marks(yield* world.system)).toEqual(why ? [] : ["MARK_x"])
      expect(world.warnings).toEqual(why ? [expect.stringContaining(why)] : [])
    })
  )
})

describe("in mid-session", () => {
  const files: AgentOptions["files"] = {
    "repo/AGENTS.md": "MARK_root",
    "repo/pkg/AGENTS.md": "MARK_pkg",
    "repo/pkg/src/a.js": "",
    "repo/pkg/src/b.test.ts": "",
    "repo/pkg/src/c.ts": "",
    "repo/other/AGENTS.md": "MARK_other",
    "repo/node_modules/dep/AGENTS.md": "MARK_dep",
    "repo/node_modules/dep/index.js": "",
    "repo/.claude/rules/ts.md": '---\npaths:\n- *.{ts,tsx}\n- "!*.test.ts"\n---\nMARK_ts'
  }

  it.scoped("a folder's file and a rule arrive once, when the model first works there, also across a resume", () =>
    Effect.gen(function* () {
      const steps = ["node_modules/dep/index.js", "pkg/src/a.js", "pkg/src/b.test.ts", "pkg/src/c.ts"].map(read)
      const model = ScriptedModel.make([...steps, "done", read("pkg/src/c.ts"), "done"])
      const world = yield* agentWorld([Instructions.plugin, Files.plugin], { files, model })
      yield* world.session.prompt("Go.")
      yield* world.session.close()
      yield* (yield* world.sessions.resume(world.session.id)).prompt("Again.")
      const [pkg, both] = [["MARK_pkg"], ["MARK_pkg", "MARK_ts"]]
      expect(model.requests.map((each) => marks(textOfRequest(each)))).toEqual([[], [], pkg, pkg, both, both, both])
      expectGrowing(model.requests)
    })
  )

  it.scoped.each([
    ["with", { "repo/AGENTS.md": "MARK_first" }],
    ["without", {}]
  ] as const)("a session that began %s a file keeps its system prompt as files come, change and go", ([, files]) =>
    Effect.gen(function* () {
      const model = ScriptedModel.make(() => "done")
      const world = yield* agentWorld([Instructions.plugin], { files, model })
      yield* world.session.prompt("One.")
      put(world.root, { "repo/AGENTS.md": "MARK_second" })
      yield* world.session.prompt("Two.")
      yield* world.session.close()
      put(world.root, { "repo/AGENTS.md": "MARK_third" })
      const resumed = yield* world.sessions.resume(world.session.id)
      yield* resumed.prompt("Three.")
      fs.rmSync(world.at("repo/AGENTS.md"))
      yield* resumed.prompt("Four.")
      yield* (yield* world.sessions.fork(resumed.id)).prompt("Five.")
      expectGrowing(model.requests)
      const text = textOfRequest(world.lastRequest())
      expect(text.match(/MARK_\w+|no longer hold|One|Two|Three|Four|Five/g)).toEqual([
        "One",
        "MARK_second",
        "Two",
        "MARK_third",
        "Three",
        "no longer hold",
        "Four",
        "Five"
      ])
    })
  )

  it.scoped("what arrived outlasts compaction", () =>
    Effect.gen(function* () {
      const model = ScriptedModel.make([read("pkg/src/a.js"), "done", "A summary.", "done"])
      const parts = [Instructions.plugin, Files.plugin, AutoCompaction.plugin, CompactCommand.plugin]
      const world = yield* agentWorld(parts, { files, model })
      yield* world.session.prompt("Go.")
      expect((yield* world.session.command("/compact")).kind).toBe("success")
      yield* world.session.prompt("Again.")
      expect(textOfRequest(world.lastRequest()).match(/MARK_\w+|A summary/g)).toEqual(["A summary", "MARK_pkg"])
    })
  )
})
