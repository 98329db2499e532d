import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FastCheck from "effect/FastCheck"
import * as Schema from "effect/Schema"
import * as Editor from "../../../../src/layers/plugins/files/Editor.js"
import { replace } from "../../../../src/layers/plugins/files/replace.js"
import { EditValue, ReadValue } from "../../../../src/services/BuiltInTools.js"
import { tempFolder } from "../../../support/files.js"
import { openTools, standardTools } from "../../../support/tools.js"

const png = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
  "base64"
)

// The file tools keep the sandbox's limits by themselves, so these tests need no bubblewrap.
const open = (files: Record<string, unknown>, options = {}) => {
  const workspace = tempFolder(files)
  const at = (name: string) => path.join(workspace, name)
  return Effect.map(openTools(workspace, { sandbox: "workspace-write", ...options }), (tools) => ({
    ...tools,
    at,
    text: (name: string) => fs.readFileSync(at(name), "utf8")
  }))
}

it.scopedLive("read shows the same lines whatever the BOM, line endings or last line", () =>
  Effect.gen(function* () {
    const files = { lf: "één\n\ntwo\n", crlf: "\ufefféén\r\n\r\ntwo\r\n", bare: "één\n\ntwo" }
    const { call } = yield* open(files)
    for (const file_path of Object.keys(files)) {
      expect((yield* call("read", { file_path })).text).toBe("     1\téén\n     2\t\n     3\ttwo")
    }
  })
)

it.scopedLive("read pages through a long file and cuts long lines", () =>
  Effect.gen(function* () {
    const long = Array.from({ length: 100_000 }, (_, n) => `line ${n + 1}`).join("\n")
    const { call, session } = yield* open({ long, wide: `${"é".repeat(1_000_000)}\nend`, empty: "" })
    expect((yield* call("read", { file_path: "long" })).text).toMatch(
      /2000\tline 2000\n\[lines 1-2000 of 100000\. Read on with offset 2001\.\]$/
    )
    expect((yield* call("read", { file_path: "long", offset: 100_000 })).text).toBe("100000\tline 100000")
    expect((yield* call("read", { file_path: "long", offset: 100_001 })).text).toContain("has 100000 lines")
    expect((yield* call("read", { file_path: "wide" })).text).toMatch(/\té{2000}… \[line cut.*\n +2\tend$/)
    expect((yield* call("read", { file_path: "empty" })).text).toBe("(empty file)")
    const { value } = yield* session.callTool("read", { file_path: "long", offset: 7, limit: 2 }, { caller: "test" })
    expect(Schema.validateSync(ReadValue)(value)).toMatchObject({ content: "line 7\nline 8", totalLines: 100_000 })
  })
)

it.scopedLive("read shows an image by its bytes, and names what it cannot show", () =>
  Effect.gen(function* () {
    const files = { "shot.dat": png, "big.png": Buffer.concat([png, png]), utf16: Buffer.from("\ufeffhi", "utf16le") }
    const { call, at } = yield* open({ ...files, "dir/a": "" }, { limits: { imageBytes: png.length } })
    execFileSync("mkfifo", [at("pipe")])
    fs.symlinkSync("loop", at("loop"))
    const { content } = yield* call("read", { file_path: "shot.dat" })
    expect(content[1]).toMatchObject({ type: "image", attachment: { mediaType: "image/png", bytes: png.length } })
    const faults = {
      "big.png": "imageBytes",
      utf16: "UTF-16",
      dir: "is a folder",
      pipe: "not a regular file",
      gone: "does not exist",
      loop: "ELOOP",
      "dir/a/b": "is a file, not a folder",
      "~/notes": "not expanded"
    }
    for (const [file_path, fault] of Object.entries(faults)) {
      expect(yield* call("read", { file_path })).toMatchObject({ isError: true, text: expect.stringContaining(fault) })
    }
  })
)

it.scopedLive("write makes folders, replaces a file in one step, and follows a link", () =>
  Effect.gen(function* () {
    const { call, at, text } = yield* open({ real: "old\n" })
    expect(yield* call("write", { file_path: "a/b/new.txt", content: "hi\n" })).toMatchObject({
      text: "Created a/b/new.txt.",
      meta: { diff: "--- /dev/null\n+++ a/b/new.txt\n@@ -0,0 +1,1 @@\n+hi" }
    })
    expect(text("a/b/new.txt")).toBe("hi\n")

    fs.symlinkSync("real", at("link"))
    const reader = fs.openSync(at("real"), "r")
    yield* call("write", { file_path: "link", content: "new\n" })
    expect([fs.readFileSync(reader, "utf8"), text("real")]).toEqual(["old\n", "new\n"])
    fs.closeSync(reader)
    expect(fs.readlinkSync(at("link"))).toBe("real")
    expect((yield* call("write", { file_path: "a", content: "" })).text).toContain("is a folder")
    expect(fs.readdirSync(at(".")).sort()).toEqual(["a", "link", "real"])
  })
)

it.scopedLive("edit keeps the BOM, each line's ending and the mode", () =>
  Effect.gen(function* () {
    const { call, at, text, session } = yield* open({ win: "\ufeffa\r\nb\r\nc", mixed: "a\nb\r\na\r\n" })
    fs.chmodSync(at("win"), 0o751)
    const edited = yield* call("edit", { file_path: "win", old_string: "a\nb", new_string: "$&\nx\ny" })
    expect(text("win")).toBe("\ufeff$&\r\nx\r\ny\r\nc")
    expect(edited.meta.diff).toContain("-b\n")
    expect(fs.statSync(at("win")).mode & 0o777).toBe(0o751)

    const args = { file_path: "mixed", old_string: "a", new_string: "1\n2", replace_all: true }
    const { value } = yield* session.callTool("edit", args, { caller: "test" })
    expect(text("mixed")).toBe("1\n2\nb\r\n1\r\n2\r\n")
    expect(Schema.validateSync(EditValue)(value)).toMatchObject({ replacements: 2, before: "a\nb\r\na\r\n" })
  })
)

it.scopedLive("edit changes nothing when it cannot be sure, and says why", () =>
  Effect.gen(function* () {
    const latin1 = Buffer.from("café x", "latin1")
    const { call, at, text } = yield* open({ f: "x\n\tif (a)\nx\naaa\n", latin1 })
    const faults = [
      ["f", "x", "occurs 2 times in f (lines 1, 3)"],
      ["f", "aa", "occurs 2 times"],
      ["f", "nope", "was not found in f. Read the file again"],
      ["f", "    if (a)", "other spaces, tabs"],
      ["f", "", "is empty"],
      ["f", "y", "are the same"],
      ["gone", "x", "does not exist"],
      ["latin1", "x", "is not UTF-8"]
    ]
    for (const [file_path, old_string, fault] of faults) {
      const result = yield* call("edit", { file_path, old_string, new_string: "y" })
      expect(result).toMatchObject({ isError: true, text: expect.stringContaining(fault) })
    }
    expect([text("f"), fs.readFileSync(at("latin1"))]).toEqual(["x\n\tif (a)\nx\naaa\n", latin1])
  })
)

it("an edit of a CRLF file is the same edit as of its LF twin", () => {
  const text = FastCheck.stringOf(FastCheck.constantFrom("a", "b", "\n"), { minLength: 1, maxLength: 4 })
  const crlf = (each: string) => each.replaceAll("\n", "\r\n")
  FastCheck.assert(
    FastCheck.property(text, text, text, text, (start, old, end, fresh) => {
      FastCheck.pre(old !== fresh)
      const file = `${start}${old}\n${end}`
      const edit = (each: string) =>
        Either.getOrThrow(replace(each, { old, new: fresh, all: true, name: "f", argument: "old" })).after
      expect(edit(file)).toBe(file.replaceAll(old, fresh))
      expect(edit(crlf(file))).toBe(crlf(edit(file)))
    }),
    { seed: 7, numRuns: 500 }
  )
})

it.scopedLive("an approval shows the diff, and an edit that cannot work asks nobody", () =>
  Effect.gen(function* () {
    const { call, asked, text } = yield* open({ f: "one\ntwo\n" }, { rules: { ask: ["edit(f)"] } })
    yield* call("edit", { file_path: "f", old_string: "three", new_string: "2" })
    yield* call("edit", { file_path: "f", old_string: "two", new_string: "2" })
    expect(asked).toMatchObject([{ preview: { kind: "diff", text: "--- f\n+++ f\n@@ -1,2 +1,2 @@\n one\n-two\n+2" } }])
    expect(text("f")).toBe("one\ntwo\n")
  })
)

it.scopedLive("str_replace_editor views, creates, replaces and inserts", () =>
  Effect.gen(function* () {
    const files = { "src/win": "\ufeffa\r\nb", ".hidden": "", "node_modules/x": "" }
    const { call, at, text } = yield* open(files, { tools: [Editor.plugin], sandbox: "danger-full-access" })
    const editor = (command: string, file: string, more = {}) =>
      Effect.map(call("str_replace_editor", { command, path: at(file), ...more }), (result) => result.text)
    expect(yield* editor("view", ".")).toBe(`${at("src")}\n${at("src/win")}`)
    expect(yield* editor("create", "new", { file_text: "1\n2\n3\n" })).toBe("Created new.")
    expect(yield* editor("create", "new", { file_text: "" })).toContain("exists already")
    expect(yield* editor("str_replace", "new", { old_str: "2\n" })).toBe("Edited new.")
    expect(yield* editor("view", "new", { view_range: [2, -1] })).toBe("     2\t3")
    expect(yield* editor("view", "new", { view_range: [2, 1] })).toContain("view_range must be")
    yield* editor("insert", "src/win", { insert_line: 2, new_str: "c\nd" })
    yield* editor("insert", "src/win", { insert_line: 0, new_str: "top\n" })
    expect(text("src/win")).toBe("\ufefftop\r\na\r\nb\r\nc\r\nd")
    expect(yield* editor("insert", "new", { insert_line: 9, new_str: "x" })).toContain("from 0 to 2")
  })
)

it.scopedLive("optional arguments have plain schemas, and null counts as left out", () =>
  Effect.gen(function* () {
    const { call, session } = yield* open({ f: "x" }, { tools: [...standardTools, Editor.plugin] })
    expect(JSON.stringify(session.tools)).not.toMatch(/anyOf|"null"|\$ref|\$id|"title"/)
    expect(session.tools.find(({ name }) => name === "read").parameters).toMatchObject({
      required: ["file_path"],
      properties: { offset: { type: "integer", minimum: 1 } }
    })
    expect((yield* call("read", { file_path: "f", offset: null })).text).toBe("     1\tx")
    expect((yield* call("read", { file_path: "f", offset: 0 })).text).toMatch(
      /offset: must be a whole number.*\nCorrect/
    )
  })
)

it.scopedLive("a path that no system could open is refused before it is followed", () =>
  Effect.gen(function* () {
    const { call } = yield* open({})
    const file_path = "a/".repeat(200_000)
    expect((yield* call("read", { file_path })).text).toContain("at most 4096 characters")
    expect((yield* call("write", { file_path, content: "" })).text).toContain("at most 4096 characters")
  })
)
