import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { withoutEscapes } from "../../../src/layers/shared/process/commands.js"
import { macVariables } from "../../../src/layers/workspace/macTools.js"
import * as PersistentBash from "../../../src/layers/plugins/bash/PersistentBash.js"
import { Commands, Sessions } from "../../../src/index.js"
import { put, tempFolder } from "../../support/files.js"
import { hasSandbox, standardTools } from "../../support/tools.js"
import { makeRepository, makeWorld, places } from "./world.js"

const unconfined = { sandbox_permissions: "danger-full-access", justification: "It is needed." }

describe.skipIf(!hasSandbox)("one more folder", () => {
  const sibling = { add_dir: "../outside", justification: "It is the sibling package." }

  it.scopedLive.each(places)("opens for one call, or for the session, and nothing else does (%s)", (place) =>
    Effect.gen(function* () {
      const { at, open, text } = makeWorld(place, { "outside/.claude/settings.json": "kept" })
      const once = yield* open({ answer: { outcome: "allowed-once" } })
      yield* once.bash(
        `echo once > ../outside/file; echo x > ../home/notes; echo x > ../outside/.claude/settings.json`,
        sibling
      )
      expect(["outside/file", "home/notes", "outside/.claude/settings.json"].map(text)).toEqual([
        "once\n",
        "harmless",
        "kept"
      ])
      expect(once.asked).toMatchObject([
        { cause: "escalation", escalation: { folder: at("outside"), mode: "danger-full-access" } }
      ])
      expect((yield* once.write("../outside/new")).isError).toBe(true)

      const { write, bash, asked, session, host } = yield* open({ answer: { outcome: "allowed-once", grant: true } })
      yield* write("../outside/new", sibling)
      yield* bash("echo again >> ../outside/new", sibling)
      yield* bash("echo plain >> ../outside/new")
      expect([text("outside/new"), asked.length]).toEqual(["changedagain\nplain\n", 1])
      yield* session.close()
      expect((yield* Effect.provide(Sessions.resume(session.id), host)).permissions.addDirs).toEqual([at("outside")])
    })
  )

  it.scopedLive("is never the home, a hidden folder, or one that became a link", () =>
    Effect.gen(function* () {
      const { at, open, exists } = makeWorld("/var/tmp", { "outside/sub/keep": "", "home/.ssh/sub/keep": "" })
      const { bash, asked, session } = yield* open({
        tools: [...standardTools, Commands.plugin],
        answer: { outcome: "allowed-once" }
      })
      for (const add_dir of ["~", "/", "../missing"]) {
        expect((yield* bash("true", { ...sibling, add_dir })).error).toEqual({ code: "INVALID_ARGS" })
      }
      expect(asked).toEqual([])
      yield* bash("touch ~/.ssh/sub/new", { ...sibling, add_dir: "~/.ssh/sub" })
      yield* session.command("/permission add-dir ../outside/sub")
      expect((yield* bash("touch ../outside/sub/new")).isError).toBe(false)
      fs.rmSync(at("outside/sub"), { recursive: true })
      fs.symlinkSync(at("home"), at("outside/sub"))
      yield* bash("touch ~/new")
      expect([exists("home/.ssh/sub/new"), exists("home/new")]).toEqual([false, false])
    })
  )
})

describe.skipIf(!hasSandbox || process.platform !== "linux")("an escalated call", () => {
  it.scopedLive.each(places)("sees the session's temporary files (%s)", (place) =>
    Effect.gen(function* () {
      const { at, open, git, text } = makeRepository(place, {
        "workspace/commit.sh": "git commit -q --allow-empty -F /tmp/msg"
      })
      const theirs = path.join(tempFolder({ file: "theirs" }), "file")
      const { bash, call } = yield* open({ answer: { outcome: "allowed-once" } })
      yield* bash("echo The subject > /tmp/msg")
      for (const line of [
        "git commit -q --allow-empty -F /tmp/msg",
        "sh commit.sh",
        "git commit -q --allow-empty -F $TMPDIR/msg"
      ]) {
        expect((yield* bash(line, unconfined)).text, line).toBe("(no output)")
      }
      expect(git("log", "-3", "--format=%s")).toBe("The subject\n".repeat(3))
      expect((yield* bash(`cat ${theirs} > /tmp/back; echo free > ${at("outside/file")}`, unconfined)).isError).toBe(
        false
      )
      yield* call("write", { file_path: "/tmp/written", content: "!", ...unconfined })
      expect([(yield* bash("cat /tmp/back /tmp/written")).text, text("outside/file")]).toEqual(["theirs!", "free\n"])
    })
  )
})

it.scopedLive.skipIf(!hasSandbox)(
  "a failure that the sandbox caused says so, with the narrowest remedy, and no other does",
  () =>
    Effect.gen(function* () {
      const { at, open } = makeRepository("/var/tmp", { "home/.npmrc": "//host/:_authToken=x" })
      const { bash, write } = yield* open({ git: "ask" })
      const said = (command: string) => Effect.map(bash(command), ({ text }) => text.slice(text.indexOf("[sandbox")))
      const folder = `add_dir (${at("outside")})`
      expect(yield* said(`node -e 'fs.mkdirSync("../outside/a/b", { recursive: true })'`)).toContain(folder)
      expect(yield* said("cd ../outside; touch new 2>&1 | tail")).toContain(folder)
      expect((yield* write("../outside/a/b")).text).toContain(folder)
      expect(yield* said("touch ~/.zshrc")).toMatch(/^(?!.*add_dir).*danger-full-access/)
      expect(yield* said("g=git; $g branch new/name")).toContain("git_write: true")
      expect(yield* said("cat ~/.netrc")).toContain(`hidden from this command: ${at("home/.netrc")}`)
      expect(yield* said("echo 'git@host: Permission denied (publickey).' >&2; false")).toContain(at("home/.ssh"))
      expect(yield* said("echo 'npm error code E401' >&2; false")).toContain(`the login in ${at("home/.npmrc")}`)

      const others = [
        "mkdir no/such",
        `node -e 'fs.mkdirSync("no/such")'`,
        "cat /tmp/nothing ../outside/nothing",
        "./file",
        "echo 'az login' >&2; false"
      ]
      for (const command of others) expect((yield* bash(command)).text, command).not.toContain("[sandbox")
    })
)

it.scopedLive("colour codes reach the model from no command, job or open shell", () =>
  Effect.gen(function* () {
    const { open } = makeWorld()
    const red = "printf '\\033[1;3'; sleep 0.05; printf '1mred\\033[0m [1m\\n'"
    const { bash, call } = yield* open({ sandbox: "danger-full-access" })
    expect((yield* bash(red)).text).toBe("red [1m")
    const { meta, text } = yield* bash(red, { run_in_background: true, timeoutMs: 1 })
    expect(text).toContain("timeoutMs does not apply")
    expect((yield* call("job_output", { job_id: meta.jobId, wait: true })).text).toMatch(/^red \[1m\n/)
    expect(
      (yield* (yield* open({ sandbox: "danger-full-access", tools: [PersistentBash.plugin] })).bash(red)).text
    ).toBe("red [1m")
  })
)

it("escapes are dropped wherever the output is cut", () => {
  const text = "a\x1b[38;5;196mb\x1b[m\x1b]8;;http://x/\x1b\\c\x1b]8;;\x07\x1b[2Kd\x1b(Be"
  for (let cut = 0; cut <= text.length; cut++) {
    let shown = ""
    const take = withoutEscapes((piece) => void (shown += piece))
    for (const piece of [text.slice(0, cut), text.slice(cut)]) take(piece)
    expect(shown, String(cut)).toBe("abcde")
  }
})

// This runs the stand-in with this system's mktemp. Only a Mac can show what Apple's makes of it.
it("the mktemp for macOS keeps to the session's folder", () => {
  const tempDir = put(tempFolder(), {})
  const env = { ...macVariables({ zones: [], tempDir }, "/usr/bin:/bin"), TMPDIR: tempDir }
  const made = execFileSync("sh", ["-c", "mktemp; mktemp -d; mktemp -d -t name; mktemp -t name"], {
    env,
    encoding: "utf8"
  })
  expect(
    made
      .trim()
      .split("\n")
      .map((file) => [path.dirname(file), fs.statSync(file).isDirectory()])
  ).toEqual([false, true, true, false].map((isFolder) => [tempDir, isFolder]))
})
