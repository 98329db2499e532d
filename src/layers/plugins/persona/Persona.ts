import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import { settledSection } from "../../shared/log/settledSection.js"
import { describeNetwork } from "../../shared/network/allowList.js"

const Config = Schema.Struct({
  /** `prefix` is dsh's later name for `text`. */
  text: Schema.optional(Schema.String),
  prefix: Schema.optional(Schema.String),
  /** Goes after every other section. */
  suffix: Schema.optional(Schema.String),
  complete: Schema.optional(Schema.Boolean),
  includeRuntimeContext: Schema.optional(Schema.Boolean)
}).pipe(
  Schema.filter(
    ({ text, prefix }) => (text === undefined) !== (prefix === undefined) || 'give either "text" or "prefix"'
  )
)

export interface Options {
  /** Makes this the whole system prompt: no plugin adds a section. */
  readonly complete?: boolean
  /** Also tells the model its workspace, platform, date and permissions. */
  readonly includeRuntimeContext?: boolean
}

const placeholder = /\{\{\s*(model|cwd)\s*\}\}/g

const fill = (template: string): string | Effect.Effect<string, never, Session> =>
  template.search(placeholder) === -1
    ? template
    : Effect.map(Session, ({ model = "", workspace }) =>
        template.replace(placeholder, (_, name) => (name === "model" ? model : workspace))
      )

const describeRuntime = ({ workspace, header, permissions }: SessionHandle): string =>
  [
    `Workspace: ${workspace}`,
    `Platform: ${process.platform}`,
    `Session started: ${new Date(header.createdAt).toISOString().slice(0, 10)}`,
    `Sandbox: ${permissions.sandbox}. Network: ${describeNetwork(permissions)}.`,
    permissions.approval === "ask"
      ? "Approval policy: ask. A person is asked about calls that need approval."
      : "Approval policy: never. Calls that need approval are refused."
  ].join("\n")

const register = Effect.fnUntraced(function* (config: typeof Config.Type) {
  const { text = config.prefix ?? "", suffix, complete = false, includeRuntimeContext = true } = config
  if (complete) {
    return yield* Registry.section({ name: "persona", complete, text: fill(suffix ? `${text}\n\n${suffix}` : text) })
  }
  yield* Registry.section({ name: "persona", order: 0, text: fill(text) })
  if (suffix !== undefined) yield* Registry.section({ name: "persona-suffix", order: 1000, text: fill(suffix) })
  if (!includeRuntimeContext) return

  // Written once, to keep the request's prefix stable. A change of permissions reaches the model as a message.
  yield* settledSection({ name: "runtime-context", order: 900, text: Effect.map(Session, describeRuntime) })
})

/** The `persona` row. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Registry> = Plugin.make({
  name: "persona",
  config: Config,
  warnings: ({ complete, includeRuntimeContext }) =>
    complete && includeRuntimeContext ? ['"includeRuntimeContext" has no effect beside "complete".'] : [],
  standing: (config) => Layer.scopedDiscard(register(config))
})

/** The start of the system prompt. `{{model}}` and `{{cwd}}` are filled in. */
export const make = (text: string, options: Options = {}): Plugin.Plugin<never, Registry> =>
  plugin.with({ text, includeRuntimeContext: false, ...options })
