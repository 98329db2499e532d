import { isIP } from "node:net"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Inbox from "../../../layers/gateway/Inbox.js"
import { layerLogging } from "../../../layers/webhooks/log.js"
import { ConfigError } from "../../../services/ConfigError.js"
import type { Notice } from "../../../services/Notices.js"
import { Schedules } from "../../../services/Schedules.js"
import { Webhooks } from "../../../services/Webhooks.js"
import * as Retention from "../../host/retention/Retention.js"
import * as ConsoleApp from "../../server/ConsoleApp.js"
import { logAsJson } from "../../server/jsonLogs.js"
import * as Server from "../../server/Server.js"
import { hostLayer } from "../hostLayer.js"
import { printLine } from "../output.js"
import type { CliHandler } from "../parsing/command.js"
import { existingFolder } from "../paths.js"
import { profileError } from "../profile.js"
import { loadSetup, type Setup } from "../setup.js"
import { exportTelemetry } from "../telemetry/exportTelemetry.js"
import { backingOf } from "./backing.js"
import { checkRule } from "./checkRule.js"
import { consoleAccess } from "./consoleLink.js"
import { loadSchedules } from "./profileSchedules.js"
import { loadWebhooks } from "./profileWebhooks.js"
import type { ServeFlags } from "./serveFlags.js"

const defaults = { host: "127.0.0.1", port: 3080, drain: 5 }

const seconds = (given: number | undefined): number | undefined => given && given * 1000

const logNotice = ({ level, text, sessionId }: Notice): Effect.Effect<void> =>
  Effect.annotateLogs((level === "warning" ? Effect.logWarning : Effect.logInfo)(text), { session: sessionId })

/** The workspaces in which the API may open sessions. A webhook rule names its own workspace. */
const workspacesOf = (
  given: ReadonlyArray<string>,
  { profile, workspace }: Setup
): Effect.Effect<Array<string>, ConfigError> =>
  Effect.gen(function* () {
    const flagged = yield* Effect.forEach(given, (folder) => existingFolder(folder, "--workspace"))
    const listed = yield* Effect.forEach(profile.values.workspaces ?? [], (folder, index) =>
      Effect.mapError(existingFolder(folder, ""), ({ problem }) =>
        profileError(profile, ["workspaces", index], problem)
      )
    )
    const all = [...new Set([...flagged, ...listed])]
    return all.length > 0 ? all : [workspace]
  })

/** Each part closes in the reverse of this order: intake stops first, then the sessions, left resumable. */
export const serve: CliHandler<ServeFlags> = (input) =>
  Effect.gen(function* () {
    yield* logAsJson
    const setup = yield* loadSetup(input)
    const { host = defaults.host, port = defaults.port, webhookPort } = input
    if (host.trim() === "") return yield* new ConfigError({ field: "--host", problem: "Give an address." })
    const workspaces = yield* workspacesOf(input.workspaces, setup)
    const { token, hide, announce } = consoleAccess(setup.home)
    const { options, sources, rules } = yield* loadWebhooks(setup.profile)
    const schedules = yield* loadSchedules(setup.profile)
    if (webhookPort !== undefined && sources.length === 0) {
      yield* Effect.logWarning("--webhook-port is not used, since the profile has no webhooks.sources.")
    }

    const watchHost = yield* exportTelemetry
    const backing = yield* backingOf(input)
    const overrides = Layer.merge(Inbox.layer({ answerTimeout: seconds(input.answerTimeout) }), backing.overrides)
    const extras = { overrides, onNotice: logNotice, hide, protect: rules.flatMap(({ files }) => files) }
    const core = yield* Layer.build(Layer.merge(hostLayer(setup, { ...extras, subagentApproval: "ask" }), layerLogging))
    yield* Effect.provide(Effect.forEach([...rules, ...schedules], checkRule), core)
    yield* Effect.provide(watchHost, core)
    const drain = seconds(input.drain ?? defaults.drain)
    const gateway = { workspaces, idleTimeout: seconds(input.idleTimeout), drain }
    const { services, settled } = yield* Effect.provide(backing.start(gateway, { ...options, drain }), core)

    yield* Effect.gen(function* () {
      for (const { rule } of rules) yield* Webhooks.register(rule)
      for (const { schedule } of schedules) yield* Schedules.register(schedule)
      const olderThanDays = setup.profile.values.sessions?.retentionDays
      if (olderThanDays !== undefined) yield* Layer.build(Retention.layer({ olderThanDays }))
      const routes = new Map(sources.map(({ path, app }) => [path, app]))
      const allowedHosts = [...input.allowedHosts, ...(isIP(host) === 0 ? [host] : [])]
      const app = yield* ConsoleApp.make({ token: Redacted.make(token), allowedHosts })
      const { main, webhooks } = yield* Server.start({ host, port, webhookPort, sources: routes, app })
      yield* Effect.addFinalizer(() => Effect.logInfo("stopping"))
      yield* settled
      const ready = {
        url: main,
        webhooks,
        sources: [...routes.keys()],
        rules: rules.map(({ rule }) => rule.id),
        schedules: schedules.map(({ schedule }) => schedule.id),
        workspaces
      }
      yield* Effect.annotateLogs(Effect.logInfo("ready"), ready)
      yield* printLine(`console: ${announce(main)}${webhooks ? `\nwebhooks: ${webhooks}` : ""}`)
    }).pipe(Effect.provide(Context.merge(core, services)))
    return yield* Effect.never
  })
