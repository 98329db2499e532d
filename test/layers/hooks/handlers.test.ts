// The live runner: real processes, a real HTTP server, and the model and MCP behind their services.
import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, TestClock } from "effect"
import { afterEach, onTestFinished, vi } from "vitest"
import { server } from "../../../src/mcp.js"
import { FakeMcpSupervisor } from "../../../src/testing.js"
import { projectRoot } from "../../support/files.js"
import { eventsOf, resultsOf } from "../../support/sessions.js"
import { afterTurn, bash, deny, dialects, eventually, group, hookWorld, specific, touch } from "./world.js"

afterEach(() => void vi.unstubAllEnvs())

const say = ({ json }) => `echo '${JSON.stringify(json)}'`

/** A zombie, which a container with no init keeps for good, is not running. */
const isRunning = (pid: string) => {
  try {
    process.kill(Number(pid), 0)
    return !fs.existsSync("/proc/self") || !/\) [ZX] /.test(fs.readFileSync(`/proc/${Number(pid)}/stat`, "utf8"))
  } catch {
    return false
  }
}

describe.each(dialects)("commands in %s", (dialect) => {
  const either = (claudeCode, codex) => (dialect === "claude-code" ? claudeCode : codex)
  const guard = (handlers, more = {}) =>
    afterTurn(dialect, { hooks: { PreToolUse: group(handlers) }, script: [touch], ...more })

  it.scopedLive("get the program's shell, input and variables, with secrets scrubbed", () =>
    Effect.gen(function* () {
      for (const name of ["MY_TOKEN", "PASSED_TOKEN", "PLAIN"]) vi.stubEnv(name, "set")
      vi.stubEnv("SHELL", "/bin/bash")
      const world = yield* guard(
        'echo "$0" > shell; cat > stdin; env > env; : "$MY_TOKEN $PASSED_TOKEN $UNSET_TOKEN"',
        {
          script: [bash("true", { workdir: "sub" })],
          files: { "repo/sub/.keep": "" },
          settings: { passEnv: { hooks: ["PASSED_TOKEN"] } }
        }
      )
      expect(world.read("shell")).toBe(either("/bin/sh\n", "/bin/bash\n"))
      expect(world.read("stdin")).toMatch(either(/^\{.*\}\n$/, /^\{.*\}$/))
      // The process itself stays in the workspace, where its files are.
      expect(JSON.parse(world.read("stdin")).cwd).toBe(world.at(either("repo/sub", "repo")))
      const env = Object.fromEntries(
        world
          .read("env")
          .split("\n")
          .map((line) => line.split("="))
      )
      expect(env).toMatchObject({ PASSED_TOKEN: "set", PLAIN: "set" })
      expect([env.MY_TOKEN, env.CLAUDE_ENV_FILE]).toEqual([undefined, undefined])
      expect([env.CLAUDE_PROJECT_DIR, env.CLAUDE_CODE_SESSION_ID, env.CLAUDECODE]).toEqual(
        either([world.at("repo"), world.session.id, "1"], [undefined, undefined, undefined])
      )
      expect(world.warnings).toEqual([expect.stringMatching(/names MY_TOKEN, .*passEnv\.hooks/)])
    })
  )

  it.scopedLive("run side by side, each with its own whole copy of a large input, read or not", () =>
    Effect.gen(function* () {
      const meet = (me, other) => `cat > ${me}; until [ -e ${other} ]; do sleep 0.02; done`
      const content = "x".repeat(500_000)
      const script = [{ tool: "write", input: { file_path: "ran", content } }]
      const world = yield* guard([meet("a", "b"), meet("b", "a"), "exit 2"], { script })
      for (const copy of ["a", "b"]) expect(JSON.stringify(JSON.parse(world.read(copy)).tool_input)).toContain(content)
      expect([world.has("ran"), world.warnings]).toEqual([false, []])
    })
  )

  it.scoped("are ended with their whole group at the deadline, even when stuck before reading", () =>
    Effect.gen(function* () {
      const hooks = { PreToolUse: group({ command: `${say(deny())}; sleep 600 & echo $! > pid; wait`, timeout: 2 }) }
      const script = [{ tool: "write", input: { file_path: "ran", content: "x".repeat(500_000) } }]
      const world = yield* hookWorld(dialect, { hooks, script })
      const turn = yield* Effect.fork(world.session.prompt("go"))
      yield* eventually(() => expect(world.read("pid")).toMatch(/\n/))
      yield* TestClock.adjust("2 seconds")
      yield* Fiber.join(turn)
      expect([isRunning(world.read("pid")), world.has("ran")]).toEqual([false, true])
      expect(world.warnings).toEqual([expect.stringContaining("timed out after 2 s")])
      expect(eventsOf(world.session, "hook/result")).toMatchObject([{ decision: "error", durationMs: 2000 }])
    })
  )

  it.scopedLive("are not held up by a child that keeps the pipe, which lives until the session ends", () =>
    Effect.gen(function* () {
      const world = yield* afterTurn(dialect, {
        hooks: { SessionStart: group("sleep 600 & echo $! > pid; echo house rules") }
      })
      expect(world.seen()).toContain("house rules")
      expect(isRunning(world.read("pid"))).toBe(true)
      yield* world.session.close()
      expect(isRunning(world.read("pid"))).toBe(false)
    })
  )

  it.scopedLive("also finish when the session is opened as a resource, where nothing can be interrupted", () =>
    Effect.map(
      Effect.uninterruptible(afterTurn(dialect, { hooks: { SessionStart: group("echo house rules") } })),
      (world) => expect(world.seen()).toContain("house rules")
    )
  )

  it.scopedLive.skipIf(process.platform !== "linux")(
    "do not wait for a daemon that has left the group but keeps the pipe",
    () =>
      Effect.gen(function* () {
        const daemon = "setsid sh -c 'echo $$ > pid; exec sleep 600' & until [ -s pid ]; do sleep 0.02; done"
        const world = yield* guard(`${daemon}; ${say(deny())}`)
        const pid = Number(world.read("pid"))
        onTestFinished(() => void process.kill(pid))
        yield* world.session.close()
        expect([world.has("ran"), isRunning(world.read("pid"))]).toEqual([false, true])
      })
  )

  it.scopedLive("that are still in the background at the end are ended without a warning", () =>
    Effect.gen(function* () {
      const world = yield* guard({ command: "echo $$ > pid; exec sleep 600", async: true })
      yield* eventually(() => expect(world.read("pid")).toMatch(/\n/))
      yield* world.session.close()
      expect([isRunning(world.read("pid")), world.warnings]).toEqual([false, []])
      expect(eventsOf(world.session, "hook/result")).toMatchObject([{ decision: "cancelled" }])
    })
  )

  it.scopedLive("are refused past the output limit, unless they block", () =>
    Effect.gen(function* () {
      const settings = { limits: { hookOutputBytes: 1000 } }
      const flood = yield* guard("while :; do echo words; sleep 0.001; head -c 999 /dev/zero; done", { settings })
      expect([flood.has("ran"), flood.warnings]).toEqual([true, [expect.stringContaining("limits.hookOutputBytes")]])
      expect((yield* guard(say(deny("x".repeat(2000))), { settings })).has("ran")).toBe(false)
      expect((yield* guard("head -c 2000 /dev/zero >&2; exit 2", { settings })).has("ran")).toBe(false)
    })
  )

  it.scopedLive("are reported when they cannot start or are killed", () =>
    Effect.gen(function* () {
      const world = yield* guard(["./no-such-guard", "kill -9 $$"])
      expect(world.has("ran")).toBe(true)
      expect(world.warnings.join("\n")).toMatch(/exited with code 127/)
      expect(world.warnings.join("\n")).toMatch(/was ended by SIGKILL/)
    })
  )

  it.scopedLive("cc-safety-net blocks git reset --hard, and lets git status through", () =>
    Effect.gen(function* () {
      const program = path.join(projectRoot, "node_modules/cc-safety-net/dist/bin/cc-safety-net.js")
      const command = `"${process.execPath}" "${program}" hook ${either("--coding-cli", "--codex")}`
      const script = [bash("touch ran; git reset --hard"), bash("touch fine; git status")]
      const world = yield* afterTurn(dialect, { hooks: { PreToolUse: group(command, "Bash") }, script })
      expect([world.has("ran"), world.has("fine"), world.warnings]).toEqual([false, true, []])
      expect(resultsOf(world.session)[0]).toMatch(/git reset --hard destroys/i)
    })
  )

  it.scopedLive("in the background decide nothing, and their context joins a later request without causing one", () =>
    Effect.gen(function* () {
      const release = yield* Deferred.make()
      const reply = specific(
        "PreToolUse",
        { permissionDecision: "deny", additionalContext: "late-context" },
        { systemMessage: "late-message" }
      )
      const world = yield* guard({ command: "h", async: true }, { replies: { h: Effect.as(release, reply) } })
      expect([world.has("ran"), world.session.held]).toEqual([true, true])
      yield* Deferred.succeed(release, 0)
      yield* eventually(() => expect(world.session.held).toBe(false))
      expect(world.model.requests).toHaveLength(2)
      yield* world.session.prompt("next")
      expect(world.seen()).toContain("late-context")
      expect([world.seen().includes("late-message"), world.infos]).toEqual(
        either([true, []], [false, ["late-message"]])
      )
    })
  )

  it.scopedLive("in the background are cancelled when the session closes, but SessionEnd's are awaited", () =>
    Effect.gen(function* () {
      const hooks = {
        Stop: group({ command: "slow", async: true }),
        SessionEnd: group({ command: "last", async: true, timeout: 3 })
      }
      const world = yield* afterTurn(dialect, {
        hooks,
        replies: { slow: Effect.never, last: Effect.as(Effect.sleep(10), {}) }
      })
      yield* world.session.close()
      expect(eventsOf(world.session, "hook/result").map(({ point, decision }) => `${point} ${decision}`)).toEqual([
        "SessionEnd pass",
        "Stop cancelled"
      ])
    })
  )

  it.scopedLive("an mcp_tool handler is the user's own call: no approval, no hooks, and its failure is shown", () =>
    Effect.gen(function* () {
      const mcp = FakeMcpSupervisor.make({
        policy: {
          tools: {
            check: () => JSON.stringify(deny().json),
            broken: () => ({ isError: true, content: [{ type: "text", text: "down" }] })
          }
        }
      })
      const input = { line: "run ${tool_input.command}", nested: [{ whole: "${tool_input}" }], number: 1 }
      const handlers = [
        ["policy", "check"],
        ["policy", "broken"],
        ["absent", "check"]
      ].map(([server, tool]) => ({ type: "mcp_tool", server, tool, input }))
      const world = yield* guard(handlers, {
        parts: [server({ serverName: "policy", command: "policy" })],
        overrides: mcp.layer,
        settings: { rules: { ask: ["mcp__*"] } }
      })
      expect(resultsOf(world.session)[0]).toContain("the-reason")
      const whole = either(JSON.stringify(touch.input), { command: touch.input.command })
      expect(mcp.calls[0].args).toEqual({ line: `run ${touch.input.command}`, nested: [{ whole }], number: 1 })
      expect([world.ran().length, eventsOf(world.session, "approval/asked")]).toEqual([3, []])
      expect(world.warnings.sort()).toEqual([
        expect.stringContaining('no MCP server named "absent"'),
        expect.stringContaining("failed: down")
      ])
    })
  )
})
