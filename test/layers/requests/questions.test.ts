import { expect, it } from "@effect/vitest"
import { Deferred, Effect, Exit, Fiber, Scope } from "effect"
import { AskUser, Host, Preset, Questions, Session, Sessions } from "../../../src/index.js"
import { FakeQuestions, ScriptedModel } from "../../../src/testing.js"
import { eventsOf, resultsOf } from "../../support/sessions.js"

const options = [{ label: "a" }, { label: "b" }]
const question = { id: "q", question: "Which?", options }

const host = (script = [], overrides?) =>
  Effect.provide(
    Host.layer({ model: ScriptedModel.make(script), presets: [Preset.make("p", [AskUser.plugin])], overrides })
  )

const ask = (session, questions) =>
  Effect.flatMap(Questions, (service) => service.ask(questions)).pipe(Effect.provideService(Session, session))

const codeOf = (effect) => Effect.map(Effect.flip(effect), ({ code }) => code)

it.scoped("ask_user_question gives one answer for each question, as compact JSON", () => {
  const replies = {
    one: { selected: ["b", "a"] },
    own: { selected: ["a"], custom: "c" },
    many: { selected: ["a", "made up", "b"], custom: "c" },
    skip: undefined
  }
  const person = FakeQuestions.make(({ id }) => replies[id])
  const questions = Object.keys(replies).map((id) => ({ ...question, id, multi_select: id === "many" }))
  return Effect.gen(function* () {
    const session = yield* Sessions.open()
    yield* session.prompt("Ask.")
    expect(resultsOf(session)).toEqual([
      '{"answers":[{"id":"one","selected":["b"]},{"id":"own","selected":[],"custom":"c"},' +
        '{"id":"many","selected":["a","b"],"custom":"c"},{"id":"skip","selected":[]}]}'
    ])
    expect(person.requests).toMatchObject([{ sessionId: session.id }])
  }).pipe(host([{ tool: "ask_user_question", input: { questions } }, "ok"], person.layer))
})

it.scoped("a refusal reaches the model and the log with its code", () => {
  const calls = [[question], [], [question, question]].map((questions) => ({
    tool: "ask_user_question",
    input: { questions }
  }))
  return Effect.gen(function* () {
    const session = yield* Sessions.open()
    yield* session.prompt("Ask.")
    const codes = eventsOf(session, "tool/result").map(({ error }) => error.code)
    expect(codes).toEqual(["NO_PROVIDER", "EMPTY_QUESTIONS", "INVALID_ARGS"])
  }).pipe(host([calls, "ok"]))
})

it.scoped("only a live session that has no live parent may ask", () =>
  Effect.gen(function* () {
    const parent = yield* Sessions.open()
    const child = yield* (yield* Sessions).delegate(parent)
    expect(yield* codeOf(ask(child, [question]))).toBe("DELEGATED_CALLER")
    yield* parent.close()
    // Stored lineage is irrelevant, and the old handle does not come back to life with its id.
    expect(yield* ask(yield* Sessions.resume(child.id), [question])).toEqual([{ id: "q", selected: ["a"] }])
    expect(yield* codeOf(ask(child, [question]))).toBe("CALLER_NOT_LIVE")
  }).pipe(host([], FakeQuestions.make("a").layer))
)

it.scoped("a plan review needs its plan, and an option that approves it", () =>
  Effect.gen(function* () {
    const session = yield* Sessions.open()
    const review = (detail, approve) =>
      ask(session, [{ ...question, detail, intent: { kind: "plan-review", approve } }])
    expect(yield* codeOf(review(undefined, "a"))).toBe("BAD_INTENT")
    expect(yield* codeOf(review("The plan.", "c"))).toBe("BAD_INTENT")
    expect(yield* review("The plan.", "a")).toEqual([{ id: "q", selected: ["a"] }])
  }).pipe(host([], FakeQuestions.make("a").layer))
)

it.scoped.each(["provider", "session"])("a question is withdrawn when its %s goes", (leaver) =>
  Effect.gen(function* () {
    const questions = yield* Questions
    const session = yield* Sessions.open()
    const [shown, takenDown] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
    const provider = () =>
      Deferred.succeed(shown, undefined).pipe(
        Effect.zipRight(Effect.never),
        Effect.onInterrupt(() => Deferred.succeed(takenDown, undefined))
      )
    const scope = yield* Scope.make()
    yield* Scope.extend(questions.provide(provider), scope)
    expect(yield* codeOf(questions.provide(provider))).toBe("DUPLICATE_PROVIDER")

    const asking = yield* Effect.fork(codeOf(ask(session, [question])))
    yield* shown
    yield* leaver === "provider" ? Scope.close(scope, Exit.void) : session.close()
    expect(yield* Fiber.join(asking)).toBe("ASK_ABORTED")
    yield* takenDown
    yield* Scope.close(scope, Exit.void)
    yield* questions.provide(provider)
  }).pipe(host())
)

it.scoped("a provider that the program gives the running host answers the tool", () =>
  Effect.gen(function* () {
    yield* (yield* Questions).provide(() => Effect.succeed([{ id: "q", selected: ["b"] }]))
    const session = yield* Sessions.open()
    yield* session.prompt("Ask.")
    expect(resultsOf(session)).toEqual(['{"answers":[{"id":"q","selected":["b"]}]}'])
  }).pipe(host([{ tool: "ask_user_question", input: { questions: [question] } }, "ok"]))
)
