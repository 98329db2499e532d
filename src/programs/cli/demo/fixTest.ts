import * as Effect from "effect/Effect"
import type { Scene } from "./Scene.js"

const runTest = { tool: "bash", input: { command: "node total.test.mjs", description: "Run the test" } }

export const fixTest: Scene = {
  title: "Fix a failing test",
  needsSandbox: true,
  play: Effect.fnUntraced(function* (stage) {
    yield* stage.write({
      "total.mjs": "export const total = (prices) => prices.reduce((sum, price) => sum - price, 0)\n",
      "total.test.mjs": [
        'import { total } from "./total.mjs"',
        "const got = total([2, 3])",
        'console.log(got === 5 ? "ok: the total is 5" : `FAIL: expected 5, got ${got}`)',
        "process.exitCode = got === 5 ? 0 : 1\n"
      ].join("\n")
    })
    const session = yield* stage.open({
      script: [
        runTest,
        { tool: "read", input: { file_path: "total.mjs" } },
        { tool: "edit", input: { file_path: "total.mjs", old_string: "sum - price", new_string: "sum + price" } },
        runTest,
        "total() subtracted each price. It adds them now, and the test passes."
      ]
    })
    yield* stage.ask(session, "The test fails. Fix it.")
    yield* stage.say(`All of it is in the session's log: ${session.log.length} events, enough to resume or fork it.`)
  })
}
