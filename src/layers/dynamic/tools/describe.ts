import * as Effect from "effect/Effect"
import type { Preview } from "../../../services/Approval.js"
import {
  type Code,
  DynamicError,
  type HalfStatus,
  type Package,
  type PluginInfo,
  type RunResult
} from "../../../services/DynamicPlugin.js"
import type { JsonObject } from "../../../services/Message.js"
import { oneLine } from "../../shared/text/clip.js"

export const halvesOf = ({ host, client }: Code): JsonObject => ({
  hasHostHalf: host !== undefined,
  hasClientHalf: client !== undefined
})

export const packageOf = ({ packages }: PluginInfo, id: string | undefined): Package | undefined =>
  packages.find(({ packageId }) => packageId === id)

export const findPackage = (plugin: PluginInfo, packageId: string): Effect.Effect<Package, DynamicError> => {
  const found = packageOf(plugin, packageId)
  const known = plugin.packages.map((candidate) => candidate.packageId).join(", ")
  const message = `Plugin ${plugin.pluginId} has no package "${packageId}". It has: ${known}.`
  return found ? Effect.succeed(found) : new DynamicError({ code: "package-missing", message })
}

/** The package that a change should start from. */
export const basePackage = (plugin: PluginInfo): Package | undefined =>
  packageOf(plugin, plugin.nextPackageId ?? plugin.currentPackageId) ?? plugin.packages.at(-1)

export const summaryOf = (plugin: PluginInfo): JsonObject => {
  const { pluginId, name, packages, state, currentPackageId, nextPackageId, activeRun, pendingRun } = plugin
  return {
    pluginId,
    name,
    packageCount: packages.length,
    state,
    currentPackageId,
    nextPackageId,
    activeRun: activeRun && { pluginRunId: activeRun.pluginRunId, packageId: activeRun.packageId },
    pendingApproval:
      pendingRun?.status === "awaiting-approval"
        ? { pluginRunId: pendingRun.pluginRunId, packageId: pendingRun.packageId, mode: pendingRun.mode }
        : undefined
  }
}

/** How one package stands, which need not be how its plugin does. */
export const runtimeOf = (plugin: PluginInfo, { packageId, code }: Package): JsonObject => {
  const own = <T extends { readonly packageId: string }>(of: T | undefined): T | undefined =>
    of?.packageId === packageId ? of : undefined
  const [active, pending, failure] = [own(plugin.activeRun), own(plugin.pendingRun), own(plugin.failure)]
  const half = (name: keyof Code): JsonObject => {
    const error = failure?.phase.startsWith(name) ? failure : undefined
    const status: HalfStatus = code[name] === undefined ? "absent" : pending ? "pending" : error ? "failed" : "stopped"
    return { status, waitingFor: [], ...active?.[name], error }
  }
  const atRest = failure ? "failed" : packageId === plugin.currentPackageId ? "stopped" : "defined"
  const running = active?.host.status === "waiting" ? "waiting" : "running"
  return {
    state: pending ? plugin.state : active ? running : atRest,
    host: { provides: [], handlers: [], ...half("host") },
    client: half("client")
  }
}

export const describeRun = (result: RunResult): string => {
  const ids = `${result.pluginId} ${result.packageId} (${result.pluginRunId})`
  if (result.status !== "running") {
    return `${ids} is ${result.status}: it has a client half, so it starts in the console. A message will say how that went.`
  }
  const { waitingFor } = result.host
  return waitingFor.length === 0
    ? `${ids} is running.`
    : `${ids} is loaded and waiting for services that nothing provides yet: ${waitingFor.join(", ")}.`
}

export const sourceText = ({ host, client }: Code): string =>
  client === undefined
    ? (host ?? "")
    : [host && `// Host half\n${host}`, `// Client half\n${client}`].filter(Boolean).join("\n\n")

/** The plugin wrote its name and purpose, so they come last, where they cannot pose as the list of services. */
export const headline = ({ pluginId }: PluginInfo, { packageId, name, purpose, inject }: Package): string => {
  const services = inject.map((service) => oneLine(service, 64)).join(", ") || "no services"
  return `${pluginId} ${packageId} injects ${services}. ${oneLine(name, 100)}: ${oneLine(purpose, 1000)}`
}

/** A diff this long is no easier to judge than the source, and is slow to find. */
const maxEditLength = 1000

/** What the person approves: the source, or how it differs from the version that last started. */
export const previewOf = (plugin: PluginInfo, target: Package): Effect.Effect<Preview> =>
  Effect.gen(function* () {
    const title = headline(plugin, target)
    const source = sourceText(target.code)
    const current = packageOf(plugin, plugin.currentPackageId)
    if (current === undefined || sourceText(current.code) === source) return { kind: "source", title, text: source }
    const { createTwoFilesPatch, FILE_HEADERS_ONLY: headerOptions } = yield* Effect.promise(() => import("diff"))
    const [before, after] = [`${sourceText(current.code).trimEnd()}\n`, `${source.trimEnd()}\n`]
    const options = { headerOptions, maxEditLength }
    const text = createTwoFilesPatch(current.packageId, target.packageId, before, after, undefined, undefined, options)
    return text === undefined ? { kind: "source", title, text: source } : { kind: "diff", title, text }
  })
