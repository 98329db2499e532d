import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { expect, it } from "vitest"
import { AutoCompaction, Host, Model, Preset, Sessions, Tool } from "../../../../src/index.js"
import { anthropicServer } from "../../../support/anthropicServer.js"
import { responsesServer } from "../../../support/responsesServer.js"
import { eventsOf } from "../../../support/sessions.js"

const dump = Tool.make("dump", {
  description: "Gives a long text.",
  parameters: Schema.Struct({}),
  execute: () => Effect.succeed("x".repeat(1_500))
})

it.each([
  { name: "claude-sonnet-5-5", serve: anthropicServer, define: Model.anthropic },
  { name: "gpt-5", serve: responsesServer, define: Model.openai }
])("every request to $name is valid through compactions, reasoning included", async ({ name, serve, define }) => {
  let steps = 0
  const server = await serve(({ tools }) =>
    !tools?.length
      ? "A summary."
      : ++steps % 6 === 0
        ? "done"
        : [{ reasoning: "Hm." }, { tool: "dump" }, { tool: "dump" }]
  )
  const model = define(name, {
    baseUrl: server.baseUrl,
    apiKey: Redacted.make("test"),
    contextWindow: 4_000
  })
  const compactions = await Effect.gen(function* () {
    const session = yield* Sessions.open()
    for (const prompt of ["One.", "Two."]) expect((yield* session.prompt(prompt)).text).toBe("done")
    return eventsOf(session, "compaction/done")
  }).pipe(
    Effect.scoped,
    Effect.provide(Host.layer({ model, presets: [Preset.make("p", [AutoCompaction.plugin, dump])] })),
    Effect.runPromise
  )
  expect(compactions.length).toBeGreaterThanOrEqual(2)
  expect(server.refusals).toEqual([])
})
