import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Questions, Sessions, Tool } from "../../../src/index.js"
import { eventsOf, resultsOf } from "../../support/sessions.js"
import { world } from "./world.js"

describe("deferred questions", () => {
  it.effect("are answered in a later process", () =>
    Effect.gen(function* () {
      const questions = [{ id: "q", question: "Which?", options: [{ label: "A" }] }]
      const { ask, resumed } = world({ tool: "ask_user_question", input: { questions } })
      const [{ id, kind }] = (yield* ask()).waiting
      yield* resumed(function* (session) {
        yield* session.answer(id, [{ id: "q", selected: ["A", "not on offer"] }])
        expect([kind, resultsOf(session)]).toEqual(["questions", ['{"answers":[{"id":"q","selected":["A"]}]}']])
      })
    })
  )

  it.effect("end plan mode, when they are a plan's review", () =>
    Effect.gen(function* () {
      const { process, resumed } = world({ tool: "exit_plan_mode", input: { plan: "# Plan" } })
      const { turn } = yield* process(function* () {
        return yield* (yield* Sessions.open({ id: "s" })).command("/plan it")
      })
      yield* resumed(function* (session) {
        yield* session.answer(turn.waiting[0].id, [{ id: "plan", selected: ["Accept"] }])
        expect(eventsOf(session, "plan/mode").at(-1)).toMatchObject({ active: false })
      })
    })
  )

  const twice = (resumable: boolean) =>
    Tool.make("twice", {
      description: "Asks twice.",
      parameters: Schema.Struct({}),
      resumable,
      execute: () =>
        Effect.forEach(["First?", "Second?"], (question) =>
          Effect.flatMap(Questions, ({ ask }) => Effect.map(ask([{ id: "q", question }]), ([{ custom }]) => custom))
        )
    })

  it.effect("are each asked once by a resumable tool that asks twice", () =>
    Effect.gen(function* () {
      const { ask, resumed } = world({ tool: "twice" }, { parts: [twice(true)] })
      const say = ({ waiting }, custom) =>
        resumed((session) => session.answer(waiting[0].id, [{ id: "q", selected: [], custom }]))
      const second = yield* say(yield* ask(), "one")
      expect(second.waiting).toMatchObject([{ questions: [{ question: "Second?" }] }])
      yield* say(second, "two")
      yield* resumed((session) => Effect.sync(() => expect(resultsOf(session)).toEqual(['["one","two"]'])))
    })
  )

  it.effect("are closed with the reason if their tool cannot outlast its process", () =>
    Effect.gen(function* () {
      const { ask, resumed } = world({ tool: "twice" }, { parts: [twice(false)] })
      expect((yield* ask()).stopReason).toBe("completed")
      yield* resumed((session) =>
        Effect.sync(() => {
          expect(resultsOf(session)).toEqual([expect.stringContaining("ends with its process")])
          expect(eventsOf(session, "request/closed")).toMatchObject([{ resolution: { cause: "not-deferrable" } }])
        })
      )
    })
  )
})
