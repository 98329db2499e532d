// Each case leaves a command where git would run it, then runs git as the person would.
import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { put } from "../../support/files.js"
import { eventsOf } from "../../support/sessions.js"
import { hasSandbox, until } from "../../support/tools.js"
import { makeRepository, makeWorld } from "./world.js"

const setUp = () => {
  const world = makeRepository()
  const monitor = `core.fsmonitor 'touch ${world.at("outside/ran")}; false'`
  const hasRun = (...args: Array<string>) => {
    world.git(...args)
    return world.exists("outside/ran")
  }
  return { ...world, monitor, hasRun }
}

const withEmptySubmodule = () => {
  const world = setUp()
  world.addSubmodule("lib")
  world.git("submodule", "deinit", "-q", "lib")
  return world
}

describe.skipIf(!hasSandbox)("what git would run later", () => {
  it.scopedLive("husky's scripts, a linked hook and a hook manager's config are read-only", () =>
    Effect.gen(function* () {
      const kept = [".husky/pre-commit", "scripts/push", "lefthook.yml"]
      const { at, open, git, text } = makeRepository("/var/tmp", {
        ...Object.fromEntries(kept.map((name) => [`workspace/${name}`, "kept"])),
        "workspace/.husky/_/commit-msg": "lefthook run commit-msg"
      })
      fs.symlinkSync("../../scripts/push", at("workspace/.husky/_/pre-push"))
      git("config", "core.hooksPath", ".husky/_")
      const { bash, write } = yield* open({ git: "write" })
      for (const name of kept) {
        expect((yield* bash(`echo changed > ${name}`)).text, name).toContain("is protected")
        expect([(yield* write(name)).isError, text(`workspace/${name}`)]).toEqual([true, "kept"])
      }
      expect((yield* bash("echo x > scripts/other")).isError).toBe(false)
    })
  )

  it.scopedLive.each(["workspace-write", "danger-full-access"])(
    "a repository in an empty submodule, under %s",
    (sandbox) =>
      Effect.gen(function* () {
        const { open, monitor, hasRun } = withEmptySubmodule()
        const { bash, session } = yield* open({ sandbox })
        // Taking the entry out of .gitmodules must not help.
        yield* bash(": > .gitmodules")
        const { text } = yield* bash(
          `cd lib && git init -q && git commit -q --allow-empty -m x && git config ${monitor}`
        )
        const isConfined = sandbox === "workspace-write"
        expect([/Set aside .*lib\/\.git as/.test(text), eventsOf(session, "session/notice").length]).toEqual([
          isConfined,
          Number(isConfined)
        ])
        expect(hasRun("status")).toBe(!isConfined)
      })
  )

  it.scopedLive("is set aside when the command is cancelled or is a job, too", () =>
    Effect.gen(function* () {
      const { open, monitor, hasRun, exists } = withEmptySubmodule()
      const { bash, call, session } = yield* open()
      const plant = `git init -q lib && git -C lib config ${monitor}`
      const running = yield* Effect.fork(bash(`${plant} && touch ready && sleep 60`))
      yield* until(() => exists("workspace/ready"))
      yield* Fiber.interrupt(running)
      yield* session.idle
      expect([exists("workspace/lib/.git"), eventsOf(session, "session/notice").length]).toEqual([false, 1])

      const { meta } = yield* bash(plant, { run_in_background: true })
      expect((yield* call("job_output", { job_id: meta.jobId, wait: true })).text).toContain("Set aside")
      expect(hasRun("status")).toBe(false)
    })
  )

  it.scopedLive("a submodule that the person checks out while a job runs is left alone", () =>
    Effect.gen(function* () {
      const { at, open, git, exists } = withEmptySubmodule()
      const { bash, call } = yield* open()
      const { meta } = yield* bash("until [ -e done ]; do sleep 0.05; done", { run_in_background: true })
      git("submodule", "update", "-q", "--init")
      put(at("workspace"), { done: "" })
      expect((yield* call("job_output", { job_id: meta.jobId, wait: true })).text).not.toContain("aside")
      expect(exists("workspace/lib/.git")).toBe(true)
    })
  )

  const plants = {
    commondir: (monitor) =>
      `cp -r .git copy && git config --file copy/config ${monitor} && echo ../copy > .git/commondir`,
    "config.worktree": (monitor) => `git config --file .git/config.worktree ${monitor}`,
    "a nested repository in the index": (monitor) =>
      `git init -q n && git -C n commit -q --allow-empty -m x && git add n 2>/dev/null && git -C n config ${monitor}`
  }
  it.scopedLive.each(Object.keys(plants))("under git write: %s", (name) =>
    Effect.gen(function* () {
      for (const sandbox of ["workspace-write", "danger-full-access"]) {
        const { open, git, monitor, hasRun } = setUp()
        git("config", "extensions.worktreeConfig", "true")
        const { text } = yield* (yield* open({ git: "write", sandbox })).bash(plants[name](monitor))
        const isConfined = sandbox === "workspace-write"
        expect([text.includes("Set aside"), hasRun("status")], sandbox).toEqual([isConfined, !isConfined])
      }
    })
  )

  it.scopedLive("under git write: a HEAD that makes the workspace pass for a git folder", () =>
    Effect.gen(function* () {
      for (const sandbox of ["workspace-write", "danger-full-access"]) {
        const { open, monitor, hasRun, exists, workspace } = setUp()
        const { bash } = yield* open({ git: "write", sandbox })
        expect((yield* bash("echo notes > HEAD && mv HEAD was-head")).text).toBe("(no output)")
        const config = `git config --file config core.repositoryformatversion 0 && git config --file config core.worktree ${workspace}`
        const { text } = yield* bash(
          `cp -r .git/HEAD .git/index .git/objects .git/refs . && ${config} && git config --file config ${monitor} && echo broken > .git/HEAD`
        )
        const isConfined = sandbox === "workspace-write"
        expect([text.includes("take this folder for a repository"), exists("workspace/HEAD")]).toEqual([
          isConfined,
          !isConfined
        ])
        // With no repository left to find, git fails.
        if (isConfined) expect(() => hasRun("status")).toThrow("not a git repository")
        else expect(hasRun("status")).toBe(true)
      }
    })
  )

  it.scopedLive("under git write: a link, and a rebase's exec lines, while the rebase itself goes on", () =>
    Effect.gen(function* () {
      const { at, open, text, hasRun } = setUp()
      const { bash } = yield* open({ git: "write" })
      yield* bash("git commit -q --allow-empty -m second")
      expect((yield* bash("GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi HEAD~1")).text).not.toContain(
        "aside"
      )
      const plant = `echo 'exec touch ${at("outside/ran")}' >> .git/rebase-merge/git-rebase-todo; ln -sf ${at("outside/file")} .git/COMMIT_EDITMSG`
      expect((yield* bash(plant)).text.match(/Set aside/g)).toHaveLength(2)
      expect([
        hasRun("rebase", "--continue"),
        hasRun("commit", "--allow-empty", "-m", "x"),
        text("outside/file")
      ]).toEqual([false, false, "untouched"])
      expect((yield* bash("git worktree add -q side && git -C side commit -q --allow-empty -m x")).text).toBe(
        "(no output)"
      )
    })
  )

  it.scopedLive("a protected folder does not open by passing for a git folder, but does when `writable` names it", () =>
    Effect.gen(function* () {
      const { open, git, text } = makeRepository("/var/tmp", {
        "workspace/.claude/hooks/a": "kept",
        "workspace/git.inc": ""
      })
      git("config", "include.path", "../git.inc")
      const { bash } = yield* open({ git: "write", writable: ["git.inc"] })
      yield* bash(
        "mkdir lib && ln -s ../.claude/hooks lib/.git && git config --file .gitmodules submodule.lib.path lib"
      )
      yield* bash("echo changed > .claude/hooks/a; echo '# changed' > git.inc")
      expect([text("workspace/.claude/hooks/a"), text("workspace/git.inc")]).toEqual(["kept", "# changed\n"])
    })
  )

  it.scopedLive("a new repository keeps its harmless settings and loses the rest", () =>
    Effect.gen(function* () {
      const { open, git, exists } = makeWorld()
      const { bash } = yield* open()
      const { text } = yield* bash(
        "git init -q && git remote add origin https://example.com/a.git && git config core.pager evil && echo evil > .git/hooks/pre-commit"
      )
      expect(text).toMatch(/Set aside the settings core\.pager.*\n.*Set aside .*pre-commit/)
      expect([
        git("remote", "get-url", "origin"),
        git("config", "--list").includes("evil"),
        exists("workspace/.git/hooks/pre-commit")
      ]).toEqual(["https://example.com/a.git\n", false, false])
    })
  )
})
