import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import {
  type ClientHalf,
  type ClientReport,
  type Definition,
  DynamicError,
  events,
  type HostCall,
  type InspectProvider,
  type InspectQuery,
  type PluginInfo,
  type RunAnswer,
  type RunResult
} from "../../../services/DynamicPlugin.js"
import type { Actor, ExposedService, RunOptions, SessionPlugins } from "../../../services/DynamicRunner.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { checkDefinition } from "./checkDefinition.js"
import { inspect, inspectProviders } from "./inspection.js"
import { LivePlugin } from "./LivePlugin.js"
import { packageAskedFor } from "./Rejections.js"
import type { Run } from "./Run.js"
import { fromExposed } from "./ServiceTable.js"
import { describeDiagnostic, record, type RunnerEnvironment, tell } from "./RunnerEnvironment.js"

type Of<Member extends "define" | "run" | "undefine" | "answer" | "expose"> = ReturnType<SessionPlugins[Member]>

const refuse = (code: DynamicError["code"], message: string): Effect.Effect<never, DynamicError> =>
  new DynamicError({ code, message })

const halfOf = ({ ids, version, signals }: Run, pending: boolean): Array<ClientHalf> =>
  version.code.client === undefined
    ? []
    : [
        {
          ...ids,
          name: version.name,
          code: version.code.client,
          pending,
          ...(signals.size > 0 && { signals: [...signals.values()] })
        }
      ]

const maxReportLength = 4000

/** One session's dynamic plugins. */
export class Plugins implements SessionPlugins {
  readonly byId = new Map<string, LivePlugin>()
  /** Runs that the person started, by the waiting call that asked for them. */
  readonly #startedFor = new Map<string, Deferred.Deferred<RunResult, DynamicError>>()
  /** Keeps the session loaded while it has a plugin, since unloading would lose the plugin. */
  #hold: Scope.CloseableScope | undefined

  constructor(
    private readonly around: RunnerEnvironment,
    /** Brings the plugins that inject services up to date. */
    private readonly settle: Effect.Effect<void>
  ) {}

  get list(): ReadonlyArray<PluginInfo> {
    return [...this.byId.values()].map(({ info }) => info)
  }

  #find(pluginId: string): Effect.Effect<LivePlugin, DynamicError> {
    return Effect.suspend(() => {
      const plugin = this.byId.get(pluginId)
      if (plugin !== undefined) return Effect.succeed(plugin)
      const known = [...this.byId.keys()].join(", ") || "none"
      return refuse("plugin-missing", `There is no plugin "${pluginId}" in this session. Its plugins: ${known}.`)
    })
  }

  get(pluginId: string): Effect.Effect<PluginInfo, DynamicError> {
    return Effect.map(this.#find(pluginId), ({ info }) => info)
  }

  define(definition: Definition): Of<"define"> {
    return this.#define(definition, false)
  }

  startSaved(definition: Definition): Effect.Effect<void, DynamicError, Scope.Scope> {
    return Effect.acquireRelease(this.#define(definition, true), ({ pluginId }) =>
      this.around.session.status === "closed" ? Effect.void : Effect.ignore(this.undefine(pluginId, "model"))
    ).pipe(
      Effect.flatMap((ids) => this.run({ ...ids, by: "person" })),
      Effect.asVoid
    )
  }

  #define(definition: Definition, saved: boolean): Of<"define"> {
    const { hub, session } = this.around
    const { dynamicSourceBytes, dynamicPlugins } = hub.limits
    return Effect.gen(this, function* () {
      const checked = yield* checkDefinition(definition, dynamicSourceBytes)
      const target = definition.plugin
      if (session.status === "closed") return yield* refuse("cancelled", "The session is closed.")
      const existing = target.kind === "existing" ? yield* this.#find(target.pluginId) : undefined
      if (existing === undefined && this.byId.size >= dynamicPlugins) {
        return yield* refuse(
          "limit-reached",
          `A session can have ${dynamicPlugins} plugins (limits.dynamicPlugins). Remove one with cordis_undefine.`
        )
      }
      const pluginId = target.kind === "new" ? hub.mint("plugin", target.idPrefix) : target.pluginId
      const version = { packageId: hub.mint("pkg"), ...checked }
      existing?.versions.add(version)
      const plugin = existing ?? new LivePlugin(pluginId, version, this.around, saved)
      this.byId.set(pluginId, plugin)
      const ids = { pluginId, packageId: version.packageId }
      yield* Effect.uninterruptible(
        Effect.zipRight(this.#updateHold(), record(session, events.defined, { ...ids, ...(saved && { saved }) }))
      )
      plugin.changed()
      return ids
    })
  }

  #updateHold(): Effect.Effect<void> {
    return Effect.flatMap(Scope.make(), (fresh) => {
      const held = this.#hold
      this.#hold = [...this.byId.values()].every(({ isAsSaved }) => isAsSaved) ? undefined : (held ?? fresh)
      if (this.#hold === fresh) return Scope.extend(this.around.session.hold, fresh)
      return held !== undefined && this.#hold === undefined ? Scope.close(held, Exit.void) : Effect.void
    })
  }

  /** Applies waiting plugins, so that the next step has their tools. A slow one is left to finish in the background. */
  #settled(): Effect.Effect<void> {
    return Effect.forkIn(Effect.interruptible(this.settle), this.around.scope).pipe(
      Effect.flatMap((fiber) => Effect.timeout(Fiber.await(fiber), this.around.hub.limits.dynamicComputeMs)),
      Effect.ignore
    )
  }

  check({ pluginId, packageId, mode }: Omit<RunOptions, "by">): Effect.Effect<void, DynamicError> {
    return Effect.asVoid(Effect.flatMap(this.#find(pluginId), (plugin) => plugin.check(packageId, mode)))
  }

  /**
   * If a person runs the package that a `cordis_run` call is asking about, that approves the call. The package starts
   * once, and both get the result.
   */
  run(options: RunOptions): Of<"run"> {
    const { requests } = this.around.session
    return Effect.gen(this, function* () {
      if (options.by === "model") {
        const callId = Option.getOrUndefined(yield* Effect.serviceOption(ToolCall))?.callId ?? ""
        const started = this.#startedFor.get(callId)
        this.#startedFor.delete(callId)
        return yield* started ?? this.#start(options)
      }
      const asked = requests.waiting
        .flatMap((waiting) => (waiting.kind === "approval" ? waiting.request : []))
        .find(
          (request) =>
            packageAskedFor(request) === options.packageId && request.arguments["pluginId"] === options.pluginId
        )
      if (asked === undefined) return yield* this.#start(options)
      const started = yield* Deferred.make<RunResult, DynamicError>()
      this.#startedFor.set(asked.callId, started)
      yield* requests.answer(asked.id, { outcome: "allowed-once" }).pipe(
        Effect.mapError(({ message }) => new DynamicError({ code: "cancelled", message })),
        Effect.zipRight(this.#start(options)),
        Effect.intoDeferred(started)
      )
      return yield* started
    })
  }

  #start(options: RunOptions): Of<"run"> {
    return this.#find(options.pluginId).pipe(
      Effect.flatMap((plugin) => plugin.run(options)),
      Effect.zipLeft(this.#settled())
    )
  }

  stop(pluginId: string, by: Actor): Effect.Effect<void, DynamicError> {
    return Effect.gen(this, function* () {
      const wasRunning = yield* (yield* this.#find(pluginId)).stop()
      if (wasRunning && by === "person")
        yield* tell(this.around.session, "inject", `The person stopped plugin ${pluginId}.`)
      yield* this.#settled()
    })
  }

  undefine(pluginId: string, by: Actor): Of<"undefine"> {
    const { session } = this.around
    return Effect.gen(this, function* () {
      const plugin = yield* this.#find(pluginId)
      this.byId.delete(pluginId)
      const wasRunning = yield* plugin.stop()
      yield* record(session, events.undefined, { pluginId })
      if (by === "person") yield* tell(session, "inject", `The person removed plugin ${pluginId}.`)
      yield* this.#updateHold()
      plugin.changed()
      return { wasRunning }
    }).pipe(Effect.uninterruptible, Effect.zipLeft(this.#settled()))
  }

  /** Stops every plugin. The log still names them, so a resumed session can tell the model that they are gone. */
  close(): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      const plugins = [...this.byId.values()]
      this.byId.clear()
      yield* Effect.forEach(plugins, (plugin) => Effect.map(plugin.stop(), plugin.changed), {
        concurrency: "unbounded"
      })
      yield* this.#updateHold()
    })
  }

  answer(requestId: string, answer: RunAnswer): Of<"answer"> {
    const { requests } = this.around.session
    return Effect.suspend(() =>
      requests.waiting.some(({ id, kind }) => id === requestId && kind === "run")
        ? Effect.match(requests.answer(requestId, answer), {
            onSuccess: () => ({ accepted: true }),
            onFailure: ({ _tag }) => ({ accepted: _tag === "StoreError" })
          })
        : Effect.succeed({ accepted: false })
    )
  }

  get clientHalves(): ReadonlyArray<ClientHalf> {
    return [...this.byId.values()].flatMap(({ active, pending }) => [
      ...(active ? halfOf(active, false) : []),
      ...(pending?.status === "client-pending" && pending.run && pending.run !== active
        ? halfOf(pending.run, true)
        : [])
    ])
  }

  reportClient(pluginRunId: string, given: ClientReport): Of<"answer"> {
    const report: ClientReport =
      given.outcome === "loaded"
        ? given
        : { ...given, message: given.message.slice(0, maxReportLength), stack: given.stack?.slice(0, maxReportLength) }
    return Effect.gen(this, function* () {
      for (const plugin of this.byId.values()) {
        const { pending } = plugin
        if (pending?.ids.pluginRunId === pluginRunId) {
          const accepted = pending.reportClient(report)
          // Wait for the run to become active, so that a render failure right after `loaded` is counted against it.
          if (pending.status === "client-pending") yield* Effect.ignore(Deferred.await(pending.ended))
          if (accepted) return yield* Effect.as(this.#settled(), { accepted })
        }
        const run = plugin.active
        if (run?.ids.pluginRunId !== pluginRunId || run.version.code.client === undefined) continue
        if (report.outcome === "loaded" || run.clientFailure !== undefined) break
        run.clientFailure = run.diagnose(report.phase, report)
        yield* tell(this.around.session, "steer", describeDiagnostic(run.clientFailure))
        plugin.changed()
        return { accepted: true }
      }
      return { accepted: false }
    })
  }

  callHost({ pluginId, pluginRunId, method, args = null }: HostCall): Effect.Effect<unknown, DynamicError> {
    return Effect.gen(this, function* () {
      const plugin = this.byId.get(pluginId)
      const runs = [plugin?.active, plugin?.pending?.run].filter((run) => run !== undefined)
      if (runs.length === 0) return yield* refuse("plugin-not-running", `Plugin ${pluginId} is not running.`)
      const run = runs.find(({ ids }) => ids.pluginRunId === pluginRunId)
      if (run === undefined) return yield* refuse("stale-run", `${pluginRunId} is no longer the run of ${pluginId}.`)
      const handler = run.handlers.get(method)
      if (handler === undefined)
        return yield* refuse("method-not-found", `The host half has no handler for "${method}".`)
      return yield* Effect.catchAll(handler(args), (failure) =>
        Effect.zipRight(
          run.report({ ...failure, message: `Its handler for "${method}" failed: ${failure.message}` }),
          refuse("handler-error", failure.message)
        )
      )
    })
  }

  get providers(): ReadonlyArray<InspectProvider> {
    return inspectProviders()
  }

  inspect(query: InspectQuery): Effect.Effect<unknown, DynamicError> {
    return Effect.suspend(() => inspect(query, this.around))
  }

  expose(service: ExposedService): Of<"expose"> {
    return Effect.flatMap(fromExposed(service), (offered) => this.around.services.add(offered)).pipe(
      Effect.catchAll(({ message }) => refuse("invalid-definition", message))
    )
  }
}
