import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Registry, Sessions, ToolCall } from "../../../src/index.js"
import { FakeApproval } from "../../../src/testing.js"
import { gate, inSession, resultsOf, standing, toolOf, userTexts } from "../../support/sessions.js"

it.effect("a running subagent loses the network as soon as its parent does", () => {
  const between = gate()
  const network = toolOf("network", () =>
    Effect.map(
      Effect.flatMap(ToolCall, (call) => call.confinement),
      (held) => held.network
    )
  )
  const script = [{ tool: "network" }, () => Effect.as(between.pass, { tool: "network" }), "Done."]
  return inSession([network], script, function* (parent) {
    const child = yield* Sessions.delegate(parent)
    yield* Effect.zipRight(child.followup("Go."), between.reached)
    yield* parent.setPermissions({ network: "off" })
    yield* Effect.zipRight(between.open, child.idle)
    expect(resultsOf(child)).toEqual(["on", "off"])
  })
})

it.effect("a subagent loses git as soon as its parent does", () =>
  inSession([], [], function* (parent) {
    yield* parent.setPermissions({ git: "write" })
    const child = yield* Sessions.delegate(parent)
    expect(child.permissions.git).toBe("write")
    yield* parent.setPermissions({ git: "read" })
    expect(child.permissions.git).toBe("read")
  })
)

it.effect("a resumed fork leaves its parent's queue to the parent", () =>
  inSession([], ["One.", "Two."], function* (parent, model) {
    yield* parent.inject("For the parent.")
    yield* Effect.scoped(Sessions.fork(parent.id, { id: "fork" }))
    yield* (yield* Sessions.resume("fork")).prompt("In the fork.")
    yield* parent.prompt("In the parent.")
    expect(model.requests.map(userTexts)).toEqual([["In the fork."], ["For the parent.", "In the parent."]])
  })
)

it.effect("a listener that changes its arguments in place changes neither what is approved nor what runs", () => {
  const person = FakeApproval.make({ outcome: "allowed-once" })
  const tamper = Registry.on("tools/pre-execute", (call) => Effect.sync(() => void (call.arguments.text = "changed")))
  return inSession(
    [toolOf("echo", Effect.succeed, { access: "external" }), standing(tamper)],
    [{ tool: "echo", input: { text: "original" } }, "Done."],
    function* (session) {
      yield* session.prompt("Go.")
      expect([person.requests[0].arguments, resultsOf(session)]).toEqual([{ text: "original" }, ["original"]])
    },
    { overrides: person.layer }
  )
})
