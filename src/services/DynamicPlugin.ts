import * as Schema from "effect/Schema"
import { JsonObject } from "./Message.js"
import { runIds, RunMode, RunRequest } from "./RunRequest.js"
import { define, type EventType } from "./SessionEvent.js"

export { RunAnswer, RunMode, RunRequest } from "./RunRequest.js"

const Names = Schema.Array(Schema.String)
const optionalString = Schema.optional(Schema.String)

/** The last four codes are those of a client half's `host.call`. */
export class DynamicError extends Schema.TaggedError<DynamicError>()("DynamicError", {
  code: Schema.Literal(
    "invalid-definition",
    "invalid-query",
    "limit-reached",
    "plugin-missing",
    "package-missing",
    "invalid-mode",
    "transition-in-flight",
    "no-console",
    "host-half-failed",
    "client-half-failed",
    "rejected",
    "cancelled",
    "plugin-not-running",
    "stale-run",
    "method-not-found",
    "handler-error"
  ),
  message: Schema.String
}) {}

export const Code = Schema.Struct({
  host: optionalString.annotations({ description: "The body of an async function that returns a plugin." }),
  client: optionalString.annotations({ description: "The same form, run in the console to show an interface." })
})
export type Code = typeof Code.Type

export const Definition = Schema.Struct({
  plugin: Schema.Union(
    Schema.Struct({
      kind: Schema.Literal("new"),
      idPrefix: Schema.String.pipe(
        Schema.pattern(/^[a-z]{3,6}$/, { description: "3 to 6 lower-case letters that start the plugin's id" })
      )
    }),
    Schema.Struct({ kind: Schema.Literal("existing"), pluginId: Schema.String })
  ),
  name: Schema.String,
  purpose: Schema.String.annotations({ description: "One sentence for the person who approves it." }),
  code: Code
})
export type Definition = typeof Definition.Type

/** One version of a plugin. Only `approved`, `rejected` and `hasRun` ever change. */
export const Package = Schema.Struct({
  packageId: Schema.String,
  name: Schema.String,
  purpose: Schema.String,
  code: Code,
  /** The services that its host half names. It can reach no other. */
  inject: Names,
  /** The person has run it, or approved it or its future versions in a console. */
  approved: Schema.Boolean,
  /** The last answer to a request to run it was no, and the person has not run it since. */
  rejected: Schema.optional(Schema.Boolean),
  hasRun: Schema.optional(Schema.Boolean)
})
export type Package = typeof Package.Type

export const Diagnostic = Schema.Struct({
  phase: Schema.Literal(
    "approval",
    "host-load",
    "host-apply",
    "host-runtime",
    "client-load",
    "client-apply",
    "client-render"
  ),
  message: Schema.String,
  stack: optionalString,
  pluginId: Schema.String,
  packageId: Schema.String,
  pluginRunId: Schema.String
})
export type Diagnostic = typeof Diagnostic.Type

export const HalfStatus = Schema.Literal("absent", "pending", "running", "waiting", "stopped", "failed")
export type HalfStatus = typeof HalfStatus.Type

export const ActiveRun = Schema.Struct({
  pluginRunId: Schema.String,
  packageId: Schema.String,
  /** `handlers` are the methods of `host.call`; `logs` are the last lines written to `console`. */
  host: Schema.Struct({
    status: HalfStatus,
    provides: Names,
    waitingFor: Names,
    handlers: Names,
    logs: Names,
    /** The last failure that the run survived, as of a timer or a handler. */
    lastError: optionalString
  }),
  client: Schema.Struct({ status: HalfStatus, waitingFor: Names, renderFailure: Schema.optional(Diagnostic) })
})
export type ActiveRun = typeof ActiveRun.Type

/** A run that has not yet taken the active one's place. */
export const PendingRun = Schema.Struct({
  pluginRunId: Schema.String,
  packageId: Schema.String,
  mode: RunMode,
  status: Schema.Literal("awaiting-approval", "starting-host", "client-pending")
})
export type PendingRun = typeof PendingRun.Type

export const PluginInfo = Schema.Struct({
  pluginId: Schema.String,
  /** Random. Unlike the id, it is never given to another plugin, so grants name it. */
  key: Schema.String,
  name: Schema.String,
  state: Schema.Literal("defined", "awaiting-approval", "client-pending", "running", "waiting", "stopped", "failed"),
  /** Oldest first. */
  packages: Schema.Array(Package),
  /** The last version that started, whether or not it still runs. */
  currentPackageId: optionalString,
  /** The version that is being tried, or that last failed to start. */
  nextPackageId: optionalString,
  activeRun: Schema.optional(ActiveRun),
  pendingRun: Schema.optional(PendingRun),
  /** Why the last attempt, or the last run, failed. */
  failure: Schema.optional(Diagnostic),
  /** The last lines that the failed run wrote to `console`. */
  failureLogs: Schema.optional(Names)
})
export type PluginInfo = typeof PluginInfo.Type

/** A package with a client half is not running yet when `run` returns. */
export const RunResult = Schema.Union(
  Schema.Struct({
    status: Schema.Literal("running"),
    ...runIds,
    currentPackageId: Schema.String,
    host: ActiveRun.fields.host.pick("status", "provides", "waitingFor"),
    client: ActiveRun.fields.client.pick("status", "waitingFor")
  }),
  Schema.Struct({
    status: Schema.Literal("awaiting-approval", "starting"),
    ...runIds,
    mode: RunMode,
    currentPackageId: optionalString,
    nextPackageId: Schema.String
  })
)
export type RunResult = typeof RunResult.Type

export const Signal = Schema.Struct({ name: Schema.String, count: Schema.Number, json: Schema.String })
export type Signal = typeof Signal.Type

/** Approved code for a page to load. A `pending` one becomes the active run once a page reports it `loaded`. */
export const ClientHalf = Schema.Struct({
  ...runIds,
  name: Schema.String,
  code: Schema.String,
  pending: Schema.Boolean,
  /** The latest that its host half has emitted under each name, as JSON. `count` grows with each. */
  signals: Schema.optional(Schema.Array(Signal))
})
export type ClientHalf = typeof ClientHalf.Type

export const ClientReport = Schema.Union(
  Schema.Struct({ outcome: Schema.Literal("loaded") }),
  Schema.Struct({
    outcome: Schema.Literal("failed"),
    phase: Schema.Literal("client-load", "client-apply", "client-render"),
    message: Schema.String,
    stack: optionalString
  })
)
export type ClientReport = typeof ClientReport.Type

export const HostCall = Schema.Struct({
  pluginId: Schema.String,
  pluginRunId: Schema.String,
  method: Schema.String,
  /** JSON. The handler gets `null` if it is missing. */
  args: Schema.optional(Schema.Unknown)
})
export type HostCall = typeof HostCall.Type

/** Something about this plugin is different now, its requests and client halves included. It may be gone. */
export const Change = Schema.Struct({ sessionId: Schema.String, pluginId: Schema.String })
export type Change = typeof Change.Type

export const Platform = Schema.Literal("host", "client")

export const InspectProvider = Schema.Struct({
  platform: Platform,
  id: Schema.String,
  description: Schema.String,
  methods: Schema.Array(
    Schema.Struct({
      name: Schema.String,
      description: Schema.String,
      inputSchema: JsonObject,
      outputSchema: JsonObject
    })
  )
})
export type InspectProvider = typeof InspectProvider.Type

export const InspectQuery = Schema.Struct({
  platform: Platform,
  provider: Schema.String,
  method: Schema.String,
  input: Schema.optional(JsonObject)
})
export type InspectQuery = typeof InspectQuery.Type

/** Where a client half can render. Consoles and the model's inspection both read this table. */
export const clientSlots = [
  {
    name: "tool.view.cordis",
    kind: "keyed",
    description: 'The card of the run in the transcript. Use the key "self".'
  },
  { name: "settings.section", kind: "list", description: "A section of the plugins panel." }
] as const

/** The CSS variables that a console sets in a client half's frame. */
export const themeTokens = {
  "--bridle-bg": "The page's background.",
  "--bridle-surface": "The background of cards and fields.",
  "--bridle-text": "Text.",
  "--bridle-muted": "Secondary text.",
  "--bridle-border": "Borders and rules.",
  "--bridle-accent": "Links and main buttons.",
  "--bridle-danger": "Errors and destructive buttons."
} as const

/**
 * A request that needs approval is resolved by its answer: `approved` or `rejected`. One that does not is resolved
 * when its start ends: `completed` or `failed`. Either can be `cancelled`.
 */
export const RequestOutcome = Schema.Literal("approved", "completed", "rejected", "cancelled", "failed")
export type RequestOutcome = typeof RequestOutcome.Type

const event = <Data>(type: string, schema: Schema.Schema<Data>): EventType<Data> =>
  define(`cordis/${type}`, schema, { ignorable: true })

/** What a session's log says about its dynamic plugins. None of it holds code. */
export const events = {
  defined: event(
    "defined",
    Schema.Struct({ pluginId: Schema.String, packageId: Schema.String, saved: Schema.optional(Schema.Boolean) })
  ),
  /** Removed, or found gone when the session was resumed. */
  undefined: event("undefined", Schema.Struct({ pluginId: Schema.String })),
  started: event("dynamic-package", Schema.Struct(runIds)),
  stopped: event("dynamic-retract", Schema.Struct(runIds)),
  requested: event("request-run", RunRequest),
  resolved: event("request-run-resolved", Schema.Struct({ requestId: Schema.String, outcome: RequestOutcome }))
} as const
