import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Sessions } from "../../../src/index.js"
import { FakeWorkspace } from "../../../src/testing.js"
import { hasSandbox } from "../../support/tools.js"
import { makeRepository, makeWorld } from "./world.js"

type World = ReturnType<typeof makeWorld>

/** One host leaves the call waiting and closes. The next answers it, and gives a way to run more lines there. */
const answerAfterRestart = ({ open }: World, input: object, answer: object) =>
  Effect.gen(function* () {
    const request = yield* Effect.scoped(
      Effect.gen(function* () {
        const { session } = yield* open({ git: "ask", answer: { outcome: "deferred" } })
        return (yield* session.prompt(JSON.stringify({ tool: "bash", input }))).waiting[0]
      })
    )
    const { host, asked } = yield* open({ git: "ask" })
    const session = yield* Effect.provide(Sessions.resume(request.sessionId), host)
    yield* session.answer(request.id, answer)
    const bash = (command: string) => session.prompt(JSON.stringify({ tool: "bash", input: { command } }))
    return { bash, asked, host }
  })

describe.skipIf(!hasSandbox)("an escalation that is answered after a restart", () => {
  const commit = "echo ran >> file && git commit -qam more"

  it.scopedLive.each([
    [{ outcome: "rejected" }, 0, "ask"],
    [{ outcome: "allowed-once" }, 1, "ask"],
    [{ outcome: "allowed-once", grant: true }, 2, "ask"],
    [{ outcome: "allowed-once", always: true }, 2, "write"]
  ] as const)("opens git as far as %j says", ([answer, commits, later]) =>
    Effect.gen(function* () {
      const world = makeRepository()
      const { bash, host } = yield* answerAfterRestart(world, { command: commit }, answer)
      yield* bash(commit)
      expect(world.text("workspace/file")).toBe(`inside${"ran\n".repeat(commits)}`)
      expect(Number(world.git("rev-list", "--count", "HEAD"))).toBe(1 + commits)
      expect((yield* Effect.provide(Sessions.open(), host)).permissions.git).toBe(later)
    })
  )

  it.scopedLive.each([false, true])("opens one folder and no more (for the session: %s)", (grant) =>
    Effect.gen(function* () {
      const world = makeWorld()
      const command = "echo ran >> ../outside/file; echo ran >> ../home/notes"
      const input = { command, add_dir: "../outside", justification: "It is the sibling package." }
      const { bash, asked } = yield* answerAfterRestart(world, input, { outcome: "allowed-once", grant })
      yield* bash(command)
      expect([world.text("outside/file"), world.text("home/notes"), asked]).toEqual([
        `untouched${"ran\n".repeat(grant ? 2 : 1)}`,
        "harmless",
        []
      ])
    })
  )
})

describe.skipIf(!hasSandbox)("an answer of `always` about git", () => {
  const always = { outcome: "allowed-once", always: true } as const
  const commit = JSON.stringify({ tool: "bash", input: { command: "git commit -q --allow-empty -m more" } })

  it.scopedLive("opens nothing if git was set to `read` while the question waited", () =>
    Effect.gen(function* () {
      const { open, git } = makeRepository()
      const { session, host } = yield* open({ git: "ask", answer: { outcome: "deferred" } })
      const [request] = (yield* session.prompt(commit)).waiting
      yield* session.setPermissions({ git: "read" })
      yield* session.answer(request.id, always)
      const next = yield* Effect.provide(Sessions.open(), host)
      expect([session.permissions.git ?? "read", next.permissions.git]).toEqual(["read", "ask"])
      expect(Number(git("rev-list", "--count", "HEAD"))).toBe(1)
    })
  )

  it.scopedLive("holds for its owner alone", () =>
    Effect.gen(function* () {
      const { host } = yield* makeRepository().open({ git: "ask", answer: always })
      const openFor = (owner?: string) => Effect.provide(Sessions.open({ owner }), host)
      yield* (yield* openFor("north")).prompt(commit)
      const later = yield* Effect.forEach(["north", "south", undefined], openFor)
      expect(later.map(({ permissions }) => permissions.git)).toEqual(["write", "ask", "ask"])
    })
  )
})

it.scopedLive("what to ask is worked out from the session's Workspace, and not from the host's disk", () =>
  Effect.gen(function* () {
    const { at, open } = makeWorld()
    const files = { ".git/HEAD": "ref: refs/heads/main", [at("elsewhere/file")]: "there" }
    const { bash, asked } = yield* open({ git: "ask", overrides: FakeWorkspace.make({ files }).layer })
    yield* bash("git commit -m more")
    yield* bash("true", { add_dir: at("elsewhere"), justification: "Why." })
    expect(asked.map(({ escalation }) => escalation)).toMatchObject([{ git: true }, { folder: at("elsewhere") }])
    expect((yield* bash("true", { add_dir: at("outside"), justification: "Why." })).text).toContain(
      "a folder that exists"
    )

    const onlyOnDisk = yield* makeRepository().open({ git: "ask", overrides: FakeWorkspace.make().layer })
    yield* onlyOnDisk.bash("git commit -m more")
    expect(onlyOnDisk.asked).toEqual([])
  })
)
