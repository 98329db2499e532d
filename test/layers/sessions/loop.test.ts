import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Host, Persona, Preset, Sessions, Tool } from "../../../src/index.js"
import { ScriptedModel } from "../../../src/testing.js"
import { resultsOf } from "../../support/sessions.js"

const double = Tool.make("double", {
  description: "Doubles a number.",
  parameters: Schema.Struct({ n: Schema.Number }),
  execute: ({ n }) => Effect.succeed(n * 2)
})

it.scoped("runs a turn of two steps and logs it", () => {
  const model = ScriptedModel.make([{ tool: "double", input: { n: 21 } }, "It is 42."])
  return Effect.gen(function* () {
    const session = yield* Sessions.open()
    const turn = yield* session.prompt("Double 21.")
    expect(turn).toMatchObject({ text: "It is 42.", stopReason: "completed", steps: 2, usage: { inputTokens: 20 } })
    expect(resultsOf(session)).toEqual(["42"])
    expect(model.requests[0].system).toBe("You double.")
    const types = session.log.map(({ type }) => type)
    expect(types.slice(types.indexOf("turn/start")).join(" ")).toBe(
      "turn/start step/start user/message session/title request/header assistant/message tool/call tool/result " +
        "step/end step/start assistant/message step/end turn/end"
    )
  }).pipe(Effect.provide(Host.layer({ model, presets: [Preset.make("p", [Persona.make("You double."), double])] })))
})
