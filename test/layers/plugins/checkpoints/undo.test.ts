import * as fs from "node:fs"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { Message, PlanMode, Sessions, Subagent } from "../../../../src/index.js"
import { FakeWorkspace } from "../../../../src/testing.js"
import { tempFolder } from "../../../support/files.js"
import { hasSandbox, until } from "../../../support/tools.js"
import { picture, undoWorld } from "./world.js"

it.scopedLive("takes back a command exactly, tells the model, and puts it back", () =>
  Effect.gen(function* () {
    const odd = { crlf: "a\r\n$Id$\r\n", utf16: Buffer.from("\ufeffhi", "utf16le"), "é \n-x": "name" }
    const { bash, run, workspace, at, session, model } = yield* undoWorld({
      ...odd,
      ".gitattributes": "* text eol=lf ident",
      "deep/er/file": "1",
      "shut/file": "2",
      key: "private",
      swap: "file"
    })
    fs.chmodSync(at("key"), 0o600)
    fs.chmodSync(at("shut"), 0o555)
    fs.mkdirSync(at("empty"), 0o750)
    fs.symlinkSync("nowhere", at("link"))
    const before = picture(workspace)
    yield* bash(
      "chmod u+w shut; rm -r crlf é* empty deep swap shut; echo x > utf16; chmod 755 key; ln -sfn key link; " +
        "mkdir -p swap/in new/er; echo y > swap/in/file; echo z > deep"
    )
    const after = picture(workspace)
    expect(yield* run("/diff")).toMatch(
      /\+\+\+ key\n\(mode 600, now 755\)[^]*\+\+\+ swap\/in\/file\n@@ -0,0 \+1,1 @@\n\+y/
    )
    expect(yield* run("/undo")).not.toContain("Left alone")
    expect(picture(workspace)).toEqual(before)
    expect(yield* run("/undo")).toBe("There are no changes to undo.")
    yield* session.prompt('{"tool":"glob","input":{"pattern":"x"}}')
    expect(JSON.stringify(model.requests.at(-1).messages)).toMatch(/The user undid.*restored crlf/)
    expect(yield* run("/redo")).not.toContain("Left alone")
    expect(picture(workspace)).toEqual(after)
    expect(yield* run("/redo")).toBe("There are no changes to redo.")
  })
)

it.scopedLive("leaves alone, and names, what the person changed since", () =>
  Effect.gen(function* () {
    const { bash, run, edit, text, at } = yield* undoWorld({ a: "a", b: "b", c: "c" })
    yield* bash("echo 1 > a; echo 1 > b; mkdir made; echo 1 > made/new; echo 1 > fresh")
    edit({ b: "mine", c: "mine", "made/mine": "mine", fresh: "mine" })
    const reply = yield* run("/undo")
    expect(reply).toMatch(/Left alone:\n(.*\n)*  b: it has changed since/)
    expect(reply).toContain("made/: it holds other files")
    expect(["a", "b", "c", "made/mine", "fresh"].map(text)).toEqual(["a", "mine", "mine", "mine", "mine"])
    expect(fs.existsSync(at("made/new"))).toBe(false)
    expect(fs.readFileSync(/other version is in (.*)/.exec(reply)[1], "utf8")).toBe("b")
  })
)

it.scopedLive("an edit while a turn waits for approval is the person's, through a restart", () =>
  Effect.gen(function* () {
    const [workspace, home] = [tempFolder({ a: "0\n", b: "0\n", mine: "0\n" }), tempFolder()]
    const options = { workspace, home, rules: { ask: ["bash(*later*)"] }, answer: { outcome: "deferred" } }
    const call = (command: string) => ({ tool: "bash", input: { command } })
    const [id, request] = yield* Effect.scoped(
      Effect.gen(function* () {
        const { session, run } = yield* undoWorld({}, options)
        const calls = [call("echo 1 >> a; echo 1 >> b"), call("echo later >> a")]
        const { waiting } = yield* session.prompt(JSON.stringify(calls))
        expect(yield* run("/undo")).toContain("waiting for an answer")
        return [session.id, waiting[0].id]
      })
    )
    const { host, edit, text } = yield* undoWorld({}, options)
    edit({ a: "theirs\n", mine: "theirs\n" })
    const session = yield* Effect.provide(Sessions.resume(id), host)
    yield* session.answer(request, { outcome: "allowed-once" })
    expect(text("a")).toBe("theirs\nlater\n")
    expect((yield* session.command("/undo")).text).toMatch(/between two calls:\n  a\n/)
    expect(["a", "b", "mine"].map(text)).toEqual(["theirs\n", "0\n", "theirs\n"])
  })
)

it.scopedLive("a subagent's changes are its parent's, and an edit while it asks is not", () =>
  Effect.gen(function* () {
    const workspace = tempFolder()
    const answer = () => (fs.writeFileSync(`${workspace}/mine`, "mine"), { outcome: "allowed-once" })
    const more = [Subagent.plugin.with({ provider: "spawn", approval: "ask" })]
    const { call, run, asked } = yield* undoWorld({}, { workspace, more, answer, rules: { ask: ["bash"] } })
    const prompt = JSON.stringify({ tool: "bash", input: { command: "echo 1 > child" } })
    yield* call("subagent", { description: "Write", prompt })
    expect([asked.length, fs.readdirSync(workspace)]).toEqual([1, ["child", "mine"]])
    yield* run("/undo")
    expect(fs.readdirSync(workspace)).toEqual(["mine"])
  })
)

it.scopedLive("records a call that is cancelled", () =>
  Effect.gen(function* () {
    const { bash, run, at } = yield* undoWorld()
    const turn = yield* Effect.fork(bash("touch half; sleep 60"))
    yield* until(() => fs.existsSync(at("half")))
    expect(yield* run("/undo")).toContain("A turn is running")
    yield* Fiber.interrupt(turn)
    expect(yield* run("/undo")).toContain("removed  half")
  })
)

it.scopedLive("rewinds files, the conversation or both, past a compaction, and the log only grows", () =>
  Effect.gen(function* () {
    const { bash, run, text, session } = yield* undoWorld({ a: "0\n" })
    yield* bash("echo 1 >> a")
    const first = [...session.history]
    yield* bash("echo 2 >> a")
    yield* bash("echo 3 >> a")
    yield* session.replaceHistory({ start: 0, count: session.history.length }, [Message.userMessage("Summary")])
    const [log, compacted] = [[...session.log], [...session.history]]
    expect(yield* run("/diff all")).toContain("1 file, +3 -0")
    expect(yield* run("/rewind")).toMatch(/1 .*echo 1.*changed files.*\n.*2 .*\n.*3 /)

    yield* run("/rewind 2")
    expect([text("a"), session.history]).toEqual(["0\n1\n", first])
    expect(yield* run("/rewind 3")).toContain("no prompt 3")
    yield* run("/redo")
    expect([text("a"), session.history]).toEqual(["0\n1\n2\n3\n", compacted])
    yield* run("/rewind 3 files")
    expect([text("a"), session.history]).toEqual(["0\n1\n2\n", compacted])
    yield* run("/rewind 1 conversation")
    expect([text("a"), session.history]).toEqual(["0\n1\n2\n", []])
    expect(yield* run("/rewind one")).toContain("Use /rewind NUMBER")
    expect(session.log.slice(0, log.length)).toEqual(log)
  })
)

it.scopedLive("redoing a rewind brings back the files, and keeps what has been said since", () =>
  Effect.gen(function* () {
    const { bash, run, text, session } = yield* undoWorld({ a: "0\n" })
    yield* bash("echo 1 >> a")
    yield* run("/rewind 1")
    yield* bash("cat a")
    const since = [...session.history]
    expect(yield* run("/redo")).toContain("The conversation has gone on since")
    expect([text("a"), session.history.slice(0, since.length)]).toEqual(["0\n1\n", since])
  })
)

it.scopedLive("a step that cannot write takes no snapshot", () =>
  Effect.gen(function* () {
    const { call, bash, run, shadows } = yield* undoWorld({ a: "a" }, { more: [PlanMode.plugin] })
    yield* call("read", { file_path: "a" })
    yield* run("/plan")
    yield* bash("cat a")
    expect(fs.existsSync(shadows)).toBe(false)
  })
)

it.scopedLive.skipIf(!hasSandbox)("restoring obeys the sandbox", () =>
  Effect.gen(function* () {
    const { bash, run, session, text } = yield* undoWorld({ a: "a", ".mcp.json": "{}" })
    yield* bash("echo 1 > a; echo [] > .mcp.json")
    yield* session.setPermissions({ sandbox: "read-only" })
    expect([yield* run("/undo"), text("a")]).toEqual([expect.stringContaining("read-only"), "1\n"])
    yield* session.setPermissions({ sandbox: "workspace-write" })
    expect(yield* run("/undo")).toContain(".mcp.json: the sandbox allows no change")
    expect([text("a"), text(".mcp.json")]).toEqual(["a", "[]\n"])
  })
)

it.scopedLive("a failed snapshot is one warning, and the turn goes on with no checkpoint", () =>
  Effect.gen(function* () {
    const { bash, run, text, shadows, warnings } = yield* undoWorld({ a: "a" })
    fs.writeFileSync(shadows, "not a folder")
    yield* bash("echo 1 > a")
    yield* bash("echo 2 > a")
    expect(warnings()).toEqual([expect.stringContaining("No snapshot was taken")])
    fs.rmSync(shadows)
    expect(yield* run("/undo")).toMatch(/No file could be restored for turn 2[^]*have no checkpoint/)
    expect(text("a")).toBe("2\n")
    yield* bash("echo 3 > a")
    fs.rmSync(shadows, { recursive: true })
    expect(yield* run("/undo")).toContain("no longer stored")
    yield* bash("echo 4 > a")
    yield* run("/undo")
    expect(text("a")).toBe("3\n")
  })
)

it.scopedLive("a damaged index costs nothing, and damaged content is never restored", () =>
  Effect.gen(function* () {
    const { bash, workspace, home, shadows, session } = yield* undoWorld({ a: "first", b: "b" })
    yield* bash("echo 1 > a")
    yield* session.close()
    for (const [name, content] of Object.entries(picture(shadows))) {
      if (name.endsWith(".json") || content === "600 first") fs.writeFileSync(`${shadows}/${name}`, "fir\0\0")
    }
    const { host, text } = yield* undoWorld({}, { workspace, home })
    const resumed = yield* Effect.provide(Sessions.resume(session.id), host)
    yield* resumed.prompt(JSON.stringify({ tool: "bash", input: { command: "rm b" } }))
    expect((yield* resumed.command("/rewind 1 files")).text).toContain("a: its earlier content is no longer stored")
    expect([text("a"), text("b")]).toEqual(["1\n", "b"])
  })
)

it.scopedLive("says so if the workspace is too large, or lies elsewhere", () =>
  Effect.gen(function* () {
    const large = yield* undoWorld({ a: "1", b: "2", c: "3" }, { limits: { maxFiles: 2 } })
    yield* large.bash("rm a")
    expect([large.warnings(), large.stored()]).toEqual([
      [expect.stringContaining("maxFiles")],
      expect.not.stringContaining("600 1\n")
    ])
    const fake = yield* undoWorld({}, { overrides: FakeWorkspace.make().layer })
    yield* fake.call("write", { file_path: "a", content: "a" })
    expect(yield* fake.run("/undo")).toContain("does not support checkpoints")
  })
)

it.scopedLive("an undo that restores nothing fails, names the next turn, and tells the model nothing", () =>
  Effect.gen(function* () {
    const { bash, edit, session } = yield* undoWorld({ a: "0", b: "0" })
    yield* bash("echo 1 > a")
    yield* bash("echo 1 > b")
    edit({ b: "mine" })
    expect(yield* session.command("/undo")).toMatchObject({
      kind: "error",
      text: expect.stringMatching(/^No file could be restored for turn 2[^]*Another \/undo takes back turn 1/)
    })
    expect(session.queue.messages).toEqual([])
  })
)

it.scopedLive("sees each change in folders that had come to rest, from one call of a turn to the next", () =>
  Effect.gen(function* () {
    const files = {
      "a/edited": "0",
      "b/gone": "0",
      "c/kept": "0",
      "d/e/mode": "0",
      "f/x.log": "0",
      ".gitignore": "*.log"
    }
    const { session, run, workspace } = yield* undoWorld(files)
    const before = picture(workspace)
    // The pause lets the files' times settle, so that the next look trusts them.
    const commands = ["sleep 0.1", "echo 1 > a/edited; rm b/gone; echo 1 > c/new; chmod 700 d/e/mode; sleep 0.1"]
    commands.push(": > .gitignore; sleep 0.1", "echo 1 > f/x.log; mv c/kept c/moved")
    yield* session.prompt(JSON.stringify(commands.map((command) => ({ tool: "bash", input: { command } }))))
    const after = picture(workspace)
    expect(Object.keys(after)).toEqual(expect.arrayContaining(["c/new", "c/moved"]))
    yield* run("/undo")
    expect(picture(workspace)).toEqual(before)
    yield* run("/redo")
    expect(picture(workspace)).toEqual(after)
  })
)

it.scopedLive("a folder at rest is judged again when the rules above it change", () =>
  Effect.gen(function* () {
    const { session, stored, run, text } = yield* undoWorld({ "keys/a.pem": "0", "keys/notes": "0" })
    const commands = ["sleep 0.1", "true", "echo '*.pem' > .gitignore; sleep 0.1", "true"]
    commands.push("echo SECRET > keys/a.pem; echo 1 > keys/notes")
    yield* session.prompt(JSON.stringify(commands.map((command) => ({ tool: "bash", input: { command } }))))
    expect(stored()).not.toContain("SECRET")
    yield* run("/undo")
    expect([text("keys/a.pem"), text("keys/notes")]).toEqual(["SECRET\n", "0"])
  })
)
