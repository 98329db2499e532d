import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Dynamic from "../../../src/dynamic.js"
import { Host, Message, Preset, Sessions, Tool } from "../../../src/index.js"
import { FakeApproval, ScriptedModel } from "../../../src/testing.js"
import { resultsOf } from "../../support/sessions.js"

export const wordCounter = `const counter = harness.defineTool({
  name: 'count_words', description: 'Count the words in a text.',
  parameters: { text: { type: 'string', required: true } },
  output: { schema: { type: 'integer' }, render: (_args, n) => [{ type: 'text', text: \`\${n} words\` }] },
  execute: async ({ text }) => text.split(/\\s+/).filter(Boolean).length,
})
let seen = 0
return { apply(ctx) {
  harness.registerTool(ctx, counter)
  ctx.on('tools/pre-execute', (_call, next) => { seen += 1; return next() })
  harness.handle('seen', () => ({ seen }))
} }`

/** A host half with one tool for each body. Bodies see `ctx` and `args`, and `setup` runs first in `apply`. */
export const withTools = (bodies: Record<string, string>, inject: Array<string> = [], setup = "") =>
  [
    `return { inject: ${JSON.stringify(inject)}, async apply(ctx) { ${setup}`,
    ...Object.entries(bodies).map(
      ([name, body]) =>
        `ctx.tools.register(harness.defineTool({ name: '${name}', description: 'd', execute: async (args) => { ${body} } }))`
    ),
    "} }"
  ].join("\n")

const echo = Tool.make("echo", {
  description: "Echoes.",
  parameters: Schema.Struct({ text: Schema.String }),
  execute: ({ text }) => Effect.succeed(text)
})

/** A host whose model makes the calls that a test hands it. `parts` join the preset; the rest go to the host. */
export const rig = ({ parts = [], answer = { outcome: "allowed-once" }, overrides = Layer.empty, ...options } = {}) =>
  Effect.gen(function* () {
    const queued = []
    const model = ScriptedModel.make(() => queued.shift() ?? "Done.")
    const approval = FakeApproval.make(answer)
    const presets = [Preset.make("dynamic", [Dynamic.tools, echo, ...parts])]
    const host = yield* Layer.build(
      Host.layer({ model, presets, overrides: Layer.merge(approval.layer, overrides), ...options })
    )
    const runner = yield* Effect.provide(Dynamic.DynamicRunner, host)

    const open = (opening = Sessions.open()) =>
      Effect.gen(function* () {
        const session = yield* Effect.provide(opening, host)
        const plugins = yield* runner.pluginsOf(session)
        const define = (code, pluginId?: string) =>
          plugins.define({
            plugin: pluginId ? { kind: "existing", pluginId } : { kind: "new", idPrefix: "test" },
            name: "Test",
            purpose: "Tests.",
            code: typeof code === "string" ? { host: code } : code
          })
        return {
          session,
          plugins,
          define,
          start: (code, pluginId?: string) =>
            Effect.flatMap(define(code, pluginId), (ids) => plugins.run({ ...ids, by: "model" })),
          /** The model's call, in a turn of its own. Gives what the model is shown. */
          call: (tool: string, input = {}) =>
            session.idle.pipe(
              Effect.tap(() => queued.push({ tool, input })),
              Effect.zipRight(session.prompt("Go.")),
              Effect.map(() => resultsOf(session).at(-1))
            ),
          toolNames: () => session.tools.map(({ name }) => name).filter((name) => !/^(cordis_|echo$)/.test(name)),
          /** What the runner has told the model, once it has been heard. */
          told: Effect.map(session.idle, () =>
            session.history.flatMap((message) =>
              message.role === "user" && message.source.kind === "plugin" ? [Message.textOf(message.content)] : []
            )
          )
        }
      })
    return { ...(yield* open()), open, model, approval, runner }
  })

export const until = (condition: () => boolean) =>
  Effect.repeat(
    Effect.promise(() => new Promise((resolve) => setTimeout(resolve, 5))),
    { until: condition }
  )
