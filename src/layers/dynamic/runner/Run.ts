import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import * as Scope from "effect/Scope"
import type { Command } from "../../../services/Command.js"
import type { ActiveRun, Diagnostic, Package, Signal } from "../../../services/DynamicPlugin.js"
import type { Listener, PointName } from "../../../services/ExtensionPoints.js"
import type { Limits } from "../../../services/Limits.js"
import type { PromptSection } from "../../../services/Registry.js"
import type { SessionHandle } from "../../../services/Session.js"
import type { Tool } from "../../../services/Tool.js"
import type { ToolCall } from "../../../services/ToolCall.js"
import { type Failure, quotas } from "../sandbox/protocol.js"
import { Contributions } from "./Contributions.js"
import type { Contributed, Engine, GuestHandler, HostHalf, RunHost } from "./Engine.js"
import type { Service, ServiceTable } from "./ServiceTable.js"

export type Version = Omit<Package, "approved" | "rejected" | "hasRun">

export interface RunIds {
  readonly pluginId: string
  readonly packageId: string
  readonly pluginRunId: string
}

export interface RunOwner {
  readonly session: SessionHandle
  readonly limits: Limits
  readonly services: ServiceTable
  readonly active: () => Run | undefined
  readonly changed: () => void
  readonly report: (diagnostic: Diagnostic) => Effect.Effect<void>
  readonly broke: (run: Run, diagnostic: Diagnostic) => Effect.Effect<void>
}

/** If the host, the preset or a server later registers one of the plugin's names, theirs wins. */
const givesWay = { fallback: true }

/** One run of one package. Everything that it has lives in its scope. */
export class Run implements RunHost {
  readonly session: SessionHandle
  readonly limits: Limits
  readonly pluginId: string
  readonly packageId: string
  readonly contributions: Contributions
  readonly handlers = new Map<string, GuestHandler>()
  /** Fails when its host half can go no further. */
  readonly broken = Deferred.unsafeMake<never, Diagnostic>(FiberId.none)
  readonly signals = new Map<string, Signal>()
  #lastError: string | undefined
  clientFailure: Diagnostic | undefined
  #half: HostHalf | undefined
  #applied: { readonly scope: Scope.CloseableScope; readonly services: ReadonlyArray<Service> } | undefined
  readonly #reported = new Set<string>()
  #over = false

  constructor(
    readonly ids: RunIds,
    readonly version: Version,
    private readonly scope: Scope.CloseableScope,
    private readonly owner: RunOwner
  ) {
    this.session = owner.session
    this.limits = owner.limits
    this.pluginId = ids.pluginId
    this.packageId = ids.packageId
    this.contributions = new Contributions(owner.session, owner.services, () => owner.active()?.contributions)
  }

  diagnose(phase: Diagnostic["phase"], { message, stack }: Failure): Diagnostic {
    return { phase, message, ...(stack !== undefined && { stack }), ...this.ids }
  }

  get info(): ActiveRun {
    const { packageId, pluginRunId } = this.ids
    const { clientFailure: renderFailure } = this
    const waitingFor = this.#half?.inject.filter((name) => this.owner.services.get(name) === undefined) ?? []
    return {
      pluginRunId,
      packageId,
      host: {
        status: this.#half === undefined ? "absent" : this.#applied ? "running" : "waiting",
        provides: this.contributions.names("service"),
        waitingFor,
        handlers: [...this.handlers.keys()],
        logs: this.#half?.logs() ?? [],
        ...(this.#lastError !== undefined && { lastError: this.#lastError })
      },
      client: {
        status: this.version.code.client === undefined ? "absent" : renderFailure ? "failed" : "running",
        waitingFor: [],
        ...(renderFailure && { renderFailure })
      }
    }
  }

  /** Evaluates the host half, and applies it unless it has to wait for a service. */
  start(engine: Engine): Effect.Effect<void, Diagnostic> {
    const { code, inject: approved } = this.version
    if (code.host === undefined) return Effect.void
    return Scope.extend(engine(this, code.host), this.scope).pipe(
      Effect.flatMap((half) => {
        this.#half = half
        const hidden = half.inject.find((name) => !approved.includes(name))
        const message = `It injects "${hidden}", which the person could not see. Write inject as an array of string literals.`
        return hidden === undefined ? Effect.void : Effect.fail({ message })
      }),
      Effect.mapError((failure) => this.diagnose("host-load", failure)),
      Effect.zipRight(this.apply())
    )
  }

  /** It is waiting, and all that it injects is there. */
  get canApply(): boolean {
    const missing = (name: string): boolean => this.owner.services.get(name) === undefined
    return !this.#over && this.#applied === undefined && this.#half !== undefined && !this.#half.inject.some(missing)
  }

  /** It was applied with a service that has since gone, or been replaced. */
  get isStale(): boolean {
    return this.#applied?.services.some((service) => this.owner.services.get(service.name) !== service) ?? false
  }

  apply(): Effect.Effect<void, Diagnostic> {
    return Effect.gen(this, function* () {
      const half = this.#half
      if (half === undefined || !this.canApply) return
      const services = half.inject.flatMap((name) => this.owner.services.get(name) ?? [])
      const scope = yield* Scope.fork(this.scope, ExecutionStrategy.sequential)
      this.#applied = { scope, services }
      yield* Effect.mapError(Scope.extend(half.apply(services), scope), (failure) =>
        this.diagnose("host-apply", failure)
      )
    })
  }

  unapply(): Effect.Effect<void> {
    return Effect.suspend(() => {
      const applied = this.#applied
      this.#applied = undefined
      return applied === undefined ? Effect.void : Scope.close(applied.scope, Exit.void)
    })
  }

  close(): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.#over = true
      return Effect.zipRight(this.contributions.withdraw(), Scope.close(this.scope, Exit.void))
    })
  }

  tool(tool: Tool<ToolCall>): Contributed {
    return this.contributions.add("tool", tool.spec.name, this.session.registry.tool(tool, givesWay))
  }

  command(command: Command): Contributed {
    return this.contributions.add("command", command.name, this.session.registry.command(command, givesWay))
  }

  /** Under the plugin's id, so that it cannot take another section's place. */
  section({ name, text, order }: PromptSection): Contributed {
    const section = { name: `${this.pluginId}/${name}`, text, order }
    return this.contributions.add("section", name, this.session.registry.section(section))
  }

  on<Name extends PointName>(point: Name, listener: Listener<Name, never>): Contributed {
    // The list of listeners for a call may have been made just before the run stopped.
    const whileRunning: Listener<Name, never> = (input) => (this.#over ? Effect.void : listener(input))
    return this.contributions.add("listener", point, this.session.registry.on(point, whileRunning, { last: true }))
  }

  provide(service: Service): Contributed {
    return this.contributions.add("service", service.name, this.owner.services.add(service))
  }

  handle(method: string, handler: GuestHandler): Contributed {
    const add = Effect.suspend(() =>
      this.handlers.has(method)
        ? Effect.fail({ message: `There is already a handler for "${method}".` })
        : Effect.sync(() => void this.handlers.set(method, handler))
    )
    return Effect.acquireRelease(add, () => Effect.sync(() => this.handlers.delete(method)))
  }

  emit(name: string, value: unknown): Effect.Effect<void, Failure> {
    return Effect.suspend(() => {
      const { signalLength, signalNames } = quotas
      const json = JSON.stringify(value ?? null)
      const count = (this.signals.get(name)?.count ?? 0) + 1
      if (json.length > signalLength)
        return Effect.fail({
          message: `At most ${signalLength} characters of JSON can be emitted. Let the frame fetch more with host.call.`
        })
      if (count === 1 && this.signals.size >= signalNames)
        return Effect.fail({ message: `A plugin can emit under at most ${signalNames} names.` })
      this.signals.set(name, { name, count, json })
      return Effect.sync(this.owner.changed)
    })
  }

  logged(): void {
    this.owner.changed()
  }

  /** Tells the model of a failure. Each report can start a turn, so a run gets only a limited number of them. */
  report(failure: Failure): Effect.Effect<void> {
    return Effect.suspend(() => {
      const reported = this.#reported
      if (!this.#over && this.#lastError !== failure.message) {
        this.#lastError = failure.message
        this.owner.changed()
      }
      if (this.#over || reported.has(failure.message) || reported.size >= quotas.reportedFailures) return Effect.void
      reported.add(failure.message)
      const last = reported.size === quotas.reportedFailures ? " No more of this run's failures will be reported." : ""
      return this.owner.report(this.diagnose("host-runtime", { ...failure, message: failure.message + last }))
    })
  }

  broke(failure: Failure): Effect.Effect<void> {
    return Effect.suspend(() => {
      if (this.#over) return Effect.void
      this.#over = true
      const diagnostic = this.diagnose("host-runtime", failure)
      Deferred.unsafeDone(this.broken, Effect.fail(diagnostic))
      return this.owner.broke(this, diagnostic)
    })
  }
}
