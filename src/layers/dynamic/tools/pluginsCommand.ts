import * as Effect from "effect/Effect"
import { requireAdmin } from "../../../services/ActingUser.js"
import type { Command } from "../../../services/Command.js"
import type { DynamicError, PluginInfo } from "../../../services/DynamicPlugin.js"
import type { SessionPlugins } from "../../../services/DynamicRunner.js"
import type { Session } from "../../../services/Session.js"
import { oneLine } from "../../shared/text/clip.js"
import { describeDiagnostic } from "../runner/RunnerEnvironment.js"
import { describeRun, findPackage, headline, sourceText } from "./describe.js"
import { save } from "./SavedPlugin.js"

const hint = "[list | show ID [PACKAGE] | run ID PACKAGE | save ID NAME | stop ID | remove ID]"

const line = ({ pluginId, state, name, currentPackageId = "-" }: PluginInfo): string =>
  `${pluginId}  ${state}  ${currentPackageId}  ${oneLine(name, 100)}`

const show = (plugin: PluginInfo, packageId: string | undefined): Effect.Effect<string, DynamicError> =>
  Effect.map(
    findPackage(plugin, packageId ?? plugin.currentPackageId ?? plugin.packages.at(-1)?.packageId ?? ""),
    (shown) => {
      const { packages, currentPackageId, failure, activeRun } = plugin
      const logs = activeRun?.host.logs.map((log) => `[cordis:${plugin.pluginId}] ${log}`) ?? []
      return [
        line(plugin),
        ...packages.map(
          (version) => `${version.packageId === currentPackageId ? "*" : " "} ${headline(plugin, version)}`
        ),
        ...(failure ? [describeDiagnostic(failure)] : []),
        ...logs,
        `\nSource of ${shown.packageId}:\n${sourceText(shown.code)}`
      ].join("\n")
    }
  )

/** The person's own controls. They need no model, and pass no listener. */
export const pluginsCommand = (plugins: SessionPlugins): Command<Session> => ({
  name: "plugins",
  description: "List, show, run, save, stop or remove the plugins that the agent wrote",
  hint,
  handler: (args) => {
    const [action = "list", id, packageId, ...extra] = args.split(/\s+/).filter(Boolean)
    const pluginId = id?.replace(/^@/, "")
    const usage = Effect.fail(`Usage: /plugins ${hint}`)
    if (pluginId === undefined) {
      return action === "list"
        ? Effect.succeed(plugins.list.map(line).join("\n") || "This session has no plugins.")
        : usage
    }
    if (action === "save" && packageId !== undefined && extra.length <= 1) {
      const found = Effect.zipRight(requireAdmin("save a plugin"), plugins.get(pluginId))
      return Effect.flatMap(found, (plugin) => save(plugin, packageId, extra[0]))
    }
    if (extra.length > 0) return usage
    if (action === "show") return Effect.flatMap(plugins.get(pluginId), (plugin) => show(plugin, packageId))
    if (packageId !== undefined) {
      return action === "run" ? Effect.map(plugins.run({ pluginId, packageId, by: "person" }), describeRun) : usage
    }
    if (action === "stop") return Effect.as(plugins.stop(pluginId, "person"), `Stopped ${pluginId}.`)
    return action === "remove" ? Effect.as(plugins.undefine(pluginId, "person"), `Removed ${pluginId}.`) : usage
  }
})
