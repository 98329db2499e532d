import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Definition, RunMode } from "../../../services/DynamicPlugin.js"
import type { SessionPlugins } from "../../../services/DynamicRunner.js"
import type { CallInfo, Verdict } from "../../../services/ExtensionPoints.js"
import type { Subject } from "../../../services/Permissions.js"
import * as Tool from "../../../services/Tool.js"
import { describeRun, findPackage, halvesOf, packageOf, previewOf } from "./describe.js"

const OnePlugin = Schema.Struct({ pluginId: Schema.String })
const RunArguments = Schema.Struct({ pluginId: Schema.String, packageId: Schema.String, mode: RunMode })
type RunArguments = typeof RunArguments.Type

/**
 * One label for the plugin and one for each service. A grant has to hold them all, so it covers the versions to come
 * that inject nothing new. The key keeps it from covering a later plugin with the same id.
 */
const subjectOf = (plugins: SessionPlugins, { pluginId, packageId }: RunArguments): Subject => {
  const plugin = plugins.list.find((candidate) => candidate.pluginId === pluginId)
  const target = plugin && packageOf(plugin, packageId)
  if (plugin === undefined || target === undefined) return { kind: "labels", labels: [] }
  const label = `any version of ${pluginId}#${plugin.key}`
  return { kind: "labels", labels: [label, ...target.inject.map((service) => `${label} that injects ${service}`)] }
}

/**
 * Skips the usual approval for a package that is already approved, or has a client half, which the console asks about.
 */
export const approvedElsewhere = (plugins: SessionPlugins, call: CallInfo): Verdict | undefined => {
  const args = call.arguments
  if (call.name !== "cordis_run" || !Schema.is(RunArguments)(args)) return undefined
  const plugin = plugins.list.find(({ pluginId }) => pluginId === args.pluginId)
  const target = plugin && packageOf(plugin, args.packageId)
  return target?.approved || target?.code.client !== undefined ? { decision: "allow" } : undefined
}

export const lifecycleTools = (plugins: SessionPlugins): ReadonlyArray<Tool.Tool> => [
  Tool.make("cordis_define", {
    otherNames: {},
    description:
      "Stores a new plugin, or a new package (version) of an existing one. It checks the syntax and runs nothing: call cordis_run next.",
    parameters: Definition,
    access: "confined",
    execute: (definition) =>
      Effect.gen(function* () {
        const { pluginId, packageId } = yield* plugins.define(definition)
        const { name, purpose, code } = yield* findPackage(yield* plugins.get(pluginId), packageId)
        return { pluginId, packageId, name, purpose, ...halvesOf(code) }
      }),
    render: ({ pluginId, packageId }) => `Defined ${pluginId} ${packageId}. It does not run until cordis_run starts it.`
  }),
  Tool.make("cordis_run", {
    otherNames: {},
    description:
      'Starts a package, once the person approves. Mode "run": the first start, a restart, or a rollback to an older package. Mode "update": change to a new package; if that fails, the old one keeps running.',
    parameters: RunArguments,
    access: "external",
    subject: (args) => subjectOf(plugins, args),
    preview: ({ pluginId, packageId, mode }) =>
      Effect.gen(function* () {
        yield* plugins.check({ pluginId, packageId, mode })
        const plugin = yield* plugins.get(pluginId)
        return yield* previewOf(plugin, yield* findPackage(plugin, packageId))
      }),
    execute: (args) => plugins.run({ ...args, by: "model" }),
    render: describeRun
  }),
  Tool.make("cordis_stop", {
    otherNames: {},
    description: "Stops a plugin and undoes all that it registered. Its packages stay, so it can run again.",
    parameters: OnePlugin,
    access: "confined",
    execute: ({ pluginId }) => Effect.as(plugins.stop(pluginId, "model"), { pluginId }),
    render: ({ pluginId }) => `Stopped ${pluginId}.`
  }),
  Tool.make("cordis_undefine", {
    otherNames: {},
    description: "Stops a plugin and forgets it, with all its packages.",
    parameters: OnePlugin,
    access: "confined",
    execute: ({ pluginId }) => Effect.map(plugins.undefine(pluginId, "model"), (result) => ({ pluginId, ...result })),
    render: ({ pluginId, wasRunning }) => `${wasRunning ? "Stopped and removed" : "Removed"} ${pluginId}.`
  })
]
