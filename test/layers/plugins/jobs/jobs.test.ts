import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { Bash, Jobs, Message, Session, Sessions } from "../../../../src/index.js"
import { FakeShell } from "../../../../src/testing.js"
import { tempFolder } from "../../../support/files.js"
import { hasSandbox, openTools, uniqueSleep, until } from "../../../support/tools.js"

const background = { run_in_background: true }
const sandbox = hasSandbox ? "workspace-write" : "danger-full-access"

const noticesOf = ({ history }) =>
  history.filter(({ source }) => source?.plugin === "tool-jobs").map(({ content }) => Message.textOf(content))

it.scopedLive("a job outlives its turn, gives each piece of output once, and its end reaches the model", () =>
  Effect.gen(function* () {
    const workspace = tempFolder()
    const { bash, call, session } = yield* openTools(workspace, { sandbox })
    const output = (more = {}) => Effect.map(call("job_output", { job_id: "bash-1", ...more }), ({ text }) => text)
    const command = "echo one; until [ -e go ]; do sleep 0.02; done; echo two >&2; exit 4"
    expect((yield* bash(command, background)).text).toContain("job bash-1")
    const first = yield* Effect.repeat(output({ wait: true, timeout_ms: 20 }), {
      until: (text) => text.includes("one")
    })
    expect([first, session.held]).toEqual(["one\n[status: running]", true])
    expect((yield* call("job_list")).text).toBe(`bash-1 [bash] running — ${command}`)

    fs.writeFileSync(path.join(workspace, "go"), "")
    yield* until(() => session.log.some(({ type }) => type === "agent/inbox/spliced"))
    expect([session.status, session.held]).toEqual(["idle", false])
    expect(yield* output()).toBe("two\n[status: failed, exit code: 4]")
    expect(yield* output()).toBe("(no new output)\n[status: failed, exit code: 4]")
    expect(noticesOf(session)).toEqual([expect.stringMatching(/bash-1 .* has ended: failed, exit code: 4/)])
    expect(yield* output({ job_id: "bash-9" })).toContain("This session's jobs: bash-1")
  })
)

it.scopedLive("unread output keeps its two ends", () =>
  Effect.gen(function* () {
    const { bash, call } = yield* openTools(tempFolder())
    yield* bash("seq 2000000", background)
    const { text } = yield* call("job_output", { job_id: "bash-1", wait: true })
    expect(text).toMatch(/^1\n2\n.*\d{8} bytes left out.*\n2000000\n\[status: completed, exit code: 0\]$/s)
    expect(text.length).toBeLessThan(64 * 1024)
  })
)

it.scopedLive.skipIf(process.platform !== "linux")("job_kill and the session's end leave no process", () =>
  Effect.gen(function* () {
    const { bash, call, session } = yield* openTools(tempFolder(), { sandbox })
    const [first, second] = [uniqueSleep(), uniqueSleep()]
    for (const { command } of [first, second]) yield* bash(`${command} & ${command}; :`, background)
    yield* until(() => first.running() + second.running() === 4)
    expect((yield* call("job_kill", { job_id: "bash-1", reason: "done" })).text).toBe("bash-1 [status: killed, done]")
    expect([first.running(), second.running(), noticesOf(session)]).toEqual([0, 2, []])
    yield* session.close()
    expect(second.running()).toBe(0)
  })
)

it.scopedLive("jobs are bounded, private to their session, and get new ids after a resume", () =>
  Effect.gen(function* () {
    const shell = FakeShell.make({ exitCode: "never" })
    const { bash, host, session } = yield* openTools(tempFolder(), { overrides: shell.layer })
    for (let count = 0; count < 32; count++) yield* bash("serve", background)
    expect((yield* bash("serve", background)).text).toContain("32 jobs are running")
    expect(shell.spawned).toHaveLength(32)

    const jobs = Context.get(host, Jobs)
    expect(yield* Effect.provideService(jobs.list, Session, yield* Effect.provide(Sessions.open(), host))).toEqual([])
    yield* session.close()
    const resumed = yield* Effect.provide(Sessions.resume(session.id), host)
    const failing = jobs.start({ kind: "bash", label: "again", run: () => Effect.fail(new Error("broke")) })
    const ended = Effect.flatMap(failing, ({ id }) => jobs.read(id, "20 seconds"))
    const { job } = yield* Effect.provideService(ended, Session, resumed)
    expect(job).toMatchObject({ id: "bash-33", status: "failed", detail: "broke" })
  })
)

it.scopedLive("no job starts that the model could not read", () =>
  Effect.gen(function* () {
    const shell = FakeShell.make()
    const { bash } = yield* openTools(tempFolder(), { tools: [Bash.plugin], overrides: shell.layer })
    expect((yield* bash("serve", background)).text).toContain("without run_in_background")
    expect(shell.spawned).toEqual([])
  })
)
