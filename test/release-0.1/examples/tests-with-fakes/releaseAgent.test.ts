// No network, key or child process. The loop, rules, hook matching and MCP supervision are the real ones.
import { expect, it } from "@effect/vitest"
import { Message, ModelError } from "bridle"
import { FakeApproval, FakeHookRunner, FakeMcpSupervisor, FakeShell, ScriptedModel } from "bridle/testing"
import { Effect, Fiber, TestClock } from "effect"
import { prepareRelease, releaseHost } from "./releaseAgent.js"

const report = (ready: boolean, why: string) => JSON.stringify({ ready, why })

/** A fake for each outside party. A test scripts those that it is about. */
const world = (
  model: ScriptedModel.ScriptedModel,
  { person = FakeApproval.make({ outcome: "allowed-once" }), hooks = FakeHookRunner.make() } = {}
) => {
  const shell = FakeShell.make("12 passed")
  const mcp = FakeMcpSupervisor.make({
    tracker: { tools: { list_tickets: () => "T-1: done", close_ticket: ({ id }) => `Closed ${id}.` } }
  })
  const host = releaseHost([model.layer, person.layer, hooks.layer, shell.layer, mcp.layer])
  const toolResults = () =>
    model.requests.at(-1)?.messages.flatMap(({ role, content }) => (role === "tool" ? Message.textOf(content) : []))
  return { person, hooks, shell, mcp, toolResults, run: Effect.provide(prepareRelease("1.2.0"), host) }
}

const closeTicket = { tool: "mcp__tracker__close_ticket", input: { id: "T-1" } }
const bash = (command: string) => ({ tool: "bash", input: { command, description: "A step of the release" } })

it.effect("reads tickets unasked, and asks before it closes one", () =>
  Effect.gen(function* () {
    const script = [bash("npm test"), { tool: "mcp__tracker__list_tickets" }, closeTicket, report(true, "All done.")]
    const { run, person, shell, mcp } = world(ScriptedModel.make(script))

    expect(yield* run).toEqual({ ready: true, why: "All done." })
    expect(shell.spawned.map(({ command }) => command)).toEqual(["npm test"])
    expect(mcp.calls.map(({ tool }) => tool)).toEqual(["list_tickets", "close_ticket"])
    expect(person.requests.map(({ toolName }) => toolName)).toEqual([closeTicket.tool])
  })
)

it.effect("leaves a ticket open if the person refuses, and tells the model why", () =>
  Effect.gen(function* () {
    const person = FakeApproval.make({ outcome: "rejected", feedback: "It is not merged yet." })
    const { run, mcp, toolResults } = world(ScriptedModel.make([closeTicket, report(false, "T-1.")]), { person })

    yield* run
    expect(mcp.calls).toEqual([])
    expect(toolResults()).toEqual([expect.stringContaining("It is not merged yet.")])
  })
)

it.effect("does not run a command that the guard blocks", () =>
  Effect.gen(function* () {
    const hooks = FakeHookRunner.make({ code: 2, stderr: "Only CI publishes." })
    const { run, shell, toolResults } = world(ScriptedModel.make([bash("npm publish"), report(false, "")]), { hooks })

    yield* run
    expect(hooks.requests).toMatchObject([{ event: "PreToolUse", payload: { tool_input: { command: "npm publish" } } }])
    expect(shell.spawned).toEqual([])
    expect(toolResults()).toEqual([expect.stringContaining("Only CI publishes.")])
  })
)

it.effect("goes on when the guard hangs, without the test waiting for it", () =>
  Effect.gen(function* () {
    const started = yield* Effect.makeLatch()
    const hooks = FakeHookRunner.make(() => Effect.zipRight(started.open, Effect.never))
    const { run, shell } = world(ScriptedModel.make([bash("npm test"), report(true, "")]), { hooks })

    const running = yield* Effect.fork(run)
    yield* started.await
    yield* TestClock.adjust("10 minutes")
    yield* Fiber.join(running)
    expect(shell.spawned).toHaveLength(1)
  })
)

it.effect("fails with the provider's error", () =>
  Effect.gen(function* () {
    const error = new ModelError({ reason: "no-credit", model: "any", message: "Top up the account." })
    const { run } = world(ScriptedModel.make(() => error))
    expect((yield* Effect.flip(run)).message).toBe("Top up the account.")
  })
)
