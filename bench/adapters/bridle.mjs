import * as Effect from "effect/Effect"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { Host, Model, Persona, Preset, Sessions, Tool } from "../../dist/node/index.js"
import { description, maxSteps, persona, toolNames } from "../agent.mjs"
import { job } from "../workers/worker.mjs"

// Bridle imports a provider's package on first use. The peers import theirs at the start, where it is not counted.
const sdk = { messages: "anthropic", responses: "openai" }[job.protocol]
if (sdk) await import(`../../node_modules/@ai-sdk/${sdk}/dist/index.mjs`)

/** With `home`, the log is written there as JSONL. With `onText`, a subscriber gets every delta. */
export default ({ baseURL, protocol, execute, home, onText }) => {
  // The window and the price that pi's adapter is given. Without them Bridle would import its catalogue to look.
  const facts = { contextWindow: 10_000_000, price: { input: 0, output: 0 } }
  const keyed = { baseUrl: baseURL, apiKey: Redacted.make("none"), ...facts }
  const model = {
    chat: () => Model.openaiCompatible("scripted", { baseUrl: baseURL }),
    messages: () => Model.anthropic("scripted", keyed),
    responses: () => Model.openai("scripted", keyed)
  }[protocol]()
  const parameters = Schema.Struct({ n: Schema.Number })
  const tools = toolNames.map((name) =>
    Tool.make(name, { description, parameters, execute: ({ n }) => Effect.promise(async () => execute({ n })) })
  )
  const runtime = ManagedRuntime.make(
    Host.layer({
      model,
      presets: [Preset.make("bench", [Persona.make(persona), ...tools])],
      limits: { maxSteps },
      home
    })
  )
  const watch = (session) =>
    Stream.runForEachChunk(session.events, (events) =>
      Effect.sync(() => {
        for (const { type, data } of events) if (type === "assistant/delta" && data.kind === "text") onText(data.text)
      })
    )

  return (prompt) =>
    Effect.gen(function* () {
      const session = yield* Sessions.open()
      const watching = onText && (yield* Effect.fork(watch(session)))
      const { text } = yield* session.prompt(prompt)
      if (watching) yield* Effect.zipRight(session.close(), watching)
      return text
    }).pipe(Effect.scoped, runtime.runPromise)
}
