import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import { Attachments, Host, Models, Persona, Preset, Sessions, Tool } from "../../../src/index.js"
import type { ModelDefinition, SessionHandle } from "../../../src/index.js"
import * as Model from "../../../src/layers/models/Model.js"
import { anthropicEvents, anthropicServer } from "../../support/anthropicServer.js"
import { chatServer, chunk } from "../../support/chatServer.js"
import type { Script } from "../../support/modelServer.js"
import { responsesEvents, responsesServer } from "../../support/responsesServer.js"

export { Model }

export const apiKey = Redacted.make("sk-test-0123456789")

export const png = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64"
)

const echo = Tool.make("echo", {
  description: "Gives its text back.",
  parameters: Schema.Struct({ text: Schema.optional(Schema.String) }),
  concurrencySafe: true,
  execute: ({ text = "no text" }) => Effect.succeed(text)
})

const look = Tool.make("look", {
  description: "Shows an image.",
  parameters: Schema.Struct({}),
  execute: () => Effect.flatMap(Attachments, (attachments) => attachments.save({ bytes: png, name: "dot.png" })),
  render: (attachment) => ({ content: [{ type: "image", attachment }] })
})

/** Uses a session on the first model, in a host that retries twice without waiting. */
export const inSession = <A, E>(
  models: ModelDefinition | Array<ModelDefinition>,
  use: (session: SessionHandle) => Effect.Effect<A, E>,
  options: Host.Options = {}
) => {
  const [model, ...others] = [models].flat()
  const presets = [Preset.make("test", [Persona.make("You test."), echo, look])]
  return Effect.flatMap(Sessions.open(), use).pipe(
    Effect.scoped,
    Effect.provide(Host.layer({ model, models: others, presets, modelRetry: Schedule.recurs(2), ...options })),
    Effect.runPromise
  )
}

export const converse = (model: ModelDefinition, ...prompts: Array<Parameters<SessionHandle["followup"]>[0]>) =>
  inSession(model, (session) =>
    Effect.map(
      Effect.forEach(prompts, (prompt) => session.prompt(prompt)),
      (turns) => ({ ...turns.at(-1), history: session.history })
    )
  )

export const failureOf = (model: ModelDefinition) => inSession(model, (session) => Effect.flip(session.prompt("Go.")))

export const protocols = [
  {
    name: "Chat Completions",
    serve: (script: Script, options = {}) => chatServer(script, { dialect: "deepseek", ...options }),
    model: (options: Model.Options) => Model.deepseek("deepseek-flash", { apiKey, ...options }),
    unfinished: (text: string) => [chunk({ content: text })],
    cutByLimit: [
      chunk({ tool_calls: [{ index: 0, id: "a", function: { name: "echo", arguments: '{"te' } }] }),
      chunk({}, "length")
    ],
    lateError: { error: { code: 500, message: "runner died" } },
    keepAlive: ": keep-alive\n\n",
    handedBack: '"reasoning_content":"Hmm."'
  },
  {
    name: "Anthropic",
    serve: anthropicServer,
    model: (options: Model.Options) => Model.anthropic("claude-sonnet-5-5", { apiKey, ...options }),
    unfinished: (text: string) => anthropicEvents([text]).slice(0, -2),
    cutByLimit: anthropicEvents([{ tool: "echo", input: '{"te' }], "max_tokens"),
    lateError: { type: "error", error: { type: "overloaded_error", message: "Overloaded" } },
    keepAlive: 'event: ping\ndata: {"type":"ping"}\n\n',
    handedBack: '"thinking":"Hmm.","signature"'
  },
  {
    name: "OpenAI Responses",
    serve: responsesServer,
    model: (options: Model.Options) => Model.openai("gpt-5", { apiKey, ...options }),
    unfinished: (text: string) => responsesEvents([text]).slice(0, -1),
    cutByLimit: responsesEvents([{ tool: "echo", input: '{"te' }], { incomplete: "max_output_tokens" }),
    lateError: { type: "error", sequence_number: 9, code: "server_is_overloaded", message: "Overloaded", param: null },
    keepAlive: 'event: keepalive\ndata: {"type":"keepalive","sequence_number":9}\n\n',
    handedBack: '"encrypted_content":"sealed Hmm."'
  }
]

export const [chat, anthropic, responses] = protocols

/** A protocol's strict mock, and a model that points at it. */
export const start = async (protocol: (typeof protocols)[number], script: Script, options: Model.Options = {}) => {
  const server = await protocol.serve(script)
  return { ...server, model: protocol.model({ baseUrl: server.baseUrl, ...options }) }
}

export const infoOf = (model: ModelDefinition) =>
  Effect.flatMap(Models, (models) => models.get(model.name)).pipe(
    Effect.flatMap((client) => client.info),
    Effect.provide(Host.layer({ model })),
    Effect.runPromise
  )
