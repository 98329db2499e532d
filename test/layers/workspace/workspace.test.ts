import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { Host, ShellLive, Workspace, WorkspaceLive } from "../../../src/index.js"
import * as PersistentBash from "../../../src/layers/plugins/bash/PersistentBash.js"
import * as Editor from "../../../src/layers/plugins/files/Editor.js"
import { FakeShell, FakeWorkspace } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"
import { openTools, standardTools } from "../../support/tools.js"

const files = { "src/a.txt": "one\n", "secret/key": "k" }

describe.each(["live", "fake"])("the %s Workspace", (kind) => {
  const using = (test) =>
    Effect.gen(function* () {
      const root = tempFolder(kind === "live" ? files : {})
      const layer =
        kind === "live" ? Layer.provide(WorkspaceLive.layer, ShellLive.layer) : FakeWorkspace.make({ files }).layer
      const workspace = yield* Effect.provide(Workspace, Layer.provide(layer, Host.settings({ workspace: root })))
      const limits = {
        network: "on",
        workspace: root,
        tempDir: tempFolder(),
        readable: [],
        protect: [],
        hide: [`${root}/secret`]
      }
      const at = (path: string, mode = "workspace-write") => workspace.locate(path, { ...limits, mode })
      const text = (path) => Stream.mkString(Stream.decodeText(workspace.read(path)))
      const fault = (effect) => Effect.map(Effect.flip(effect), ({ code }) => code)
      yield* Effect.gen(() => test({ workspace, at, text, fault }))
    })

  it.live("reads, writes, lists and removes", () =>
    using(function* ({ workspace, at, text, fault }) {
      const [made, src] = [yield* at("src/deep/b.txt"), yield* at("src")]
      expect(yield* workspace.stat(made)).toBeUndefined()
      yield* workspace.write(made, Buffer.from("two"))
      expect([yield* text(made), yield* workspace.stat(made)]).toMatchObject(["two", { kind: "file", size: 3 }])
      expect(yield* workspace.list(src)).toEqual([
        { name: "a.txt", kind: "file" },
        { name: "deep", kind: "folder" }
      ])
      expect(yield* fault(workspace.list(made))).toBe("NOT_A_FOLDER")
      expect(yield* fault(workspace.write(src, Buffer.from("")))).toBe("NOT_A_FILE")
      expect(yield* fault(text(src))).toBe("NOT_A_FILE")
      yield* workspace.remove(made)
      expect(yield* fault(text(made))).toBe("NOT_FOUND")
    })
  )

  it.live("writes only over the version that the caller saw", () =>
    using(function* ({ workspace, at, text, fault }) {
      const file = yield* at("src/a.txt")
      const { version } = yield* workspace.stat(file)
      yield* workspace.write(file, Buffer.from("two\n"), { ifVersion: version })
      for (const ifVersion of [version, null]) {
        expect(yield* fault(workspace.write(file, Buffer.from("3"), { ifVersion }))).toBe("FILE_CHANGED")
      }
      expect([yield* text(file), (yield* workspace.list(yield* at("src"))).length]).toEqual(["two\n", 1])
    })
  )

  it.live("keeps to the sandbox, whoever calls it", () =>
    using(function* ({ workspace, at, text, fault }) {
      const [hidden, readOnly] = [yield* at("secret/key"), yield* at("src/a.txt", "read-only")]
      const tries = [
        text(hidden),
        workspace.stat(hidden),
        workspace.list(yield* at("secret")),
        workspace.write(readOnly, Buffer.from("")),
        workspace.remove(readOnly)
      ]
      expect(new Set(yield* Effect.forEach(tries, (each) => fault(each)))).toEqual(new Set(["SANDBOX_DENIED"]))
      expect(yield* text(readOnly)).toBe("one\n")
    })
  )
})

it.scopedLive("every tool works in a replaced Workspace, and none touches the disk or the Shell", () =>
  Effect.gen(function* () {
    const root = tempFolder({ "host-only": "x" })
    const reply = ({ argv, command }) => {
      if (argv[0] !== "rg") return command === "long" ? "line\n".repeat(50_000) : `ran ${argv[0]}`
      return argv.includes("--files") ? `${root}/src/a.txt\0` : `${root}/src/a.txt\x001:two\n`
    }
    const [fake, shell] = [FakeWorkspace.make({ files, reply }), FakeShell.make()]
    const overrides = Layer.merge(fake.layer, shell.layer)
    const { call, bash } = yield* openTools(root, { tools: [...standardTools, Editor.plugin], overrides })
    const text = (tool: string, input: object) => Effect.map(call(tool, input), (result) => result.text)

    expect(yield* text("read", { file_path: "src/a.txt" })).toBe("     1\tone")
    expect(yield* text("read", { file_path: "host-only" })).toContain("does not exist")
    expect(yield* text("read", { file_path: "src/a.md" })).toContain("nearest names: src/a.txt")
    yield* call("edit", { file_path: "src/a.txt", old_string: "one", new_string: "two" })
    yield* call("write", { file_path: "b", content: "b" })
    yield* call("str_replace_editor", { command: "create", path: "c", file_text: "c" })
    expect(["src/a.txt", "b", "c"].map(fake.text)).toEqual(["two\n", "b", "c"])
    expect(yield* text("str_replace_editor", { command: "view", path: "src" })).toBe("ran find")
    expect(yield* text("glob", { pattern: "*", path: "src" })).toBe("src/a.txt")
    expect(yield* text("grep", { pattern: "two", path: "src" })).toBe("src/a.txt:1:two")
    expect((yield* bash("ls", { workdir: "src" })).text).toBe("ran bash")
    yield* bash("serve", { run_in_background: true })
    const [saved] = /\S+output-\S+\.txt/.exec((yield* bash("long")).text)
    expect(yield* text("read", { file_path: saved, offset: 50_000 })).toBe(" 50000\tline")
    yield* (yield* openTools(root, { tools: [PersistentBash.plugin], overrides })).bash("ls")

    expect(fake.spawned.map(({ command }) => command)).toEqual(expect.arrayContaining(["ls", "serve", "-s"]))
    expect([shell.spawned, fs.readdirSync(root)]).toEqual([[], ["host-only"]])
  })
)
