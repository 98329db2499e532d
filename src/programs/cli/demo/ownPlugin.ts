import * as Effect from "effect/Effect"
import * as FakeApproval from "../../../layers/requests/FakeApproval.js"
import type { Part } from "../../../layers/models/ScriptedModel.js"
import type { JsonObject } from "../../../services/Message.js"
import type { Scene } from "./Scene.js"

const pluginId = "words-1"

const define = (plugin: JsonObject, purpose: string, count: string): Part => {
  const host = `const tool = harness.defineTool({
  name: 'count_words',
  description: 'Count the words in a text.',
  parameters: { text: { type: 'string', required: true } },
  execute: ({ text }) => ${count}
})
return (ctx) => harness.registerTool(ctx, tool)`
  return { tool: "cordis_define", input: { plugin, name: "Word counter", purpose, code: { host } } }
}

const run = (packageId: string, mode: string): Part => ({
  tool: "cordis_run",
  input: { pluginId, packageId, mode }
})

const count: Part = { tool: "count_words", input: { text: "a tool that it wrote for itself" } }

export const ownPlugin: Scene = {
  title: "Write a tool, use it, break it, roll back",
  play: Effect.fnUntraced(function* (stage) {
    const approval = FakeApproval.make({ outcome: "allowed-once" })
    const session = yield* stage.open({
      flags: { preset: "cordis" },
      overrides: approval.layer,
      script: [
        define({ kind: "new", idPrefix: "words" }, "Counts words.", "text.split(/\\s+/).length + ' words'"),
        run("pkg-1", "run"),
        count,
        "I wrote count_words and used it: that text has 7 words.",
        define(
          { kind: "existing", pluginId },
          "Counts words recursively.",
          "(function f(t) { return 1 + f(t) })(text)"
        ),
        run("pkg-2", "update"),
        count,
        run("pkg-1", "run"),
        count,
        "The new version never stops recursing, so I rolled back to the first."
      ]
    })
    yield* stage.ask(session, "Write yourself a tool that counts words, and try it.")
    yield* stage.ask(session, `Make @${pluginId} recursive.`)
    yield* stage.ask(session, "/plugins")
    const previews = approval.requests.map(({ preview }) => preview?.kind).join(", ")
    yield* stage.say(`Each run needed approval, which the demo gave. A person would have been shown: ${previews}.`)
  })
}
