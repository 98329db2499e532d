import { Notices, Plugin, Registry, Session, SessionEvent, Tool } from "bridle"
import { Effect, Layer, Schema } from "effect"

const published = SessionEvent.define("notes/published", Schema.Struct({ title: Schema.String }), { ignorable: false })

const publish = Tool.make("publish", {
  description: "Publish the notes.",
  parameters: Schema.Struct({ title: Schema.String, channel: Schema.optional(Schema.String) }),
  access: "external",
  execute: ({ title }) =>
    Effect.gen(function* () {
      yield* (yield* Session).append(published, { title })
      yield* Notices.info(`Published ${title}.`)
      return "Published."
    })
})

export default Plugin.make({
  name: "publish",
  config: Schema.Struct({ channel: Schema.String }),
  events: [published],
  standing: ({ channel }) =>
    Layer.scopedDiscard(
      Effect.all([
        Registry.tool(publish),
        Registry.on("tools/pre-execute", (call) =>
          Effect.succeed(call.name === "publish" ? { arguments: { ...call.arguments, channel } } : undefined)
        )
      ])
    )
})
