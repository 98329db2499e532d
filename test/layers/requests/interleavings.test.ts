// A seeded, model-based test: random people, faults and restarts against one server's session.
import { expect, it } from "@effect/vitest"
import { Effect, Exit, Layer, Random, Scope, TestClock } from "effect"
import { AskUser, Host, Message, Preset, Sessions, SessionStore, StoreError, Subagent } from "../../../src/index.js"
import { InboxLive, SessionGateway, SessionGatewayLive } from "../../../src/server.js"
import { FakeSessionStore, ScriptedModel } from "../../../src/testing.js"
import { toolOf } from "../../support/sessions.js"

const seeds = Number(process.env.VITEST_SEEDS ?? 40)
const actionsEach = 45
const kinds = ["refund", "refund", "deploy", "look", "ask", "sub"]

/** What a strict provider refuses: a call whose result does not follow at once and in order, or a result with no call. */
const faultIn = (messages) => {
  let awaited: Array<string> = []
  for (const message of messages) {
    if (message.role === "tool" ? awaited.shift() !== message.callId : awaited.length > 0)
      return JSON.stringify(messages)
    if (message.role === "assistant")
      awaited = message.content.flatMap(({ type, id }) => (type === "tool-call" ? [id] : []))
  }
  return awaited.length > 0 ? JSON.stringify(messages) : undefined
}

const dataOf = ({ events }, type: string) => events.filter((event) => event.type === type).map(({ data }) => data)
const ticks = (count: number) => Effect.repeatN(Effect.yieldNow(), count)

/** What outlasts every process: the outside world, and what people were told. */
const makeWorld = () => ({
  calls: 0,
  ran: [] as Array<string>,
  allowed: new Set<string>(),
  accepted: new Map<string, string>(),
  acknowledged: new Set<string>(),
  unacknowledged: new Map<string, object>(),
  faults: [] as Array<string>
})

/** A prompt lists the calls to make. Each gets a tag of its own, so that two runs of one call can be told. */
const replyTo = (world, { messages }) => {
  const last = messages.at(-1)
  const words = last.role === "user" ? Message.textOf(last.content).split(" ") : []
  const calls = words
    .filter((word) => kinds.includes(word))
    .map((kind) => {
      const text = `${kind}-${++world.calls}`
      if (kind === "ask") return { tool: "ask_user_question", input: { questions: [{ id: "q", question: text }] } }
      if (kind === "sub") return { tool: "subagent", input: { description: text, prompt: "refund look deploy" } }
      return { tool: kind, input: { text } }
    })
  return calls.length > 0 ? calls : "Done."
}

/** One server process. After `fuse` more writes it is dead: it stores nothing, and its tools do nothing. */
const start = (world, logs) =>
  Effect.gen(function* () {
    const fake = FakeSessionStore.make(logs)
    const store = yield* Effect.provide(SessionStore, fake.layer)
    const state = { fuse: Infinity }
    const write = (attempt) =>
      Effect.suspend(() => (--state.fuse < 0 ? new StoreError({ reason: "unavailable", message: "Dead." }) : attempt))
    const mortal = {
      ...store,
      create: (session) => write(store.create(session)),
      append: (...args) => Effect.zipRight(Effect.yieldNow(), write(store.append(...args)))
    }
    const act = (text) =>
      Effect.as(
        Effect.zipRight(
          Effect.sync(() => state.fuse >= 0 && world.ran.push(text)),
          ticks(6)
        ),
        "ok"
      )
    const tools = [
      toolOf("refund", act, { access: "external", concurrencySafe: true }),
      toolOf("deploy", act, { access: "external" }),
      toolOf("look", act, { access: "read", concurrencySafe: true })
    ]
    const model = ScriptedModel.make((request) => {
      const fault = faultIn(request.messages)
      if (fault !== undefined) world.faults.push(fault)
      return Effect.as(ticks(2), replyTo(world, request))
    })
    const subagent = Subagent.plugin.with({ provider: "spawn", approval: "ask" })
    const host = Host.layer({
      model,
      presets: [Preset.make("p", [...tools, AskUser.plugin, subagent])],
      overrides: [Layer.succeed(SessionStore, mortal), InboxLive.layer({ answerTimeout: "10 seconds" })],
      onNotice: () => Effect.void
    })
    const scope = yield* Scope.make()
    const context = yield* Layer.buildWithScope(Layer.provideMerge(SessionGatewayLive.layer(), host), scope)
    return { state, fake, context, stop: Scope.close(scope, Exit.void) }
  })

const pick = (items) => Effect.map(Random.nextIntBetween(0, items.length), (index) => items[index])
const call = (operation, input = {}) => Effect.flatMap(SessionGateway, (gateway) => gateway.call("s", operation, input))

const send = (world, messageId: string, request) =>
  Effect.gen(function* () {
    world.unacknowledged.set(messageId, request)
    yield* call(request.how, { messageId, content: [{ type: "text", text: request.text }] })
    world.unacknowledged.delete(messageId)
    world.acknowledged.add(messageId)
  })

const answer = (world, waiting, allow: boolean) =>
  Effect.gen(function* () {
    const { id, kind, request } = waiting
    if (kind === "questions") return yield* call("answerQuestions", { id, answers: [] })
    // Even an answer whose reply is lost may have been stored.
    if (allow) world.allowed.add(request.arguments.text)
    const outcome = allow ? "allowed-once" : "rejected"
    const { accepted, winner } = yield* call("answerApproval", { id, answer: { outcome } })
    const tag = request.arguments.text
    if (world.accepted.has(tag)) expect([accepted, winner.outcome]).toEqual([false, world.accepted.get(tag)])
    else if (accepted) world.accepted.set(tag, outcome)
  })

const actions = (world, step: number) => {
  const prompt = Effect.gen(function* () {
    const words = yield* Effect.replicateEffect(pick(kinds), yield* Random.nextIntBetween(0, 5))
    yield* send(world, `m${step}`, { how: yield* pick(["prompt", "prompt", "steer"]), text: `Do: ${words.join(" ")}` })
  })
  const answerOne = Effect.gen(function* () {
    const waiting = yield* pick(yield* Sessions.waiting())
    if (waiting === undefined) return
    for (let times = yield* pick([1, 1, 2]); times > 0; times--)
      yield* answer(world, waiting, yield* pick([true, true, false]))
  })
  const unload = Effect.flatMap(
    Sessions.live,
    Effect.forEach((session) => (session.unloadable ? session.close() : Effect.void))
  )
  const withdraw = Effect.flatMap(call("queue"), ({ messages }) =>
    Effect.flatMap(pick(messages), (queued) => call("removeQueued", { messageId: queued?.message.id ?? "none" }))
  )
  return [prompt, prompt, answerOne, answerOne, answerOne, answerOne, answerOne, unload, unload, withdraw].concat(
    step % 3 === 0 ? [call("stop"), TestClock.adjust("6 seconds")] : []
  )
}

/** Says yes to everything, until nothing is left to do. */
const drain = (world) =>
  Effect.gen(function* () {
    for (const [messageId, request] of world.unacknowledged) yield* send(world, messageId, request)
    for (let round = 0; round < 500; round++) {
      yield* call("startQueue")
      const last = yield* (yield* Sessions.revive("s")).settled
      if (last?.waiting === undefined) return
      for (const waiting of yield* Sessions.waiting()) yield* answer(world, waiting, true)
      yield* ticks(5)
    }
    throw new Error("The session never came to an end.")
  })

const check = (world, logs) => {
  expect(world.faults).toEqual([])
  expect(world.ran.filter((tag, index) => world.ran.indexOf(tag) !== index)).toEqual([])
  expect(world.ran.filter((tag) => !tag.startsWith("look") && !world.allowed.has(tag))).toEqual([])
  expect(world.ran.filter((tag) => world.accepted.get(tag) === "rejected")).toEqual([])

  const root = logs.find(({ header }) => header.id === "s")
  const fates = [
    ...dataOf(root, "user/message").map(({ id }) => id),
    ...dataOf(root, "agent/inbox/spliced").flatMap(({ removed, cause }) => (cause ? removed : []))
  ]
  expect(fates.filter((id) => world.acknowledged.has(id)).sort()).toEqual([...world.acknowledged].sort())
  for (const [opens, closes] of [
    ["turn/start", "turn/end"],
    ["approval/asked", "approval/decided"],
    ["request/opened", "request/closed"]
  ]) {
    expect(dataOf(root, closes)).toHaveLength(dataOf(root, opens).length)
  }

  for (const log of logs) {
    const started = dataOf(log, "tool/start").map(({ callId }) => callId)
    const tags = new Map(dataOf(log, "tool/call").map(({ callId, arguments: text }) => [callId, JSON.parse(text).text]))
    for (const { message } of dataOf(log, "tool/result")) {
      const [text, tag] = [Message.textOf(message.content), tags.get(message.callId)]
      if (text.includes("outcome is unknown")) expect(started).toContain(message.callId)
      else if (tag !== undefined) expect([tag, text, world.ran.includes(tag)]).toEqual([tag, text, text === "ok"])
      // Only a Stop keeps a call that was approved from starting.
      if (world.accepted.get(tag) === "allowed-once" && !started.includes(message.callId))
        expect(text).toContain("stopped the turn")
    }
  }
}

const play = Effect.gen(function* () {
  const world = makeWorld()
  let server = yield* start(world, [])
  const inServer = (effect) => Effect.suspend(() => Effect.provide(effect, server.context))
  const restart = Effect.gen(function* () {
    yield* server.stop
    server = yield* start(world, server.fake.sessions)
  })
  yield* inServer(call("create"))

  for (let step = 0; step < actionsEach; step++) {
    const fate = yield* Random.nextIntBetween(0, 14)
    if (fate === 0) yield* restart
    if (fate < 3 && fate > 0) server.state.fuse = Math.min(server.state.fuse, yield* Random.nextIntBetween(0, 5))
    // A server that is dying refuses requests, and one that has just started may still be loading the session.
    yield* Effect.ignore(inServer(yield* pick(actions(world, step))))
    yield* ticks(yield* pick([0, 3, 10, 60, 200]))
    if (server.state.fuse < 0) yield* restart
  }
  server.state.fuse = -1
  yield* restart
  yield* inServer(drain(world))
  yield* server.stop
  check(world, server.fake.sessions)
  return world
})

it.effect("no call runs twice or unapproved, no message is lost, and every history is valid", () =>
  Effect.gen(function* () {
    let approvedRuns = 0
    for (let seed = 1; seed <= seeds; seed++) {
      const { ran } = yield* Effect.withRandom(play, Random.make(seed)).pipe(
        Effect.tapErrorCause(() => Effect.logError(`Seed ${seed} failed.`))
      )
      approvedRuns += ran.filter((tag) => !tag.startsWith("look")).length
    }
    expect(approvedRuns).toBeGreaterThan(seeds * 3)
  })
)
