import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import {
  Host,
  Message,
  type ModelRequest,
  Plugin,
  Preset,
  type SessionHandle,
  Sessions,
  Tool
} from "../../src/index.js"
import { ScriptedModel } from "../../src/testing.js"

/** A plugin whose standing part runs these registrations. */
export const standing = <E, R>(...registrations: Array<Effect.Effect<unknown, E, R>>) =>
  Plugin.make({ name: "test", standing: Layer.scopedDiscard(Effect.all(registrations)) })

export const eventsOf = (session: Pick<SessionHandle, "log">, type: string) =>
  session.log.filter((event) => event.type === type).map((event) => event.data)

/** The text of each tool result that the model has been given. */
export const resultsOf = (session: Pick<SessionHandle, "history">) =>
  session.history.flatMap((message) => (message.role === "tool" ? [Message.textOf(message.content)] : []))

/** The text of each user-role message in a request. */
export const userTexts = ({ messages }: Pick<ModelRequest, "messages">) =>
  messages.flatMap((message) => (message.role === "user" ? [Message.textOf(message.content)] : []))

/** A tool with one optional argument, `text`. */
export const toolOf = <A, E, R>(
  name: string,
  execute: (text: string) => Effect.Effect<A, E, R>,
  options: Partial<Tool.Options<{ text?: string }, { text?: string }, A, E, R>> = {}
) =>
  Tool.make(name, {
    description: `The ${name} tool.`,
    parameters: Schema.Struct({ text: Schema.optional(Schema.String) }),
    execute: ({ text = "" }) => execute(text),
    ...options
  })

/** Whoever runs `pass` waits there until `open`. `reached` waits for them to get there. */
export const gate = () => {
  const [reached, opened] = [0, 1].map(() => Deferred.unsafeMake<void>(FiberId.none))
  return {
    pass: Effect.zipRight(Deferred.succeed(reached, undefined), Deferred.await(opened)),
    reached: Deferred.await(reached),
    open: Deferred.succeed(opened, undefined)
  }
}

/** Runs `use` with a session on a preset of these parts, whose model plays this script. */
export const inSession = <A, E>(
  parts: Array<Preset.Part>,
  script: Parameters<typeof ScriptedModel.make>[0],
  use: (session: SessionHandle, model: ScriptedModel.ScriptedModel) => Generator<unknown, A, E>,
  options: object = {}
) => {
  const model = ScriptedModel.make(script)
  return Effect.flatMap(Sessions.open(), (session) => Effect.gen(() => use(session, model) as never)).pipe(
    Effect.scoped,
    Effect.provide(Host.layer({ model, presets: [Preset.make("test", parts as never)], ...options }))
  ) as Effect.Effect<A>
}
