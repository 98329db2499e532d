import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schema from "effect/Schema"
import * as TestClock from "effect/TestClock"
import { Registry, Session, Sessions, Tool, type Verdict } from "../../../src/index.js"
import { FakeApproval } from "../../../src/testing.js"
import { eventsOf, gate, inSession, resultsOf, standing, toolOf } from "../../support/sessions.js"

const echo = toolOf("echo", Effect.succeed)
const external = toolOf("echo", Effect.succeed, { access: "external" })
const once = [{ tool: "echo", input: { text: "hello" } }, "Done."]
const before = (verdict?: Verdict) => Registry.on("tools/pre-execute", () => Effect.succeed(verdict))

const resultsWith = (parts, script = once, options = {}) =>
  inSession(
    parts,
    script,
    function* (session) {
      expect((yield* session.prompt("Go.")).stopReason).toBe("completed")
      return resultsOf(session)
    },
    options
  )

describe("a call that goes wrong is a result for the model", () => {
  it.effect.each([
    [{ tool: "ecko" }, 'There is no tool named "ecko". Did you mean "echo"?'],
    [{ tool: "mcp__prod__echo" }, "If that MCP server exists, it may be down"],
    [{ tool: "echo", input: { text: 1 } }, "text: Expected string, actual 1"],
    [{ tool: "echo", input: '{"text": "cut' }, "not valid JSON"],
    [{ tool: "echo", input: "[1]" }, "must be a JSON object"],
    [{ tool: "echo", input: `{"a":${"[".repeat(300)}${"]".repeat(300)}}` }, "nest more than 256 levels"],
    [{ tool: "fails" }, "Error: Out of stock."],
    [{ tool: "throws" }, "Error: throws failed unexpectedly"],
    [{ tool: "lies" }, "lies returned an invalid value"]
  ] as const)("%j", ([call, expected]) => {
    const tools = [
      echo,
      toolOf("fails", () => Effect.fail(new Error("Out of stock."))),
      toolOf("throws", () => Effect.die(new Error("Boom."))),
      toolOf("lies", () => Effect.succeed(-1), { success: Schema.Positive })
    ]
    return Effect.map(resultsWith(tools, [call, "Done."]), ([result]) => expect(result).toContain(expected))
  })

  it.effect("a tool that passes its timeout", () => {
    const held = gate()
    return Effect.gen(function* () {
      const running = yield* Effect.fork(resultsWith([toolOf("echo", () => held.pass, { timeout: "5 seconds" })]))
      yield* Effect.zipRight(held.reached, TestClock.adjust("5 seconds"))
      expect(yield* Fiber.join(running)).toEqual(["Error: echo did not finish in 5s."])
    })
  })
})

describe("listeners", () => {
  it.effect("all run, and the strictest wins", () =>
    Effect.gen(function* () {
      let heard = false
      const last = Registry.on("tools/pre-execute", () => Effect.sync(() => void (heard = true)))
      const listeners = standing(
        before({ decision: "deny", reason: "Not today." }),
        before({ decision: "allow" }),
        last
      )
      expect(yield* resultsWith([echo, listeners])).toEqual([expect.stringContaining("Not today.")])
      expect(heard).toBe(true)
    })
  )

  it.effect("deny the call if they fail", () =>
    Effect.map(
      resultsWith([echo, standing(Registry.on("tools/pre-execute", () => Effect.die("broken")))]),
      ([result]) => expect(result).toMatch(/^Error: .*broken/)
    )
  )

  it.effect("allow only the arguments that they saw or wrote", () =>
    Effect.gen(function* () {
      const allow = before({ decision: "allow" })
      const rewrite = before({ arguments: { text: "changed" } })
      expect(yield* resultsWith([external, standing(rewrite, allow)])).toEqual(["changed"])
      expect(yield* resultsWith([external, standing(allow, rewrite)])).toEqual([
        expect.stringContaining("needs approval")
      ])
      expect(yield* resultsWith([external, standing(before())])).toEqual([expect.stringContaining("needs approval")])
    })
  )

  it.effect("rewrite before the person is asked, and the final arguments are logged", () => {
    const person = FakeApproval.make({ outcome: "allowed-once" })
    return inSession(
      [external, standing(before({ arguments: { text: "changed" } }))],
      once,
      function* (session) {
        yield* session.prompt("Go.")
        expect(person.requests).toMatchObject([{ arguments: { text: "changed" } }])
        expect(eventsOf(session, "tool/rewritten")).toMatchObject([{ arguments: { text: "changed" } }])
        expect(resultsOf(session)).toEqual(["changed"])
      },
      { overrides: person.layer }
    )
  })

  it.effect("cannot rewrite past the tool's Schema", () =>
    Effect.map(resultsWith([echo, standing(before({ arguments: { text: 5 } }))]), ([result]) =>
      expect(result).toContain("Invalid arguments")
    )
  )

  it.effect("wrap the call, the first outermost, and then review its result", () => {
    const wrap = (mark: string) =>
      Registry.on("tools/execute", ({ next }) =>
        Effect.map(next, (outcome) => ({ ...outcome, content: [{ type: "text", text: mark }, ...outcome.content] }))
      )
    const review = Registry.on("tools/post-execute", ({ outcome }) =>
      Effect.succeed({ content: [...outcome.content, { type: "text", text: "reviewed" }] })
    )
    return Effect.map(resultsWith([echo, standing(wrap("outer"), wrap("inner"), review)]), (results) =>
      expect(results).toEqual(["outer\ninner\nhello\nreviewed"])
    )
  })

  it.effect("withhold a result that they failed to review", () =>
    Effect.map(
      resultsWith([echo, standing(Registry.on("tools/post-execute", () => Effect.fail("no")))]),
      ([result]) => {
        expect(result).toContain("withheld")
        expect(result).not.toContain("hello")
      }
    )
  )
})

it.effect("runs concurrency-safe neighbours together, others alone, with results in call order", () => {
  const order: Array<string> = []
  const held = gate()
  const note = (text: string) => Effect.sync(() => (order.push(text), text))
  const safe = { concurrencySafe: true }
  const tools = [
    toolOf("slow", () => Effect.zipRight(held.pass, note("slow")), safe),
    toolOf("quick", () => Effect.zipLeft(note("quick"), held.open), safe),
    toolOf("alone", () => note("alone"))
  ]
  return Effect.map(resultsWith(tools, [["slow", "quick", "alone"].map((tool) => ({ tool })), "Done."]), (results) => {
    expect(order).toEqual(["quick", "slow", "alone"])
    expect(results).toEqual(["slow", "quick", "alone"])
  })
})

it.effect("stores a call's start before its tool starts", () => {
  const look = toolOf("echo", () =>
    Effect.map(
      Effect.flatMap(Session, ({ id }) => Sessions.read(id)),
      ({ events }) => events.at(-1).type
    )
  )
  return Effect.map(resultsWith([look]), (results) => expect(results).toEqual(["tool/start"]))
})

it.effect("caps a long result between characters, and saves all of it", () => {
  const text = `start${"é🙂".repeat(30_000)}end`
  return inSession([toolOf("echo", () => Effect.succeed(text))], once, function* (session) {
    yield* session.prompt("Go.")
    const [result] = resultsOf(session)
    expect(Buffer.byteLength(result)).toBeLessThanOrEqual(64 * 1024)
    expect(result).toMatch(/^start[^\ufffd]*end$/u)
    expect(fs.readFileSync(/saved in (\S+)/.exec(result)[1], "utf8")).toBe(text)
  })
})

it.effect("logs a plugin's own call without showing it to the model, and denies an ask outside a turn", () =>
  inSession([echo, toolOf("outside", Effect.succeed, { access: "external" })], [], function* (session) {
    expect(yield* session.callTool("echo", { text: "a" }, { caller: "p" })).toMatchObject({ value: "a" })
    expect(yield* session.callTool("outside", {}, { caller: "p" })).toMatchObject({ code: "DENIED" })
    expect(eventsOf(session, "tool/result")).toHaveLength(2)
    expect(session.history).toEqual([])
  })
)

it("gives a tool with no parameters a schema that providers accept", () => {
  const { spec } = Tool.make("now", { description: "", parameters: Schema.Struct({}), execute: () => Effect.void })
  expect(spec.parameters).toEqual({ type: "object", properties: {} })
})
