import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as TestClock from "effect/TestClock"
import { vi } from "vitest"
import * as Mcp from "../../../src/mcp.js"
import { isRunning, mcpHost, mcpSession, quickly, reaches, readIn, stdioServer } from "../../support/mcp/sessions.js"

const eventually = (check: () => unknown) => Effect.promise(() => vi.waitFor(check, { timeout: 60_000 }))

const withChild = `
  import { spawn } from "node:child_process"
  const child = spawn("sleep", ["600"], { stdio: "inherit" })
  fs.writeFileSync("pids", process.pid + " " + child.pid + "\\n")
`

const pidsOf = (config: { cwd: string }) => readIn(config, "pids").trim().split(" ").map(Number)

it.live("leaves no process behind, after a normal end or a start that never finished", () =>
  Effect.gen(function* () {
    const [working, hung] = [stdioServer(`${withChild} serve()`), stdioServer(withChild, "hung")]
    yield* Effect.gen(function* () {
      const session = yield* (yield* mcpHost([Mcp.server(working), Mcp.server(hung)])).open()
      yield* (yield* Mcp.McpSupervisor.visibleTo(session))[0].settled
      yield* eventually(() => expect([working, hung].flatMap(pidsOf).filter(isRunning)).toHaveLength(4))
    }).pipe(Effect.scoped)
    expect([working, hung].flatMap(pidsOf).filter(isRunning)).toEqual([])
  })
)

it.scopedLive("notices a crash even though a grandchild holds the pipes", () =>
  Effect.gen(function* () {
    const config = stdioServer(`${withChild} serve({ tools: { die: () => process.kill(process.pid, "SIGKILL") } })`)
    const { call } = yield* mcpSession([Mcp.server({ ...config, reconnect: { enabled: false } })])
    expect(yield* call("mcp__srv__die")).toContain("It was ended by SIGKILL.")
    yield* eventually(() => expect(pidsOf(config).filter(isRunning)).toEqual([]))
  })
)

it.scopedLive("reads stderr, and gives its end with the exit code and without secrets", () =>
  Effect.gen(function* () {
    const talkative = stdioServer(`serve({ tools: {
      talk: () => new Promise((resolve) => process.stderr.write("x".repeat(2 ** 20), () => resolve("flushed")))
    } })`)
    const failing = stdioServer('console.error("bad key " + process.env.API_KEY); process.exit(3)', "failing")
    const { call, notices } = yield* mcpSession([
      Mcp.server(talkative),
      Mcp.server({ ...failing, env: { API_KEY: "hunter2-hunter2" }, reconnect: { enabled: false } }),
      Mcp.server({ serverName: "absent", command: "no-such-program -y", reconnect: { enabled: false } })
    ])
    expect(yield* call("mcp__srv__talk")).toBe("flushed")
    expect(notices.find((notice) => notice.includes("failing"))).toContain(
      "It exited with code 3. Its last output:\nbad key [env.API_KEY]"
    )
    expect(notices.find((notice) => notice.includes("absent"))).toMatch(/no-such-program -y.*arguments go in "args"/)
  })
)

it.scopedLive("passes over log lines on stdout, with or without a newline, and stray keys", () =>
  Effect.gen(function* () {
    const config = stdioServer(`
      console.log("hello")
      console.log(JSON.stringify({ level: "info", id: 0 }))
      serve({ tools: {
        noisy: () => (process.stdout.write("loading {1/2}..."), "loaded"),
        sloppy: (_, { id }) => (send({ id, result: text("tidy"), error: null, took: 3 }), never),
        wrong: (_, { id }) => (send({ id, result: 7 }), never)
      } })`)
    const { call, notices } = yield* mcpSession([Mcp.server(config)])
    expect(yield* call("mcp__srv__noisy")).toBe("loaded")
    expect(yield* call("mcp__srv__sloppy")).toBe("tidy")
    expect(yield* call("mcp__srv__wrong")).toContain("Its answer is not a JSON-RPC response.")
    expect(notices).toEqual([])
  })
)

it.scoped("shows what a server printed when its handshake times out", () =>
  Effect.gen(function* () {
    const config = stdioServer(`
      console.log("Press Enter to continue")
      serve({ methods: { initialize: async () => (await ask("ping"), fs.writeFileSync("heard", ""), never) } })`)
    const session = yield* (yield* mcpHost([Mcp.server({ ...config, reconnect: { enabled: false } })])).open()
    const [server] = yield* Mcp.McpSupervisor.visibleTo(session)
    yield* eventually(() => readIn(config, "heard"))
    yield* TestClock.adjust("30 seconds")
    yield* server.settled
    expect(server.status.state).toMatchObject({
      error: "It was not ready in 30s (startupTimeoutMs). Its last output:\nPress Enter to continue"
    })
  })
)

it.scopedLive("gives up on a server that exits after each handshake, and can try it again later", () =>
  Effect.gen(function* () {
    const config = stdioServer(`
      fs.appendFileSync("starts", "x")
      serve({ methods: { "tools/list": () => {
        if (!fs.existsSync("mended")) setImmediate(() => process.exit(0))
        return { tools: [{ name: "t" }] }
      } } })`)
    const { server, session, toolNames } = yield* mcpSession([
      Mcp.server({ ...config, reconnect: { ...quickly, maxAttempts: 2 } })
    ])
    yield* reaches(server, "Failed")
    expect(readIn(config, "starts")).toBe("xxx")
    expect((yield* session.command("/mcp")).text).toBe("srv (stdio): failed. It exited with code 0.")
    expect(toolNames()).toEqual([])

    fs.writeFileSync(path.join(config.cwd, "mended"), "")
    expect((yield* session.command("/mcp reconnect srv")).text).toBe("srv (stdio): connected, 1 tool")
    expect(toolNames()).toEqual(["mcp__srv__t"])
  })
)

it.scopedLive("never sends a call again that may have arrived", () =>
  Effect.gen(function* () {
    const config = stdioServer(`serve({ tools: {
      write: () => (fs.appendFileSync("lines", "one\\n"), process.exit(1)),
      read: () => fs.readFileSync("lines", "utf8")
    } })`)
    const { call } = yield* mcpSession([Mcp.server({ ...config, reconnect: quickly }, { reconnectWait: "1 minute" })])
    expect(yield* call("mcp__srv__write")).toContain("The outcome is unknown: the call may have been carried out.")
    expect(yield* call("mcp__srv__read")).toBe("one\n")
  })
)

it.scoped("asks for progress, which keeps a call alive, and cancels on silence and on interruption", () =>
  Effect.gen(function* () {
    const config = stdioServer(`
      const [running, cancelled] = [[], []]
      serve({
        tools: {
          long: (_, message) => (running.push(message), never),
          report: () => {
            const { progressToken } = running.at(-1).params._meta
            send({ method: "notifications/progress", params: { progressToken, progress: 1 } })
            return "reported"
          },
          tally: () => running.length + " started, " + cancelled.length + " cancelled"
        },
        methods: { "notifications/cancelled": ({ requestId }) => cancelled.push(running.find(({ id }) => id === requestId).id) }
      })`)
    const { call } = yield* mcpSession([Mcp.server({ ...config, toolCallTimeoutMs: 700 })])
    const tally = (expected: string) => Effect.repeat(call("mcp__srv__tally"), { until: (got) => got === expected })

    const long = yield* Effect.fork(call("mcp__srv__long"))
    yield* tally("1 started, 0 cancelled")
    for (let step = 0; step < 6; step++) {
      yield* TestClock.adjust(250)
      yield* call("mcp__srv__report")
    }
    expect(yield* call("mcp__srv__tally")).toBe("1 started, 0 cancelled")
    yield* TestClock.adjust(700)
    expect(yield* long).toContain("It gave no answer or progress for 700ms (toolCallTimeoutMs).")
    expect(yield* call("mcp__srv__tally")).toBe("1 started, 1 cancelled")

    const interrupted = yield* Effect.fork(call("mcp__srv__long"))
    yield* tally("2 started, 1 cancelled")
    yield* Fiber.interrupt(interrupted)
    expect(yield* call("mcp__srv__tally")).toBe("2 started, 2 cancelled")
  })
)

it.scopedLive("gives a server its own env, and none of the host's secrets", () =>
  Effect.gen(function* () {
    vi.stubEnv("HOST_TOKEN", "not for servers")
    yield* Effect.addFinalizer(() => Effect.sync(() => vi.unstubAllEnvs()))
    const config = stdioServer(
      "serve({ tools: { env: () => [process.env.HOST_TOKEN, process.env.OWN_TOKEN, process.env.LANG].join() } })"
    )
    const { call } = yield* mcpSession([Mcp.server({ ...config, env: { OWN_TOKEN: 7 } })])
    expect(yield* call("mcp__srv__env")).toBe(",7,C.UTF-8")
  })
)

it.scopedLive("serves one server's calls while another floods its output", () =>
  Effect.gen(function* () {
    const flooding = Mcp.server({ serverName: "flood", command: "yes" }, { startupTimeout: "1 hour" })
    const working = Mcp.server(stdioServer('serve({ tools: { echo: () => "heard" } })'))
    const [flood, server] = yield* Mcp.McpSupervisor.visibleTo(yield* (yield* mcpHost([flooding, working])).open())
    for (let calls = 0; calls < 20; calls++) expect((yield* server.callTool("echo", {})).content[0].text).toBe("heard")
    expect(flood.status.state._tag).toBe("Connecting")
  })
)
