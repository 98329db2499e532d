import * as Effect from "effect/Effect"
import { printLine } from "../output.js"
import { sandboxProblem } from "../sandboxCheck.js"
import { scenes } from "./scenes.js"
import { makeStage } from "./stage.js"

export const tour: Effect.Effect<void, unknown> = Effect.gen(function* () {
  yield* printLine("A tour of Bridle, offline and in a temporary folder.", "bold")
  yield* printLine("The model's replies are scripted. The tools, sandbox, plugins and log are real.")
  const problem = yield* sandboxProblem
  for (const [index, { title, needsSandbox, play }] of scenes.entries()) {
    yield* printLine(`\n── ${index + 1}. ${title} ──`, "bold")
    if (needsSandbox && problem !== undefined) yield* printLine("Left out: this scene needs the sandbox.", "yellow")
    else yield* Effect.scoped(Effect.flatMap(makeStage, play))
  }
  if (problem !== undefined) yield* printLine(`\n${problem}`, "yellow")
  yield* printLine('\nNext, in your own repository: bridle --model PROVIDER/NAME. "bridle doctor" checks the set-up.')
})
