// Faults that other agents' checkpoints have had.
import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { put, tempFolder } from "../../../support/files.js"
import { picture, undoWorld } from "./world.js"

const git = "git -c user.name=Test -c user.email=test@example.com"
const commitAll = (cwd: string) =>
  execFileSync("sh", ["-c", `git init -q && git add -A && ${git} commit -qm one`], { cwd, stdio: "pipe" })
const bytesIn = (folder: string) => Object.values(picture(folder)).join("").length

it.scopedLive("snapshots do not fill the disk: the oldest go first", () =>
  Effect.gen(function* () {
    const { bash, run, shadows } = yield* undoWorld({}, { limits: { maxBytes: 400_000 } })
    for (let turn = 0; turn < 12; turn++) yield* bash("head -c 100000 /dev/urandom > data")
    expect(bytesIn(shadows)).toBeLessThan(400_000)
    expect(yield* run("/undo")).toContain("restored data")
    expect(yield* run("/rewind 1 files")).toContain("no longer stored")
  })
)

it.scopedLive("old snapshots go, in this workspace and in those that are no longer used", () =>
  Effect.gen(function* () {
    const first = yield* undoWorld({ a: "ancient", b: "unchanged" })
    yield* first.bash("echo 1 > a")
    const age = () => {
      for (const name of Object.keys(picture(first.shadows))) {
        if (name.endsWith("usage.json")) put(first.shadows, { [name]: { bytes: 1, prunedAt: 0 } })
      }
      for (const name of Object.keys(picture(first.shadows))) fs.utimesSync(`${first.shadows}/${name}`, 1, 1)
    }
    age()
    yield* first.bash("echo 2 > a")
    expect(["ancient", "unchanged"].map((text) => first.stored().includes(text))).toEqual([false, true])
    age()
    yield* (yield* undoWorld({}, { home: first.home })).bash("echo 1 > other")
    expect(first.stored()).not.toContain("unchanged")
  })
)

it.scopedLive("nothing outside the workspace is overwritten, even through a link", () =>
  Effect.gen(function* () {
    const outside = tempFolder({ file: "outside", "workspace/sub/file": "inside" })
    commitAll(outside)
    const { bash, call, run, at, text } = yield* undoWorld({}, { workspace: `${outside}/workspace` })
    yield* bash("echo 1 > sub/file; echo changed > ../file")
    fs.rmSync(at("sub"), { recursive: true })
    put(outside, { "other/file": "1\n" })
    fs.symlinkSync("../other", at("sub"))
    expect(yield* run("/undo")).toContain("sub/file: it has changed since")
    expect([text("../file"), text("../other/file")]).toEqual(["changed\n", "1\n"])
    yield* call("write", { file_path: "sub/new", content: "new" })
    expect(yield* run("/undo")).toMatch(/not covered.*\n.*other\/new/)
    expect(text("../other/new")).toBe("new")
  })
)

it.scopedLive("a folder that became a link comes back, and the link's target is untouched", () =>
  Effect.gen(function* () {
    const target = tempFolder({ file: "target" })
    const { bash, run, workspace } = yield* undoWorld({ "sub/file": "inside" })
    const before = picture(workspace)
    yield* bash(`rm -r sub; ln -s ${target} sub`)
    const after = picture(workspace)
    yield* run("/undo")
    expect(picture(workspace)).toEqual(before)
    yield* run("/redo")
    expect([picture(workspace), fs.readFileSync(`${target}/file`, "utf8")]).toEqual([after, "target"])
  })
)

it.scopedLive("nested repositories are covered, no git folder is touched, and none of their config runs", () =>
  Effect.gen(function* () {
    const files = { a: "a", "nested/b": "b", "unborn/c": "c", "nested/.gitattributes": "* filter=x" }
    const { bash, run, workspace, at } = yield* undoWorld(files)
    commitAll(at("nested"))
    commitAll(workspace)
    execFileSync("git", ["init", "-q", at("unborn")])
    const marks = tempFolder()
    const config = `[filter "x"]\nclean = touch ${marks}/ran\nsmudge = touch ${marks}/ran\n[core]\nfsmonitor = touch ${marks}/ran\n`
    fs.appendFileSync(at("nested/.git/config"), config)
    const before = picture(workspace)
    yield* bash("echo 1 | tee a nested/b unborn/c")
    yield* run("/undo")
    expect([picture(workspace), fs.readdirSync(marks)]).toEqual([before, []])
  })
)

it.scopedLive("commits are not undone, and a checkpoint outlasts the removal of .git", () =>
  Effect.gen(function* () {
    const { bash, run, workspace, text } = yield* undoWorld({ a: "a" })
    commitAll(workspace)
    yield* bash(`echo 1 > a; ${git} commit -qam two`)
    expect(yield* run("/undo")).toContain("Commits and checkouts are not undone")
    expect(execFileSync("git", ["show", "HEAD:a"], { cwd: workspace }).toString()).toBe("1\n")
    yield* bash("rm -rf .git a")
    expect(yield* run("/undo")).toMatch(/not covered.*\n  \.git\//)
    expect(text("a")).toBe("a")
  })
)

it.scopedLive("ignored and hidden files are not captured, by the repository's rules too", () =>
  Effect.gen(function* () {
    const top = tempFolder({ ".git/info/exclude": "excluded", ".gitignore": "/app/above\n*.log" })
    const secrets = ["above", "excluded", "a.log", "sub/.env", "id.pem", "node_modules/x", "state/key"]
    const files = { ...Object.fromEntries(secrets.map((name) => [name, "secret"])), "sub/kept.log": "wanted" }
    const options = { workspace: `${top}/app`, home: `${top}/app/state`, hide: ["*.pem"] }
    const { bash, stored } = yield* undoWorld({ ...files, "sub/.gitignore": "\ufeff.env\r\n!kept.log\r\n" }, options)
    yield* bash("touch new")
    expect(["wanted", "secret"].map((text) => stored().includes(`600 ${text}`))).toEqual([true, false])
  })
)

it.scopedLive("what a snapshot left out is never taken for new, and deleted", () =>
  Effect.gen(function* () {
    const files = {
      ".gitignore": ".env*\nout/",
      ".env": "key",
      ".env2": "key2",
      "out/x": "x",
      huge: "h".repeat(200),
      grows: "g"
    }
    const { bash, run, text } = yield* undoWorld(files, { limits: { maxFileBytes: 100 } })
    yield* Effect.sleep(40)
    yield* bash(": > .gitignore; echo small > huge; seq 100 > grows; mv .env2 moved")
    expect(yield* run("/undo")).toMatch(/not covered.*\n(  .*\n)*  huge/)
    expect([".gitignore", ".env", "out/x", "huge", "moved"].map(text)).toEqual([
      ".env*\nout/",
      "key",
      "x",
      "small\n",
      "key2"
    ])
    expect(text("grows")).toContain("100")
  })
)

it.scopedLive("an edited file is restored and not deleted, though it is ignored, or comes to be", () =>
  Effect.gen(function* () {
    const { bash, call, run, text, at } = yield* undoWorld({ ".gitignore": "local\n", local: "old", later: "old" })
    yield* call("edit", { file_path: "local", old_string: "old", new_string: "new" })
    yield* call("write", { file_path: "new/deep/file", content: "new" })
    yield* bash("echo later >> .gitignore; echo new > later; mv .gitignore x; mv x .gitignore")
    expect(text("local")).toBe("new")
    yield* run("/rewind 1 files")
    expect([text("local"), text("later"), fs.existsSync(at("new"))]).toEqual(["old", "old", false])
  })
)

it.scopedLive("/undo with a turn's number takes back that turn once, however often it is sent", () =>
  Effect.gen(function* () {
    const { bash, run, text } = yield* undoWorld({ a: "0\n" })
    yield* bash("echo 1 > a")
    yield* bash("echo 2 > a")
    expect(yield* run("/undo 2")).toMatch(/^Undid turn 2/)
    expect(yield* run("/undo 2")).toMatch(/^Nothing was undone: the next to undo is turn 1/)
    expect(text("a")).toBe("1\n")
  })
)

it.scopedLive("what lies in a folder that could not come back is named as such, and never as removed", () =>
  Effect.gen(function* () {
    const world = yield* undoWorld({ notes: "mine\n", other: "1\n" })
    yield* world.bash("rm notes && mkdir notes && echo z > notes/z && echo 2 > other")
    yield* world.run("/undo")
    world.edit({ notes: "edited\n" })
    expect(yield* world.run("/redo")).toContain("notes/z: its folder is not there")
    const again = yield* world.run("/undo")
    expect(again).toContain("restored other")
    expect(again).not.toContain("removed")
    expect(world.text("notes")).toBe("edited\n")
  })
)
