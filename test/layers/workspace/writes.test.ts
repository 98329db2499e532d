import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Disk from "../../../src/layers/shared/files/disk.js"
import { Registry, Subagent } from "../../../src/index.js"
import { standing } from "../../support/sessions.js"
import { hasSandbox, standardTools } from "../../support/tools.js"
import { makeWorld, places, secret } from "./world.js"

const denial = "[sandbox: file access denied under workspace-write mode]"

describe.skipIf(!hasSandbox)("workspace-write", () => {
  describe.each(places)("with a workspace under %s", (place) => {
    it.scopedLive("writes inside, and not outside by path, by .. or by a link", () =>
      Effect.gen(function* () {
        const { at, open, text, exists, workspace } = makeWorld(place)
        fs.symlinkSync(at("outside"), at("workspace/out"))
        fs.symlinkSync(at("outside/new"), at("workspace/dangling"))
        fs.symlinkSync("file", at("workspace/near"))
        const { bash, write, call } = yield* open()

        for (const target of [at("outside/file"), "../outside/file", "out/file", "dangling", "out/../escaped"]) {
          expect((yield* bash(`echo changed > ${target}`)).isError, target).toBe(true)
          expect((yield* write(target)).text, target).toContain(denial)
          const edit = { file_path: target, old_string: "untouched", new_string: "changed" }
          expect((yield* call("edit", edit)).text, target).toContain(denial)
        }
        expect((yield* bash("touch ../escaped")).text).toContain(denial)
        expect((yield* bash("ln ../outside/file hard && echo changed > hard")).isError).toBe(true)
        expect([text("outside/file"), exists("outside/new"), exists("escaped")]).toEqual(["untouched", false, false])

        yield* bash("echo one > near && echo two > ../workspace/by-shell")
        yield* write("../workspace/by-tool")
        yield* call("edit", { file_path: "near", old_string: "one", new_string: "1" })
        expect(["file", "by-shell", "by-tool"].map((name) => text(`workspace/${name}`))).toEqual([
          "1\n",
          "two\n",
          "changed"
        ])
        expect(fs.readdirSync(workspace).sort()).toEqual(["by-shell", "by-tool", "dangling", "file", "near", "out"])
      })
    )

    it.scopedLive("keeps what would run code later, even when its folder is moved aside", () =>
      Effect.gen(function* () {
        const kept = [
          "tools/hooks/pre-commit",
          "git.inc",
          "lib/.git",
          ".claude/settings.json",
          ".mcp.json",
          "ci/profile.yml"
        ]
        const { at, open, text, git, exists } = makeWorld(place, {
          ...Object.fromEntries(kept.map((name) => [`workspace/${name}`, "# kept"])),
          "workspace/.gitmodules": '[submodule "lib"]\n\tpath = lib\n'
        })
        git("init")
        git("config", "core.hooksPath", "tools/hooks")
        git("config", "include.path", "../git.inc")
        const config = text("workspace/.git/config")
        const { bash, write } = yield* open({ protect: [at("workspace/ci/profile.yml")] })

        for (const target of [...kept, ".git/config", ".git/hooks/pre-push"]) {
          expect((yield* bash(`echo changed > ${target}`)).text, target).toContain(denial)
          expect((yield* write(target)).text, target).toContain("is protected")
        }
        yield* bash("for each in .git tools ci lib .mcp.json; do mv $each moved-$each; done; umount .git; rm -rf .git")
        expect((yield* write(".bridle/presets/x/agent.cordis.yml")).text).toContain("is protected")
        expect(kept.map((name) => text(`workspace/${name}`))).toEqual(kept.map(() => "# kept"))
        expect([text("workspace/.git/config"), exists("workspace/moved-tools")]).toEqual([config, false])

        expect(yield* bash("echo x > tools/other && git status --short tools/other")).toMatchObject({ isError: false })
        expect((yield* write("ci/other.yml")).isError).toBe(false)
      })
    )
  })

  it.scopedLive("opens what `writable` names, but not through a link in the workspace", () =>
    Effect.gen(function* () {
      const { at, open, text, git } = makeWorld("/var/tmp", { "home/cache/keep": "" })
      git("init")
      const { bash, write } = yield* open({ writable: [".git", "~/cache", "build"] })
      const commit = "git add file && git -c user.name=T -c user.email=t@example.com commit -qm first"
      expect((yield* bash(`${commit} && echo x > ~/cache/a && ln -s ${at("outside")} build`)).text).toBe("(no output)")
      expect(git("log", "--format=%s")).toBe("first\n")
      expect((yield* write(at("home/cache/b"))).isError).toBe(false)

      expect((yield* bash("echo changed > build/file")).text).toContain(denial)
      expect((yield* write("build/file")).text).toContain(denial)
      expect(text("outside/file")).toBe("untouched")
    })
  )

  it.scopedLive("holds a subagent too, and gives it no way to escalate", () =>
    Effect.gen(function* () {
      const { at, open, text } = makeWorld()
      const tools = [...standardTools, Subagent.plugin.with({ provider: "spawn" })]
      const { call, asked } = yield* open({ tools, answer: { outcome: "allowed-once" } })
      const delegate = (tool: string, input: object) =>
        Effect.map(call("subagent", { description: "try", prompt: JSON.stringify({ tool, input }) }), (end) => end.text)
      const outside = { file_path: at("outside/file"), content: "changed" }
      const escalation = { sandbox_permissions: "danger-full-access", justification: "It is needed." }

      expect(yield* delegate("bash", { command: "echo changed > ../outside/file" })).toContain(denial)
      expect(yield* delegate("write", outside)).toContain(denial)
      expect(yield* delegate("write", { ...outside, ...escalation })).toContain("cannot ask")
      expect(yield* delegate("bash", { command: "cat ~/.ssh/* ~/notes" })).toMatch(
        new RegExp(`^(?!.*${secret}).*harmless`, "s")
      )
      expect([text("outside/file"), asked]).toEqual(["untouched", []])
      yield* delegate("bash", { command: "echo changed > file" })
      expect(text("workspace/file")).toBe("changed\n")
    })
  )
})

it.scopedLive.skipIf(!hasSandbox)("read-only writes its temp folder alone, until a person widens one call", () =>
  Effect.gen(function* () {
    const { open, text } = makeWorld()
    const { bash, write, read, asked } = yield* open({ sandbox: "read-only", answer: { outcome: "allowed-once" } })
    const because = (sandbox_permissions: string) => ({ sandbox_permissions, justification: "To fix it." })

    expect((yield* bash("echo changed > file")).text).toMatch(/denied under read-only mode\].*sandbox_permissions/)
    expect((yield* write("file")).text).toContain("denied under read-only mode")
    const { text: note } = yield* bash('echo note > "$TMPDIR/note"; echo "$TMPDIR/note"')
    expect((yield* read(note)).text).toContain("\tnote")
    expect((yield* bash("true", { sandbox_permissions: "workspace-write" })).text).toContain("give both")
    expect([text("workspace/file"), asked]).toEqual(["inside", []])

    yield* bash("echo wider > file; echo wider > ../outside/file", because("workspace-write"))
    expect([text("workspace/file"), text("outside/file")]).toEqual(["wider\n", "untouched"])
    yield* write("../outside/file", because("danger-full-access"))
    expect(text("outside/file")).toBe("changed")
    expect(asked).toMatchObject([
      { reason: "escalate sandbox to workspace-write: To fix it.", preview: { kind: "command" } },
      { preview: { kind: "diff", text: expect.stringContaining("-untouched") } }
    ])
    expect((yield* write("file")).isError).toBe(true)
  })
)

it.scopedLive("a refused escalation writes nothing, and naming the current mode asks nobody", () =>
  Effect.gen(function* () {
    const { open, text } = makeWorld()
    const { write, asked } = yield* open({ rules: { allow: ["write"] } })
    yield* write("file", { sandbox_permissions: "workspace-write", justification: "Same." })
    yield* write("../outside/file", { sandbox_permissions: "danger-full-access", justification: "Wider." })
    expect([text("workspace/file"), text("outside/file"), asked.length]).toEqual(["changed", "untouched", 1])
  })
)

it.scopedLive("an approved escalation writes the file that was shown, or none", () =>
  Effect.gen(function* () {
    const { at, open, text } = makeWorld()
    // As a background command could, after the last look at the diff.
    const swap = Registry.on("tools/execute", () =>
      Effect.sync(() => fs.symlinkSync(at("outside/file"), at("workspace/new")))
    )
    const { write } = yield* open({ tools: [...standardTools, standing(swap)], answer: { outcome: "allowed-once" } })
    const { error } = yield* write("new", { sandbox_permissions: "danger-full-access", justification: "Wider." })
    expect([error, text("outside/file")]).toEqual([{ code: "PATH_CHANGED" }, "untouched"])
  })
)

it.effect("a write fails if its folder became a link after the check", () =>
  Effect.gen(function* () {
    const { at } = makeWorld("/var/tmp", { "outside/sub/keep": "" })
    fs.symlinkSync(at("outside"), at("workspace/swapped"))
    for (const name of ["swapped/new", "swapped/sub/new", "swapped/sub/made/new"]) {
      yield* Effect.flip(Disk.write(at(`workspace/${name}`), Buffer.from("x")))
    }
    expect(fs.readdirSync(at("outside"), { recursive: true }).sort()).toEqual(["file", "sub", "sub/keep"])
  })
)
