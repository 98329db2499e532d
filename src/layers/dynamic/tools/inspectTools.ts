import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type DynamicError, InspectQuery } from "../../../services/DynamicPlugin.js"
import type { SessionPlugins } from "../../../services/DynamicRunner.js"
import type { JsonObject } from "../../../services/Message.js"
import * as Tool from "../../../services/Tool.js"
import { findPackage, halvesOf, runtimeOf, summaryOf } from "./describe.js"

const inspection = {
  otherNames: {},
  access: "read",
  concurrencySafe: true,
  render: (value: unknown) => JSON.stringify(value, null, 2)
} as const

const optionalId = Schema.optionalWith(Schema.String, { nullable: true })

const SelfQuery = Schema.Struct({ pluginId: optionalId, packageId: optionalId }).pipe(
  Schema.filter(
    ({ pluginId, packageId }) => packageId === undefined || pluginId !== undefined || "packageId needs a pluginId"
  )
)

const inspectSelf = (plugins: SessionPlugins, query: typeof SelfQuery.Type): Effect.Effect<JsonObject, DynamicError> =>
  Effect.gen(function* () {
    if (query.pluginId === undefined) return { mode: "plugins", plugins: plugins.list.map(summaryOf) }
    const plugin = yield* plugins.get(query.pluginId)
    if (query.packageId === undefined) {
      const packages = plugin.packages.map(({ packageId, name, purpose, code }) => ({
        packageId,
        name,
        purpose,
        ...halvesOf(code),
        isCurrent: packageId === plugin.currentPackageId,
        isNext: packageId === plugin.nextPackageId
      }))
      return { mode: "plugin", ...summaryOf(plugin), packages }
    }
    const found = yield* findPackage(plugin, query.packageId)
    const { packageId, name, purpose, code } = found
    return {
      mode: "package",
      plugin: summaryOf(plugin),
      packageId,
      name,
      purpose,
      code,
      runtime: runtimeOf(plugin, found)
    }
  })

export const inspectTools = (plugins: SessionPlugins): ReadonlyArray<Tool.Tool> => [
  Tool.make("cordis_inspect_list", {
    ...inspection,
    description: "Lists what cordis_inspect_query can be asked about the runtime that your plugins run in.",
    parameters: Schema.Struct({}),
    execute: () => Effect.sync(() => ({ providers: plugins.providers }))
  }),
  Tool.make("cordis_inspect_query", {
    ...inspection,
    description:
      "Reads the live contracts of the plugin runtime. Host providers and their methods: Service listService {service?}, Event listEvents {event?}, Builtin listBuiltins, Tool listTools.",
    parameters: InspectQuery,
    execute: (query) =>
      Effect.map(plugins.inspect(query), (data) => ({
        platform: query.platform,
        provider: query.provider,
        method: query.method,
        data
      }))
  }),
  Tool.make("cordis_inspect_self", {
    ...inspection,
    description:
      "Lists this session's plugins. With pluginId: that plugin's packages. With packageId too: that package's source, state, last error and console output.",
    parameters: SelfQuery,
    execute: (query) => inspectSelf(plugins, query)
  })
]
