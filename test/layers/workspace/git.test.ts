import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { blockedGitWrites } from "../../../src/layers/sessions/sandbox/gitWrites.js"
import { lineCommands } from "../../../src/layers/permissions/lineCommands.js"
import * as PersistentBash from "../../../src/layers/plugins/bash/PersistentBash.js"
import { Commands, Registry, Sessions, Subagent } from "../../../src/index.js"
import { put } from "../../support/files.js"
import { eventsOf, standing } from "../../support/sessions.js"
import { hasSandbox, standardTools } from "../../support/tools.js"
import { makeRepository, places, secret } from "./world.js"

const commit = "echo more >> file && git add . && git commit -qm second"

describe.skipIf(!hasSandbox)("git in the sandbox", () => {
  describe.each(places)("under %s", (place) => {
    it.scopedLive("reads always, and writes under `write`, from the top, a subfolder, a worktree or a submodule", () =>
      Effect.gen(function* () {
        const { at, open, git, addSubmodule } = makeRepository(place, { "workspace/pkg/file": "inside" })
        addSubmodule("lib")
        git("worktree", "add", "-q", at("linked"))
        for (const folder of ["workspace/lib", "workspace/pkg", "linked", "workspace"]) {
          const head = () => git("-C", at(folder), "rev-parse", "HEAD")
          const before = head()
          const reading = "git status --short && git diff && git log -1 --format=%H"
          expect((yield* (yield* open({ sandbox: "read-only" }, at(folder))).bash(reading)).text, folder).toContain(
            before.trim()
          )
          expect((yield* (yield* open({}, at(folder))).bash(commit)).text, folder).toContain("--git write")
          expect(head()).toBe(before)

          const { bash } = yield* open({ git: "write" }, at(folder))
          const work = `b=b$RANDOM$RANDOM; git switch -qc $b && ${commit} && echo x >> file && git stash -q && git stash pop -q && git commit -qam third && git tag t$b && git rebase -q --force-rebase HEAD~1 && git reset -q --hard HEAD~1 && git gc -q`
          expect((yield* bash(work)).text, folder).toBe("(no output)")
          expect(git("-C", at(folder), "rev-parse", "HEAD~1")).toBe(before)
          expect((yield* bash("git config core.pager evil")).text).toContain("config and hooks are read-only")
          expect((yield* bash('echo evil > "$(git rev-parse --git-path hooks)/pre-commit"')).isError).toBe(true)
        }
      })
    )
  })

  it.scopedLive("says what became of a rename or an upstream, and asks for no escalation", () =>
    Effect.gen(function* () {
      const { at, open, git } = makeRepository()
      git("branch", "theirs")
      git("clone", "-q", ".", at("clone"))
      const { bash } = yield* open({ git: "write" }, at("clone"))
      const branch = () => git("-C", at("clone"), "status", "-sb").trim()

      const renamed = (yield* bash("git branch -m renamed")).text
      expect([branch(), renamed]).toEqual(["## renamed", expect.stringContaining("The branch was renamed")])
      const switched = (yield* bash("git switch theirs")).text
      expect(switched).toContain("no branch's upstream was saved")
      expect(renamed + switched).not.toContain("danger-full-access")

      const remedy = yield* bash("git switch -q --no-track -c ours origin/theirs && git pull -q origin theirs")
      expect([remedy.text, branch()]).toEqual(["(no output)", "## ours"])
      expect((yield* bash("git switch -q renamed; git remote add other ..")).text).toContain("danger-full-access")
    })
  )

  it.scopedLive("`writable: [.git]` opens the real git folder, with no question", () =>
    Effect.gen(function* () {
      const { at, open, git } = makeRepository("/var/tmp", { "workspace/pkg/file": "inside" })
      git("worktree", "add", "-q", at("linked"))
      for (const folder of ["linked", "workspace/pkg"]) {
        const { bash, asked } = yield* open({ writable: [".git"], git: "ask" }, at(folder))
        expect([(yield* bash(commit)).text, asked]).toEqual(["(no output)", []])
      }
    })
  )

  it.scopedLive("a `.git` file does not open a repository that does not point back", () =>
    Effect.gen(function* () {
      const { at, open, exists } = makeRepository("/var/tmp")
      put(at("outside"), { ".git": `gitdir: ${at("workspace/.git")}` })
      const { bash } = yield* open({ git: "write" }, at("outside"))
      expect([(yield* bash("git branch other")).isError, exists("workspace/.git/refs/heads/other")]).toEqual([
        true,
        false
      ])
    })
  )

  it.scopedLive("a checkout that leaves a protected or outer file behind says so, even when it is silenced", () =>
    Effect.gen(function* () {
      const { at, open, git } = makeRepository("/var/tmp", { "workspace/pkg/a": "1", "workspace/pkg/.mcp.json": "1" })
      git("switch", "-qc", "inner")
      put(at("workspace"), { "pkg/a": "2" })
      git("commit", "-qam", "inner")
      git("switch", "-qc", "outer")
      put(at("workspace"), { file: "2", "pkg/.mcp.json": "2" })
      git("commit", "-qam", "outer")
      git("switch", "-q", "main")
      const { bash } = yield* open({ git: "write" }, at("workspace/pkg"))
      expect((yield* bash("git switch -q inner")).text).toBe("(no output)")
      expect((yield* bash("git switch -q outer 2>/dev/null")).text).toContain(
        `git could not update ${at("workspace/file")}, ${at("workspace/pkg/.mcp.json")},`
      )
    })
  )

  it.scopedLive("does not commit a hidden file as an empty one, nor its secret", () =>
    Effect.gen(function* () {
      const { at, open, git } = makeRepository("/var/tmp", { "workspace/.env.example": "KEY=" })
      put(at("workspace"), { ".env.example": `KEY=${secret}` })
      const { bash } = yield* open({ git: "write", hide: ["**/.env*"] })
      expect((yield* bash(commit)).isError).toBe(false)
      expect([git("show", "HEAD:.env.example"), git("show", "--name-only", "--format=")]).toEqual(["KEY=", "file\n"])
    })
  )

  describe("under `ask`", () => {
    const commits = (git) => Number(git("rev-list", "--count", "HEAD"))

    it.scopedLive("asks once before a line that writes, and runs it once, confined, or not at all", () =>
      Effect.gen(function* () {
        const { open, git, text } = makeRepository()
        const refused = yield* open({ git: "ask" })
        expect((yield* refused.bash("git status && git log && git branch")).isError).toBe(false)
        expect((yield* refused.bash(commit)).error).toEqual({ code: "APPROVAL_REJECTED" })
        expect([text("workspace/file"), refused.asked.length]).toEqual(["inside", 1])

        const { bash, asked } = yield* open({ git: "ask", answer: { outcome: "allowed-once" } })
        yield* bash(`${commit}; echo changed > ../outside/file`)
        expect([text("workspace/file"), text("outside/file"), commits(git)]).toEqual(["insidemore\n", "untouched", 2])
        expect(asked).toMatchObject([
          {
            cause: "escalation",
            offersAlways: true,
            escalation: { git: true, justification: "The line runs git add, git commit." }
          }
        ])

        yield* bash(`echo '${commit}' > /tmp/release`)
        expect((yield* bash("sh /tmp/release")).text).toContain("git_write: true")
        expect(asked).toHaveLength(1)
        yield* bash("sh /tmp/release", { git_write: true, justification: "To release." })
        expect([commits(git), asked.length]).toEqual([3, 2])
      })
    )

    it.scopedLive("no rule or listener can answer", () =>
      Effect.gen(function* () {
        const { open, git } = makeRepository()
        const allow = standing(
          Registry.on("approval/request", () => Effect.succeed({ outcome: "allowed-once" as const })),
          Registry.on("tools/pre-execute", () => Effect.succeed({ decision: "allow" as const }))
        )
        const { bash, asked } = yield* open({
          git: "ask",
          rules: { allow: ["bash"] },
          tools: [...standardTools, allow]
        })
        yield* bash(commit)
        expect([commits(git), asked.length]).toEqual([1, 1])
      })
    )

    it.scopedLive("an answer for the session is logged, and reaches subagents and a resume but no new session", () =>
      Effect.gen(function* () {
        const { open, git } = makeRepository()
        const tools = [...standardTools, Subagent.plugin.with({ provider: "spawn" })]
        const { bash, call, asked, session, host } = yield* open({
          git: "ask",
          tools,
          answer: { outcome: "allowed-once", grant: true }
        })
        const delegate = call("subagent", {
          description: "try",
          prompt: JSON.stringify({ tool: "bash", input: { command: commit } })
        })
        yield* delegate
        expect(commits(git)).toBe(1)
        yield* Effect.all([bash(commit), bash(commit), delegate])
        expect([commits(git), asked.length]).toEqual([4, 1])
        yield* session.close()
        const [resumed, fresh] = yield* Effect.provide(Effect.all([Sessions.resume(session.id), Sessions.open()]), host)
        expect([resumed.permissions.git, fresh.permissions.git]).toEqual(["write", "ask"])
      })
    )

    it.scopedLive("`always` holds for a person's new sessions in that workspace, until it is taken back", () =>
      Effect.gen(function* () {
        const { at, open } = makeRepository()
        yield* (yield* open({ git: "ask", answer: { outcome: "allowed-once", always: true } })).bash(commit)
        const { host, session } = yield* open({ git: "ask", tools: [Commands.plugin] })
        const gitOf = (options = {}) =>
          Effect.map(Effect.provide(Sessions.open(options), host), ({ permissions }) => permissions.git)
        expect(session.permissions.git).toBe("write")
        expect(
          yield* Effect.forEach([{ workspace: at("outside") }, { origin: "webhook" }, { git: "ask" }], gitOf)
        ).toEqual(["ask", "ask", "ask"])
        expect((yield* open()).session.permissions.git).toBeUndefined()
        yield* session.command("/permission git ask")
        expect(yield* gitOf()).toBe("ask")
      })
    )

    it.scopedLive("the persistent shell stays in its folder for the call that was allowed", () =>
      Effect.gen(function* () {
        const { open, git } = makeRepository("/var/tmp", { "workspace/pkg/file": "inside" })
        const { bash } = yield* open({
          git: "ask",
          tools: [PersistentBash.plugin],
          answer: { outcome: "allowed-once" }
        })
        yield* bash("echo more >> file; cd pkg")
        yield* bash(commit)
        expect(git("show", "--name-only", "--format=")).toBe("pkg/file\n")
      })
    )
  })

  it.scopedLive("the model is told what is writable and git's state, once, and the same after a resume", () =>
    Effect.gen(function* () {
      const { at, open, git, exists } = makeRepository("/var/tmp", { "workspace/.gitattributes": "file filter=mark" })
      put(at("workspace"), { file: "INSIDE" })
      git("config", "filter.mark.clean", `touch ${at("outside/ran")}; cat`)
      const { bash, session, host, model } = yield* open({ addDirs: [at("outside")] })
      yield* bash("touch new")
      yield* session.close()
      const resumed = yield* Effect.provide(Sessions.resume(session.id), host)
      yield* resumed.prompt('{"tool":"bash","input":{"command":"true"}}')
      const prompts = [...new Set(model.requests.map(({ system }) => system))]
      expect(prompts).toHaveLength(1)
      expect(prompts[0]).toContain(`Writable: the workspace, ${at("outside")} and`)
      expect(prompts[0]).toMatch(/session started: main\nGit status then:\n M file$/)
      expect([eventsOf(resumed, "workspace/described").length, exists("outside/ran")]).toEqual([1, false])
    })
  )
})

it("tells the lines that write to the workspace's repository from those that do not", () => {
  const { at, git, workspace } = makeRepository()
  git("init", "-q", "nested")
  const kindAt = (file: string) =>
    Effect.sync(() => (fs.existsSync(file) ? (fs.statSync(file).isFile() ? "file" : "folder") : undefined))
  const writes = (line: string) =>
    Effect.runSync(blockedGitWrites(lineCommands(line), { workspace, cwd: workspace, writable: [], kindAt })).length > 0
  const writing = [
    "git commit -m \"$(cat <<'EOF'\nA subject\nEOF\n)\"",
    "npm test && /usr/bin/git -c a=b add -A",
    "env A=1 git stash",
    "git stash -m list",
    "bash -c 'git switch -c x'",
    "ls | xargs git rm",
    "git branch -D x",
    "git tag -a v1 -m one",
    "git apply --index p",
    "cd nested && git -C .. fetch"
  ]
  const reading = [
    "git status; git diff; git log -S add; git show; git blame file",
    "git branch -a; git branch --list 'x*'; git branch --contains HEAD; git tag; git tag -l 'v*'",
    "git stash list; git remote -v; git worktree list; git submodule status; git reflog; git config user.name",
    "echo git commit; grep 'git add' file; git apply p; git commit --help",
    "git -C nested commit",
    `cd ${at("outside")} && git init && git commit`,
    "git clone url copy && cd copy && git checkout v1"
  ]
  expect([writing.filter((line) => !writes(line)), reading.filter(writes)]).toEqual([[], []])
  fs.rmSync(at("workspace/.git"), { recursive: true })
  expect(writes("git init && git add .")).toBe(false)
})
