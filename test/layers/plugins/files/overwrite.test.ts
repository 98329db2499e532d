import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Files, Host, Sessions, SessionEvent } from "../../../../src/index.js"
import { ScriptedModel } from "../../../../src/testing.js"
import { put, tempFolder } from "../../../support/files.js"
import { openTools } from "../../../support/tools.js"

const open = (files: Record<string, unknown>, config = {}, options = {}) =>
  Effect.gen(function* () {
    const workspace = tempFolder(files)
    const tools = yield* openTools(workspace, { tools: [Files.plugin.with(config)], ...options })
    return {
      ...tools,
      save: (more: Record<string, unknown>) => put(workspace, more),
      text: (name: string) => fs.readFileSync(path.join(workspace, name), "utf8"),
      read: (file_path: string, more = {}) => tools.call("read", { file_path, ...more }),
      write: (file_path: string, content = "mine\n") =>
        Effect.map(tools.call("write", { file_path, content }), ({ error }) => error?.code ?? "written")
    }
  })

it.scopedLive("write refuses a file that changed since the model read it, until it has seen all of it again", () =>
  Effect.gen(function* () {
    const { call, read, write, save, text } = yield* open({ f: "1\n2\n3\n" })
    yield* read("f")
    save({ f: "1\n2\nsaved\n" })
    expect(yield* write("./f")).toBe("FILE_CHANGED")
    yield* call("edit", { file_path: "f", old_string: "1", new_string: "one" })
    expect(yield* write("f")).toBe("FILE_CHANGED")
    yield* read("f", { limit: 2 })
    expect(yield* write("f")).toBe("FILE_CHANGED")
    expect(text("f")).toBe("one\n2\nsaved\n")

    yield* read("f", { offset: 3 })
    expect(yield* write("f")).toBe("written")
    yield* call("edit", { file_path: "f", old_string: "mine", new_string: "ours" })
    save({ f: "ours\n" })
    expect(yield* write("f")).toBe("written")
    save({ f: "saved again\n" })
    expect(yield* write("f")).toBe("FILE_CHANGED")
  })
)

it.scopedLive("a row chooses whether a file must have been read, or turns the guard off", () =>
  Effect.gen(function* () {
    const files = { f: "theirs\r\n", empty: "", latin1: Buffer.from("café", "latin1") }
    expect(yield* (yield* open(files)).write("f")).toBe("written")

    const strict = yield* open(files, { writeGuard: "unread" })
    yield* strict.session.callTool("read", { file_path: "f" }, { caller: "plugin" })
    const codes = yield* Effect.forEach(["f", "empty", "new", "new", "latin1"], (name) => strict.write(name))
    expect(codes).toEqual(["NOT_READ", "written", "written", "written", "NOT_UTF8"])

    const off = yield* open(files, { writeGuard: "off" })
    yield* off.read("f")
    off.save({ f: "saved\r\n" })
    expect([yield* off.write("f"), yield* off.write("latin1"), off.text("f")]).toEqual(["written", "written", "mine\n"])
  })
)

it.scopedLive("a plugin's write is exact and unguarded, and is a change to the model", () =>
  Effect.gen(function* () {
    const { session, read, write, text } = yield* open({ f: "\ufeffa\r\n", g: "b" }, { writeGuard: "unread" })
    yield* read("f")
    for (const file_path of ["f", "g"]) yield* session.callTool("write", { file_path, content: "x\n" }, { caller: "p" })
    expect([text("f"), text("g"), yield* write("f")]).toEqual(["x\n", "x\n", "FILE_CHANGED"])
  })
)

it.scopedLive("write keeps a file's BOM and line ends", () =>
  Effect.gen(function* () {
    const { write, text } = yield* open({ win: "\ufeffa\r\nb\r\n", unix: "a\n", mixed: "a\r\nb\nc\r\n", line: "a" })
    yield* write("win", "x\ny\r\nz")
    yield* write("unix", "x\r\n")
    yield* write("mixed", "a\nnew\nb\nc\n")
    yield* write("line", "x\r\n")
    expect(["win", "unix", "mixed", "line"].map(text)).toEqual([
      "\ufeffx\r\ny\r\nz",
      "x\n",
      "a\r\nnew\r\nb\nc\r\n",
      "x\r\n"
    ])
  })
)

it.scopedLive("what the model read outlasts a restart and a move, and a read in the same reply does not count", () =>
  Effect.gen(function* () {
    const root = tempFolder({ "old/a": "a", "old/b": "b", "old/c": "c" })
    const home = tempFolder()
    const read = (file_path: string) => ({ tool: "read", input: { file_path } })
    const write = (file_path: string) => ({ tool: "write", input: { file_path, content: "mine" } })
    const turn = (opening, calls) =>
      Effect.flatMap(opening, (session) => Effect.as(session.prompt("Go."), session.log)).pipe(
        Effect.scoped,
        Effect.provide(Host.layer({ home, model: ScriptedModel.make([calls, "Done."]) }))
      )
    yield* turn(Sessions.open({ id: "s", workspace: `${root}/old` }), [read("a"), read("b")])
    fs.renameSync(`${root}/old`, `${root}/new`)
    put(root, { "new/b": "saved" })
    const log = yield* turn(Sessions.resume("s", { movedTo: `${root}/new` }), [
      read("c"),
      ...["a", "b", "c"].map(write)
    ])
    const codes = log.filter(SessionEvent.is("tool/result")).map(({ data }) => data.error?.code)
    expect(codes.slice(-3)).toEqual([undefined, "FILE_CHANGED", "NOT_READ"])
    expect(["a", "b", "c"].map((name) => fs.readFileSync(`${root}/new/${name}`, "utf8"))).toEqual([
      "mine",
      "saved",
      "c"
    ])
  })
)

it.scopedLive("a missing path gets the nearest names that the model may read", () =>
  Effect.gen(function* () {
    const files = { "src/Button.tsx": "", "src/other.ts": "", "secret.key": "" }
    const { read, call } = yield* open(files, {}, { rules: { deny: ["read(*.key)"] } })
    for (const wrong of ["src/button.js", "src/Buton.tsx", "scr/Button.tsx"]) {
      expect((yield* read(wrong)).text).toBe(`Error: ${wrong} does not exist. The nearest names: src/Button.tsx`)
    }
    expect((yield* call("edit", { file_path: "Src/x", old_string: "a", new_string: "b" })).text).toMatch(
      /names: src\/$/
    )
    expect((yield* read("secret.txt")).text).toContain("find the file with glob")
  })
)

it.scopedLive("edit returns the changed lines, unless the file may not be read", () =>
  Effect.gen(function* () {
    const lines = Array.from({ length: 200 }, (_, n) => `line ${n + 1}.\r\n`).join("")
    const { call } = yield* open({ f: lines, ".env": "A=1\nKEY=secret\n" }, {}, { rules: { deny: ["read(.env)"] } })
    const edit = (file_path, old_string, new_string, more = {}) =>
      Effect.map(call("edit", { file_path, old_string, new_string, ...more }), ({ text }) => text)
    expect(yield* edit("f", "line 1.", "a\nb")).toBe(
      "Edited f.\n     1\ta\n     2\tb\n     3\tline 2.\n     4\tline 3.\n     5\tline 4."
    )
    expect(yield* edit("f", "line", "row", { replace_all: true })).toMatch(
      /60\trow 59\.\n\[141 more lines are not shown\.\]$/
    )
    expect(yield* edit(".env", "A=1", "A=2")).toBe("Edited .env.")
  })
)
