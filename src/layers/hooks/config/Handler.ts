import * as Schema from "effect/Schema"
import { JsonObject } from "../../../services/Message.js"

const Text = Schema.String.pipe(
  Schema.filter((text) => (text.trim() === "" ? "must not be empty" : !text.includes("\0") || "must not hold a NUL"))
)

const Seconds = Schema.Number.pipe(Schema.filter((seconds) => seconds > 0 || "must be a number of seconds above 0"))

const Url = Schema.String.pipe(
  Schema.filter((url) => (/^https?:\/\//i.test(url) && URL.canParse(url)) || "must be an http or https URL")
)

const common = {
  timeout: Schema.optional(Seconds),
  timeoutSec: Schema.optional(Seconds),
  if: Schema.optional(Text),
  onFailure: Schema.optional(Schema.Literal("continue", "block")),
  once: Schema.optional(Schema.Boolean),
  async: Schema.optional(Schema.Boolean),
  asyncRewake: Schema.optional(Schema.Boolean),
  rewakeMessage: Schema.optional(Schema.String),
  rewakeSummary: Schema.optional(Schema.String),
  statusMessage: Schema.optional(Schema.String),
  additionalContextLimit: Schema.optional(Schema.NonNegativeInt)
}

/** Every field that either program has. A dialect says which of them it reads. */
export const Handler = Schema.Union(
  Schema.Struct({
    type: Schema.Literal("command"),
    command: Text,
    args: Schema.optional(Schema.Array(Schema.String)),
    shell: Schema.optional(Schema.Literal("bash", "powershell")),
    ...common
  }),
  Schema.Struct({
    type: Schema.Literal("http"),
    url: Url,
    headers: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.String })),
    allowedEnvVars: Schema.optional(Schema.Array(Schema.String)),
    ...common
  }),
  Schema.Struct({
    type: Schema.Literal("prompt"),
    prompt: Text,
    model: Schema.optional(Schema.String),
    continueOnBlock: Schema.optional(Schema.Boolean),
    ...common
  }),
  Schema.Struct({
    type: Schema.Literal("mcp_tool"),
    server: Text,
    tool: Text,
    input: Schema.optional(JsonObject),
    ...common
  })
)
export type Handler = typeof Handler.Type

export const isBackground = (handler: Handler): boolean => handler.async === true || handler.asyncRewake === true

export const labelOf = (handler: Handler): string => {
  switch (handler.type) {
    case "command":
      return [handler.command, ...(handler.args ?? [])].join(" ")
    case "http": {
      // The rest of a URL may hold a secret, and so may a long part of its path, as in a chat service's webhook.
      const { origin, pathname } = new URL(handler.url)
      return origin + pathname.replace(/[^/]{16,}/g, (part) => (/^[a-z_-]+$/.test(part) ? part : "…"))
    }
    case "prompt":
      return handler.prompt
    case "mcp_tool":
      return `${handler.server}/${handler.tool}`
  }
}
