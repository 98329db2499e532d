import { Effect } from "effect"
import { AskUser, Host, PlanMode, Preset, Sessions } from "../../../src/index.js"
import { FakeApproval, FakeQuestions, ScriptedModel } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"
import { toolOf } from "../../support/sessions.js"

export const allow = { outcome: "allowed-once" } as const
export const deferred = { outcome: "deferred" } as const
export const refund = (text: string) => ({ tool: "refund", input: { text } })

/** Each call of `process` is a new host on the same home. The model makes `calls` once, and then says "Done.". */
export const world = (calls, { parts = [], answer = deferred, options = {} } = {}) => {
  const [home, workspace] = [tempFolder(), tempFolder({ "a.txt": "old\n" })]
  const ran: Array<string> = []
  const tools = [
    toolOf("refund", (text) => Effect.sync(() => (ran.push(text), `refunded ${text}`)), {
      access: "external",
      concurrencySafe: true,
      preview: ({ text }) => Effect.succeed({ kind: "text", text: `Refund ${text}` })
    }),
    toolOf("look", () => Effect.sync(() => (ran.push("look"), "seen")), { access: "read", concurrencySafe: true })
  ]
  const model = ScriptedModel.make(({ messages }) => (messages.some(({ role }) => role === "tool") ? "Done." : calls))
  const process = (body, overrides = []) =>
    Effect.gen(function* () {
      return yield* body()
    }).pipe(
      Effect.scoped,
      Effect.provide(
        Host.layer({
          home,
          workspace,
          model,
          presets: [Preset.make("p", [...tools, AskUser.plugin, PlanMode.plugin, ...parts])],
          overrides: [FakeApproval.make(answer).layer, FakeQuestions.make(deferred).layer, ...overrides],
          ...options
        })
      )
    )
  const ask = (open = {}) =>
    process(function* () {
      return yield* (yield* Sessions.open({ id: "s", ...open })).prompt("Go.")
    })
  const resumed = (body) =>
    process(function* () {
      return yield* body(yield* Sessions.resume("s"))
    })
  return { home, workspace, ran, model, process, ask, resumed }
}
