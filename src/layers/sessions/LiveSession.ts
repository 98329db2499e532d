import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import * as Scope from "effect/Scope"
import { contextOf } from "../../services/effect/serviceMap.js"
import { actingUser, mayUsePreset } from "../../services/ActingUser.js"
import type { PointInput } from "../../services/ExtensionPoints.js"
import type { TurnLimits } from "../../services/Limits.js"
import { type ModelDefinition, SessionModels, type SessionModelsService } from "../../services/Models.js"
import { type Notice, Notices } from "../../services/Notices.js"
import { isDurable, outlastsProcess } from "../../services/Pending.js"
import { PresetError } from "../../services/Presets.js"
import { Requests } from "../../services/Requests.js"
import { Session, SessionError, type SessionHandle } from "../../services/Session.js"
import type { AbortCause } from "../../services/SessionEvent.js"
import { SessionHistory, SessionLog, SessionState } from "../../services/SessionParts.js"
import type { StoreError } from "../../services/SessionStore.js"
import type { Interruption } from "../../services/Waiting.js"
import { Answered, nextEvent, owedTo } from "../shared/background/events.js"
import { namesTool } from "../shared/tools/toolFilter.js"
import { callListener, emit } from "./emit.js"
import { Handle, type SessionInternals } from "./Handle.js"
import type { Delegated } from "./log/LogState.js"
import type { LiveLog } from "./log/LiveLog.js"
import { Composition, takenFrom } from "./mount/Composition.js"
import type { Generation } from "./mount/Generations.js"
import { Joined } from "./mount/Joined.js"
import { type Registrations, sessionSite } from "./mount/Registrations.js"
import { OpenRequests } from "./requests/OpenRequests.js"
import type { ActiveTurn, SessionHost } from "./SessionRuntime.js"
import type { SessionServices } from "./sessionServices.js"
import { TempFolder } from "./TempFolder.js"
import { MessageQueues } from "./turn/MessageQueues.js"
import { Turns } from "./turn/Turns.js"
import { withinServices } from "../shared/effect/within.js"

/** How long a drain waits, after its steps, for the answers of background subagents to be stored. */
const answersWithin = "2 seconds"

/** Gives a subagent the persona and the tool filters that its log has, for as long as it lives. */
const registerDelegated = (own: Registrations, { persona, toolFilters }: Delegated): void => {
  if (persona !== undefined)
    own.add("section", { site: sessionSite, value: { name: "persona", order: 0, text: persona } })
  for (const { allow, deny = [] } of toolFilters) {
    const value = (name: string): boolean => namesTool(deny, name) || (allow !== undefined && !namesTool(allow, name))
    own.add("hideTools", { site: sessionSite, value })
  }
}

export interface SessionParts {
  readonly host: SessionHost
  readonly log: LiveLog
  /** The outermost scope. It holds the right to write the log, so it closes last. */
  readonly lifetime: Scope.CloseableScope
  /** Inside `lifetime`. It keeps the preset's generation mounted. */
  readonly presetScope: Scope.CloseableScope
  readonly generation: Generation
  /** Inside `lifetime`. It holds the session parts of the host's plugins, which the preset's may use. */
  readonly hostScope: Scope.CloseableScope
  /** Inside `lifetime`. The session's public scope, which closes first. */
  readonly scope: Scope.CloseableScope
  readonly services: SessionServices
  readonly givenModel: ModelDefinition | undefined
  readonly limits: TurnLimits
  readonly parent: LiveSession | undefined
}

/** The keys of the services that the session's handle provides. */
const handleKeys = [Session.key, SessionLog.key, SessionHistory.key, SessionState.key]

type EndReason = PointInput<"agent/session-end">["reason"]

/** One session's life: joining its plugins, changing preset, and closing. */
export class LiveSession implements SessionInternals {
  readonly host: SessionHost
  readonly log: LiveLog
  readonly inbox: MessageQueues
  readonly turns: Turns
  readonly requests: OpenRequests
  readonly composition: Composition
  readonly tempFolder: TempFolder
  readonly models: SessionModelsService
  readonly handle: SessionHandle
  readonly delegator: SessionInternals["delegator"]
  turn: ActiveTurn | undefined
  /** Set once closing has begun, and done when it is over. */
  closing: Deferred.Deferred<void> | undefined
  children: Set<LiveSession> | undefined
  holds = 0
  /** Whether a caller's Scope will close the session. That caller may use its handle until then. */
  ownedByScope = false
  /** If `openOrResume` loaded the session, how many of its callers still have their scope open. */
  sharers: number | undefined

  constructor(readonly parts: SessionParts) {
    const { host, log, hostScope } = parts
    this.host = host
    this.log = log
    this.delegator = parts.parent && { runtime: parts.parent, turn: parts.parent.turn }
    this.inbox = new MessageQueues(log)
    this.turns = new Turns(this)
    this.requests = new OpenRequests(this)
    this.tempFolder = new TempFolder(host.settings.home, log.header.id)
    this.models = { given: parts.givenModel, clients: undefined, scope: parts.lifetime }
    this.handle = new Handle(this)
    const hostPlugins = new Joined(host.plugins, {
      scope: hostScope,
      permissions: host.permissions,
      outer: () => this.#services()
    })
    const preset = this.#join(hostPlugins, parts.generation, parts.presetScope)
    this.composition = new Composition(hostPlugins, preset, parts.parent?.composition)
    if (log.state.delegated) registerDelegated(this.composition.own, log.state.delegated)
  }

  /** Adds the host's services and the session's own to `services`. */
  #services(services: Map<string, unknown> = new Map()): Map<string, unknown> {
    const { host, parts, handle } = this
    host.services.forEach((service, key) => services.set(key, service))
    for (const entry of parts.services.entries) services.set(...entry)
    for (const key of handleKeys) services.set(key, handle)
    return services
      .set(Requests.key, handle.requests)
      .set(SessionModels.key, this.models)
      .set(Notices.key, { report: this.notify })
  }

  withServices<A, E>(effect: Effect.Effect<A, E>): Effect.Effect<A, E> {
    return withinServices(effect, (caller) => contextOf(this.#services(takenFrom(caller))))
  }

  get interruption(): Interruption | undefined {
    const cause = this.turns.abortCause ?? (this.closing && "disposed")
    return cause === "disposed" || (cause === "parent" && this.parts.parent?.closing) ? "shutdown" : cause
  }

  get answerTimeoutMs(): number | undefined {
    return this.log.state.answerTimeoutMs ?? this.parts.parent?.answerTimeoutMs
  }

  get #ownRegistrations(): Array<Registrations> {
    const { host, preset, own } = this.composition
    return [host.registrations, preset.registrations, own]
  }

  get unloadable(): boolean {
    const { pending, openCommands } = this.log.state
    const inUse = this.ownedByScope || this.holds > 0 || Boolean(this.children?.size) || openCommands.size > 0
    const { unregisteredPreset, unregisteredModel } = this.log.state
    const given = this.parts.services.fromOpener || unregisteredPreset || unregisteredModel || this.turns.holdsServices
    const inMemory = given || this.#ownRegistrations.some(({ pins }) => pins > 0)
    return this.turns.atRest && !inUse && !inMemory && pending.requests.every(isDurable)
  }

  readonly notify = ({ level, text }: Notice): Effect.Effect<void> =>
    Effect.suspend(() => {
      this.log.append("session/notice", { level, text })
      const reported = this.host.notices.report({ level, text, sessionId: this.log.header.id })
      return Effect.zipRight(reported, Effect.ignore(this.log.flushIfIdle()))
    })

  #join(hostPlugins: Joined, generation: Generation, scope: Scope.CloseableScope): Joined<Generation> {
    return new Joined(generation, { scope, permissions: this.host.permissions, outer: () => hostPlugins.services({}) })
  }

  start(source: PointInput<"agent/session-start">["source"]): Effect.Effect<void, PresetError | StoreError> {
    return Effect.suspend(() => this.composition.host.start()).pipe(
      Effect.flatMap(() => this.composition.preset.start()),
      Effect.flatMap(() => emit(this, "agent/session-start", { source })),
      Effect.flatMap(() => {
        for (const registrations of this.#ownRegistrations) registrations.started = true
        return this.log.flush()
      })
    )
  }

  checkOpen(): Effect.Effect<void, SessionError> {
    const sessionId = this.log.header.id
    return Effect.suspend(() =>
      this.closing === undefined
        ? Effect.void
        : new SessionError({ reason: "closed", sessionId, message: `Session ${sessionId} is closed.` })
    )
  }

  recompose(id: string): Effect.Effect<void, PresetError | SessionError | StoreError> {
    const { host, log, composition } = this
    const checkBlank = Effect.suspend(() => {
      if (log.state.turn === 0 && !this.turns.busy && this.parts.parent === undefined) return Effect.void
      const problem = "A session's preset can change only before its first turn. Start a new session."
      return new PresetError({ reason: "locked", preset: id, problems: [problem] })
    }).pipe(Effect.zipRight(this.checkOpen()))

    // Refuses a preset that does not know an event in the log. The event may be a restriction, such as plan mode.
    const keepsEvents = ({ eventTypes }: Generation): Effect.Effect<void, PresetError> => {
      const lost = composition.preset.mount.eventTypes.find(
        (type) => !eventTypes.includes(type) && log.events.some((event) => event.type === type && !event.ignorable)
      )
      const problem = `This session has used "${lost}", which that preset has no plugin for. Start a new session.`
      return lost === undefined ? Effect.void : new PresetError({ reason: "locked", preset: id, problems: [problem] })
    }

    const prepare = (scope: Scope.CloseableScope): Effect.Effect<Joined<Generation>, PresetError | SessionError> =>
      Scope.extend(host.generations(id), scope).pipe(
        Effect.tap(keepsEvents),
        Effect.map((generation) => this.#join(composition.host, generation, scope)),
        Effect.tap((joined) => joined.start()),
        Effect.tap(checkBlank)
      )

    return Effect.uninterruptibleMask((restore) =>
      Effect.gen(this, function* () {
        if (!mayUsePreset(yield* actingUser, id)) {
          return yield* new PresetError({
            reason: "not-found",
            preset: id,
            problems: ["It is not one that you may use."]
          })
        }
        yield* checkBlank
        const scope = yield* Scope.fork(this.parts.lifetime, ExecutionStrategy.sequential)
        const next = yield* Effect.onError(restore(prepare(scope)), (cause) =>
          Scope.close(scope, Exit.failCause(cause))
        )
        const previous = composition.preset
        composition.preset = next
        log.append("agent-preset/selected", { agentPreset: id })
        const [oldModel, model] = [previous, next].map(({ mount }) => mount.model ?? host.models.defaultModel)
        if (model !== undefined && model !== oldModel && log.state.model === oldModel)
          log.append("model/selected", { model })
        yield* Scope.close(previous.options.scope, Exit.void)

        const point = "agent/session-start"
        for (const listener of composition.listeners(point, "preset")) {
          yield* restore(callListener(this, { point, listener, input: { source: "startup" } }, () => undefined))
        }
        next.registrations.started = true
        yield* log.flush()
      })
    )
  }

  /** A subagent in the foreground is not drained: it is part of the running step, which could then never finish. */
  drain(within: Duration.DurationInput): Effect.Effect<void> {
    return Effect.suspend(() => {
      const owing = owedTo(this.handle).map(({ sessionId }) => sessionId)
      if (owing.length === 0) return this.turns.drain(within)
      const inBackground = [...(this.children ?? [])].filter(({ handle }) => owing.includes(handle.id))
      const drains = [this.turns.drain(within), ...inBackground.map((child) => child.drain(within))]
      const drained = Effect.all(drains, { concurrency: "unbounded", discard: true })
      if (Duration.toMillis(within) === 0) return drained
      // Closing would cut these anyway. Cut first, they can still leave a notice that wakes the session.
      const isCut = ({ turns, log }: LiveSession): boolean => turns.running && !outlastsProcess(log.state.pending)
      const cut = Effect.suspend(() =>
        Effect.forEach(inBackground.filter(isCut), (child) => child.close("other", "parent"), {
          concurrency: "unbounded"
        })
      )
      const answered = Effect.timeoutOption(Effect.interruptible(this.#awaitAnswers(inBackground)), answersWithin)
      return Effect.all([drained, cut, answered], { discard: true })
    })
  }

  /** Waits until the answers of the subagents that have finished are in the log, so that they still wake the session. */
  #awaitAnswers(subagents: ReadonlyArray<LiveSession>): Effect.Effect<void> {
    const isUnfinished = (id: string): boolean =>
      subagents.some(
        ({ handle, turns, inbox }) => handle.id === id && handle.status !== "closed" && (turns.busy || inbox.wakes)
      )
    return Effect.suspend(() =>
      this.closing !== undefined || owedTo(this.handle).every(({ sessionId }) => isUnfinished(sessionId))
        ? Effect.void
        : Effect.zipRight(
            nextEvent(this.handle, this.log.events.length, [Answered.type]),
            this.#awaitAnswers(subagents)
          )
    )
  }

  /** Closes in a separate fiber, so that a tool or command can close the session that it runs in. */
  close(reason: EndReason | undefined, cause: AbortCause = "disposed"): Effect.Effect<void> {
    const begin = Effect.suspend(() => {
      if (this.closing !== undefined) return Effect.succeed(this.closing)
      const closing = (this.closing = Deferred.unsafeMake<void>(FiberId.none))
      const shutDown = Effect.ensuring(this.#shutDown(reason, cause), Deferred.done(closing, Exit.void))
      return Effect.as(Effect.forkDaemon(Effect.interruptible(shutDown)), closing)
    })
    return Effect.flatMap(Effect.uninterruptible(begin), Deferred.await)
  }

  /** With no `reason`, the session never finished opening, and its listeners are not told. */
  #shutDown(reason: EndReason | undefined, cause: AbortCause): Effect.Effect<void> {
    const { lifetime, hostScope, scope } = this.parts
    const endWork = Effect.gen(this, function* () {
      yield* this.turns.stop(cause)
      if (this.children?.size) {
        yield* Effect.forEach([...this.children], (child) => child.close("other", "parent"), {
          concurrency: "unbounded"
        })
      }
      if (reason !== undefined) yield* emit(this, "agent/session-end", { reason })
    })
    const closeLog = this.log.flush().pipe(
      Effect.catchAll(({ message }) => this.host.notices.report({ level: "warning", text: message })),
      Effect.map(() => this.log.end())
    )
    const release = [
      Scope.close(scope, Exit.void),
      Effect.suspend(() => Scope.close(this.composition.preset.options.scope, Exit.void)),
      Scope.close(hostScope, Exit.void),
      // A call that waits for approval may need the temporary files that the calls before it made.
      Effect.suspend(() =>
        this.log.state.turnOpen && this.host.settings.home ? Effect.void : this.tempFolder.clean()
      ),
      closeLog,
      Scope.close(lifetime, Exit.void)
    ]
    // Each runs whether or not those before it failed.
    const releaseAll = Effect.flatMap(
      Effect.forEach(release, Effect.exit),
      (exits) => exits.find(Exit.isFailure) ?? Effect.void
    )
    return Effect.ensuring(endWork, releaseAll)
  }
}
