import * as Effect from "effect/Effect"
import { printLine } from "../output.js"
import { sandboxProblem } from "../sandboxCheck.js"
import { approval } from "./approval.js"
import { fixTest } from "./fixTest.js"
import { hookGuard } from "./hookGuard.js"
import { mcp } from "./mcp.js"
import { ownPlugin } from "./ownPlugin.js"
import { planAndSkill } from "./planAndSkill.js"
import { restart } from "./restart.js"
import { sandbox } from "./sandbox.js"
import type { Scene } from "./Scene.js"
import { makeStage } from "./stage.js"
import { undo } from "./undo.js"
import { webhook } from "./webhook.js"

/** In the order of the tour. */
const scenes: ReadonlyArray<Scene> = [
  fixTest,
  undo,
  ownPlugin,
  sandbox,
  approval,
  restart,
  planAndSkill,
  mcp,
  hookGuard,
  webhook
]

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
