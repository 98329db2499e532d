// Whose FiberRefs, async context and turn services a turn has.
import { AsyncLocalStorage } from "node:async_hooks"
import { setImmediate } from "node:timers/promises"
import { describe, expect, it } from "@effect/vitest"
import {
  Config,
  ConfigProvider,
  Context,
  Effect,
  Fiber,
  HashMap,
  Layer,
  ManagedRuntime,
  Option,
  TestClock
} from "effect"
import { ActingUser, Approval, Host, Preset, Session, Sessions } from "../../../src/index.js"
import { InboxLive, SessionGateway, SessionGatewayLive } from "../../../src/server.js"
import { FakeSessionStore, ScriptedModel } from "../../../src/testing.js"
import { eventsOf, gate, resultsOf, toolOf } from "../../support/sessions.js"

class Token extends Session.TurnTag("Token")<Token, string>() {}
const storage = new AsyncLocalStorage<string>()

const seen = Effect.gen(function* () {
  const name = (found) => Option.getOrElse(found, () => "-")
  return [
    name(yield* Config.option(Config.string("WHO"))),
    name(HashMap.get(yield* Effect.logAnnotations, "who")),
    yield* Effect.promise(() => setImmediate().then(() => storage.getStore() ?? "-")),
    name(yield* Effect.serviceOption(Token)),
    name(Option.map(yield* Effect.serviceOption(ActingUser), (user) => user.name))
  ].join(" ")
}).pipe(Effect.orDie)

const as = (who: string, effect) =>
  storage.run(who, () =>
    effect.pipe(
      Effect.withConfigProvider(ConfigProvider.fromMap(new Map([["WHO", who]]))),
      Effect.annotateLogs({ who }),
      Effect.provideService(Token, who),
      Effect.provideService(ActingUser, { name: who, admin: false }),
      Host.bindAsyncContext
    )
  )
const all = (who: string) => Array(5).fill(who).join(" ")

const look = toolOf("look", () => seen)
const ask = toolOf("ask", () => seen, { access: "external" })
/** Calls the tools that the prompt names, one in each step. */
const model = () =>
  ScriptedModel.make(({ messages }) => {
    const start = messages.findLastIndex(({ role }) => role === "user")
    const tool = messages[start].content[0].text.split(" ")[(messages.length - start - 1) / 2]
    return tool === undefined ? "Done." : { tool }
  })
const layerOf = (options = {}, tools = []) =>
  Host.layer({ model: model(), presets: [Preset.make("p", [look, ask, ...tools])], ...options })
const hostOf = (options?, tools?) => Effect.map(Layer.build(layerOf(options, tools)), Context.get(Sessions))
const deferring = Approval.layer(() => Effect.succeed({ outcome: "deferred" }))
const allow = { outcome: "allowed-once" } as const

describe("a turn", () => {
  it.scoped("that is queued behind another's is its own prompter's, and so is its subagent's", () =>
    Effect.gen(function* () {
      const held = gate()
      const delegate = toolOf("delegate", () =>
        Effect.flatMap(Effect.flatMap(Session, Sessions.delegate), (child) =>
          Effect.map(child.prompt("look"), () => resultsOf(child)[0])
        )
      )
      const sessions = yield* hostOf({}, [toolOf("hold", () => Effect.as(held.pass, "held")), delegate])
      const session = yield* as("opener", sessions.open())
      const alice = yield* Effect.fork(as("alice", session.prompt("hold look")))
      yield* held.reached
      yield* as("bob", session.followup("look delegate"))
      const nobody = yield* Effect.fork(session.prompt("look"))
      yield* as("carol", held.open)
      yield* Fiber.joinAll([alice, nobody])
      expect(resultsOf(session).slice(0, 4)).toEqual(["held", all("alice"), all("bob"), all("bob")])
      expect(resultsOf(session)[4]).toMatch(/^- - \S+ - -$/)
      yield* as("dave", session.steer("look"))
      yield* session.idle
      expect(resultsOf(session).at(-1)).toBe(all("dave"))
    })
  )

  it.scoped("stays its prompter's when someone else answers it, and the log says who did", () =>
    Effect.gen(function* () {
      const session = yield* (yield* hostOf({ overrides: deferring })).start()
      const { waiting } = yield* as("alice", session.prompt("ask look"))
      expect(session.unloadable).toBe(false)
      yield* as("boss", session.answer(waiting[0].id, allow))
      expect(resultsOf(session)).toEqual([all("alice"), all("alice")])
      expect(eventsOf(session, "approval/decided")).toMatchObject([{ by: "boss" }])

      const unbound = yield* session.prompt("ask")
      yield* as("boss", session.answer(unbound.waiting[0].id, allow))
      expect(resultsOf(session).at(-1)).toBe(all("-"))
    })
  )

  it.scoped("stays its prompter's when its request expires", () =>
    Effect.gen(function* () {
      const sessions = yield* as("builder", hostOf({ overrides: InboxLive.layer({ answerTimeout: "1 minute" }) }))
      const session = yield* sessions.open()
      yield* as("alice", session.followup("ask look"))
      yield* session.settled
      yield* TestClock.adjust("2 minutes")
      yield* session.idle
      expect(resultsOf(session).at(-1)).toBe(all("alice"))
    })
  )

  it.scoped(
    "has the host's FiberRefs and only its logged services in another process, as has one queued behind it",
    () =>
      Effect.gen(function* () {
        const overrides = [deferring, FakeSessionStore.make().layer]
        const { waiting } = yield* Effect.scoped(
          Effect.gen(function* () {
            const session = yield* (yield* hostOf({ overrides })).open({ id: "s" })
            return yield* Effect.zipLeft(as("alice", session.prompt("ask")), as("bob", session.followup("look")))
          })
        )
        const sessions = yield* as("host", hostOf({ overrides }))
        const session = yield* as("loader", sessions.resume("s"))
        yield* as("boss", session.answer(waiting[0].id, allow))
        yield* session.idle
        expect(resultsOf(session)).toEqual(["host host - - alice", "host host - - bob"])
        expect(JSON.stringify(session.log)).not.toContain("/Token")
      })
  )

  it.scoped("that a server goes on with after a restart has the logged services of the one that was cut", () =>
    Effect.gen(function* () {
      const [held, store] = [gate(), FakeSessionStore.make()]
      const serve = (script) => {
        const options = {
          model: ScriptedModel.make(script),
          requireOwner: true,
          overrides: [InboxLive.layer(), store.layer]
        }
        return Layer.build(
          Layer.provideMerge(SessionGatewayLive.layer(), layerOf(options, [toolOf("hold", () => held.pass)]))
        )
      }
      yield* Effect.gen(function* () {
        const gateway = Context.get(yield* serve([{ tool: "hold" }]), SessionGateway)
        yield* gateway.call("s", "create", { owner: "north" })
        yield* as("alice", gateway.call("s", "prompt", { content: [{ type: "text", text: "Go." }] }))
        yield* held.reached
      }).pipe(Effect.scoped)

      const services = yield* serve([{ tool: "look" }, "Done."])
      yield* Effect.provideService(
        Context.get(services, SessionGateway).call("s", "attend", { startQueue: false }),
        ActingUser,
        { name: "boss", admin: true }
      )
      const session = yield* Context.get(services, Sessions).revive("s", { owner: "north" })
      yield* session.idle
      expect(resultsOf(session).at(-1)).toBe("- - - - alice")
    })
  )

  it.scoped("is refused if a logged service is not JSON", () =>
    Effect.gen(function* () {
      const session = yield* (yield* hostOf()).open()
      const refused = yield* Effect.flip(Effect.provideService(session.prompt("look"), ActingUser, { name: 1n }))
      expect([refused.reason, session.turn]).toEqual(["invalid-option", 0])
    })
  )
})

it("requests that start a cold host together each see their bound context, and unbound ones see none", async () => {
  const context = toolOf("context", () => Effect.promise(async () => storage.getStore() ?? "none"))
  const runtime = ManagedRuntime.make(layerOf({ requireOwner: true }, [context]))
  const request = (owner: string) =>
    Effect.gen(function* () {
      const session = yield* Sessions.open({ owner })
      yield* session.prompt("context context")
      const direct = yield* session.callTool("context", {}, { caller: "test" })
      return [...resultsOf(session), direct.value]
    }).pipe(Effect.scoped)
  const owners = Array.from({ length: 40 }, (_, n) => `t${n}`)
  const isBound = (n: number) => n % 3 !== 1
  const results = await Promise.all(
    owners.map((owner, n) =>
      storage.run(owner, () => runtime.runPromise(isBound(n) ? Host.bindAsyncContext(request(owner)) : request(owner)))
    )
  )
  await runtime.dispose()
  expect(results).toEqual(owners.map((owner, n) => Array(3).fill(isBound(n) ? owner : "none")))
})

it("a bound context does not linger after its effect", async () => {
  const current = Effect.promise(async () => storage.getStore())
  const inner = storage.run("inner", () => Host.bindAsyncContext(current))
  const program = Effect.all([inner, Effect.zipRight(Effect.yieldNow(), current)])
  expect(await storage.run("outer", () => Effect.runPromise(program))).toEqual(["inner", "outer"])
})
