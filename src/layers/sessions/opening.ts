import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { serviceName } from "../../services/Lifetime.js"
import { pluginMessage } from "../../services/Message.js"
import { isFresh } from "../../services/Pending.js"
import type { PermissionChange } from "../../services/Permissions.js"
import type * as Preset from "../../services/Preset.js"
import { SessionError } from "../../services/Session.js"
import {
  isCoreEventType,
  logVersion,
  type SessionEvent,
  type SessionHeader,
  SessionId
} from "../../services/SessionEvent.js"
import type {
  DelegateOptions,
  ForkOptions,
  ModelOrName,
  MoveOptions,
  OpenError,
  OpenOptions,
  ResumeOptions
} from "../../services/Sessions.js"
import type { StoredSession } from "../../services/SessionStore.js"
import { withinScope } from "../shared/effect/within.js"
import type { LiveSession } from "./LiveSession.js"
import { closeAfter } from "./log/closeOpenWork.js"
import { LiveLog } from "./log/LiveLog.js"
import { beforeRunningReply, checkEvents, checkResumable } from "./log/storedLog.js"
import { chooseModel, logModel, type ModelChoice } from "./modelChoice.js"
import type { Generation } from "./mount/Generations.js"
import { checkOwner } from "./owners.js"
import { logLimits } from "./ownLimits.js"
import { applyChange, defaultKnobs, type Knobs, logKnobs, logRules, withinParent } from "./permissionChanges.js"
import { withRememberedGit } from "./sandbox/rememberedGit.js"
import type { SessionHost } from "./SessionRuntime.js"
import { servicesFor, type SessionServices } from "./sessionServices.js"
import { workspaceOf, workspaceMoved } from "../../services/workspaceMoves.js"

/** Logs the move, and tells the model, whose history is full of the old paths. `cwd` is a real path. */
const moveWorkspace = (log: LiveLog, cwd: string): void => {
  const old = workspaceOf(log)
  if (cwd === old) return
  log.appendAny(workspaceMoved.type, { cwd }, workspaceMoved.ignorable)
  log.append("user/message", pluginMessage("workspace", `The workspace has moved from ${old} to ${cwd}.`))
}

/** What the four ways to get a session have in common. */
export interface Opening {
  readonly host: SessionHost
  readonly id: string
  /** The opener's `Session.Tag` services. */
  readonly services: ReadonlyArray<[string, unknown]>
  /** The claim on the log goes in `lifetime`, the generation in `presetScope`. */
  readonly lifetime: Scope.Scope
  readonly presetScope: Scope.Scope
}

/** A claimed log that is ready for a turn, and the generation to join. */
export interface Opened {
  readonly log: LiveLog
  readonly generation: Generation
  readonly services: SessionServices
  /** The model is checked, and for a resumed session logged, once the session's services are built. */
  readonly model: ModelChoice
  /** Permissions to change once the session is live, so that the model is told of the change. */
  readonly change?: PermissionChange | undefined
  /** For a subagent, the live session that delegated to it. */
  readonly parent?: LiveSession | undefined
}

type Open = Effect.Effect<Opened, OpenError>

const refuse = (sessionId: string, reason: SessionError["reason"], message: string): SessionError =>
  new SessionError({ reason, sessionId, message })

const presetIdOf = ({ preset }: ResumeOptions<unknown, ModelOrName>): string | undefined =>
  typeof preset === "string" ? preset : preset?.id

const generationOf = (
  { host, presetScope }: Opening,
  preset: string | Preset.Any
): Effect.Effect<Generation, OpenError> => withinScope(host.generations(preset), presetScope)

const generationOfParent = ({ presetScope }: Opening, parent: LiveSession): Effect.Effect<Generation, OpenError> => {
  const generation = parent.composition.preset.mount
  return Effect.as(withinScope(generation.retain, presetScope), generation)
}

/** Synchronous: one quick system call costs less than a trip through the thread pool for each session. */
const resolveWorkspace = (id: string, workspace: string): Effect.Effect<string, SessionError> =>
  Effect.try({
    try: () => fs.realpathSync.native(`${path.resolve(workspace)}${path.sep}`),
    catch: () => refuse(id, "invalid-option", `The workspace ${workspace} is not a folder that can be read.`)
  })

/** Logs the preset if the log does not already say the same. A new session's header has its id. */
const logPreset = (log: LiveLog, { id, unregistered }: Generation): void => {
  if (id === log.state.preset && unregistered === log.state.unregisteredPreset) return
  log.append("agent-preset/selected", { agentPreset: id, ...(unregistered && { unregistered }) })
}

const newLog = (
  { host, id, services }: Opening,
  { owner, ...fields }: Omit<SessionHeader, "version" | "id" | "createdAt">,
  seed?: ReadonlyArray<SessionEvent>
): LiveLog => {
  const header: SessionHeader = {
    version: logVersion,
    id,
    createdAt: host.clock.unsafeCurrentTimeMillis(),
    ...fields,
    ...(owner !== undefined && { owner }),
    ...(seed && { seedLength: seed.length }),
    ...(services.length > 0 && { sessionServices: services.map(([key]) => serviceName(key)) })
  }
  const log = new LiveLog({ header, events: seed ?? [] }, host.clock)
  closeAfter(log, "fork")
  return log
}

const logChoices = (
  host: SessionHost,
  log: LiveLog,
  { title, ...limits }: Pick<ForkOptions, "title" | "limits" | "answerTimeout">
): Either.Either<void, SessionError> =>
  logLimits(log, limits).pipe(
    Either.flatMap(() => {
      // The host's `maxCost` is logged too, so that it still holds if the session is resumed on a host without one.
      const maxCost = log.state.limits?.maxCost ?? host.settings.limits.maxCost
      return maxCost === undefined ? Either.void : logLimits(log, { limits: { maxCost } })
    }),
    Either.map(() => {
      if (title !== undefined) log.append("session/title", { title })
    })
  )

const isSessionId = Schema.is(SessionId)

const create = ({ host, id, lifetime }: Opening, log: LiveLog): Effect.Effect<void, OpenError> => {
  if (!isSessionId(id)) {
    return refuse(id, "invalid-option", `"${id}" is not a session id: use letters, digits, "_" and "-".`)
  }
  const events = log.events.slice()
  return Effect.map(withinScope(host.store.create({ header: log.header, events }), lifetime), ({ epoch }) =>
    log.attach(host.store, epoch, events.length)
  )
}

/** Writes the first events of a session whose options have been checked. */
const startLog = (
  opening: Opening,
  options: OpenOptions<unknown, ModelOrName>,
  knobs: Knobs,
  cwd: string,
  generation: Generation
): Open => {
  const { host } = opening
  const { origin, owner } = options
  const log = newLog(opening, { cwd, agentPreset: generation.id, owner, ...(origin !== undefined && { origin }) })
  return Effect.flatMap(servicesFor(host, log.header, opening.services, opening.lifetime), (services) => {
    logPreset(log, generation)
    logKnobs(log, withRememberedGit(host.settings, log.header, knobs, options), "pin")
    logRules(log, options.rules)
    return Effect.flatMap(chooseModel(host, log, options.model, { otherwise: generation.model }), (model) => {
      logModel(log, model)
      const created = Effect.flatMap(logChoices(host, log, options), () => create(opening, log))
      return Effect.as(created, { log, generation, services, model })
    })
  })
}

export const openNew = (opening: Opening, options: OpenOptions<unknown, ModelOrName>): Open => {
  const { host, id } = opening
  const { settings } = host
  const knobs = Effect.flatMap(
    applyChange(host, defaultKnobs, { ...settings.permissions, rules: undefined }),
    (ofHost) => applyChange(host, ofHost, options)
  )
  return Effect.flatMap(
    Effect.zip(knobs, resolveWorkspace(id, options.workspace ?? settings.workspace)),
    ([checked, cwd]) =>
      Effect.flatMap(generationOf(opening, options.preset ?? settings.preset), (generation) =>
        startLog(opening, options, checked, cwd, generation)
      )
  )
}

/** Mounts the preset that a stored log was last on, and checks that this host can go on with it. */
const rejoin = Effect.fnUntraced(function* (
  opening: Opening,
  stored: StoredSession,
  log: LiveLog,
  options: ResumeOptions<unknown, ModelOrName>,
  parent?: LiveSession
) {
  const { host } = opening
  const services = parent?.parts.services ?? (yield* servicesFor(host, log.header, opening.services, opening.lifetime))
  const { id, owner, sessionServices = [] } = stored.header
  const missing = sessionServices.filter((name) => !services.entries.some(([key]) => serviceName(key) === name))
  if (missing.length > 0) {
    return yield* refuse(
      id,
      "missing-service",
      `Session ${id} was opened with ${missing.join(", ")}. Provide the same again${owner === undefined ? "" : ", and name its owner"}.`
    )
  }
  const preset = presetIdOf(options) ?? log.state.preset
  if (preset !== log.state.preset && log.state.turn > 0) {
    const message = `Session ${id} is on preset "${log.state.preset}", and cannot change to "${preset}" after its first turn.`
    return yield* refuse(id, "invalid-option", message)
  }
  if (log.state.unregisteredPreset && preset === log.state.preset && !parent && typeof options.preset !== "object") {
    const message = `Session ${id} was opened with a preset "${preset}" that was not the host's. Give that object again.`
    return yield* refuse(id, "not-resumable", message)
  }
  yield* resolveWorkspace(id, workspaceOf(log))
  yield* applyChange(host, log.state.permissions, options)
  const generation = yield* parent
    ? generationOfParent(opening, parent)
    : generationOf(opening, options.preset ?? preset)
  yield* checkResumable(stored, [...host.plugins.eventTypes, ...generation.eventTypes])
  logPreset(log, generation)
  const model = yield* chooseModel(host, log, options.model, { inherited: parent?.models.given })
  yield* logChoices(host, log, options)
  return { generation, services, model }
})

/** Finds the live parent of a subagent that is being resumed. Gives `undefined` if the session runs without one. */
export type FindParent = (header: SessionHeader) => Effect.Effect<LiveSession | undefined, OpenError>

export const openResumed = (
  opening: Opening,
  options: ResumeOptions<unknown, ModelOrName> & MoveOptions & { readonly revived?: boolean },
  findParent: FindParent
): Open =>
  Effect.gen(function* () {
    const { host, id, lifetime } = opening
    const claim = yield* withinScope(host.store.claim(id), lifetime)
    yield* checkOwner(options.owner, claim.header)
    yield* checkEvents(claim)
    const log = new LiveLog(claim, host.clock)
    closeAfter(
      log,
      "crash",
      options.revived && isFresh(log.state.pending.pausedAt, host.clock.unsafeCurrentTimeMillis())
    )
    if (options.movedTo !== undefined) moveWorkspace(log, yield* resolveWorkspace(id, options.movedTo))
    const parent = yield* findParent(claim.header)
    // A caller who did not name the session's owner may belong to another tenant, so its services are not used.
    const services = claim.header.owner === options.owner ? opening.services : []
    const joined = yield* rejoin({ ...opening, services }, claim, log, options, parent)
    log.attach(host.store, claim.epoch, claim.events.length)
    return { ...joined, log, parent, change: options }
  })

/** Whether an event may affect what the session is allowed to do. A plugin's event counts unless it is ignorable. */
const restricts = ({ type, ignorable }: SessionEvent): boolean =>
  isCoreEventType(type) ? /^(permission\/|sandbox\/|network\/|approval\/policy)/.test(type) : !ignorable

/**
 * The log that a fork of a live session copies. It stops before a running reply, but keeps later permission changes.
 */
export const snapshotOf = ({ header, events }: LiveLog): StoredSession => {
  const settled = beforeRunningReply(events)
  const since = events.slice(settled.length).filter(restricts)
  return { header, events: [...settled, ...since.map((event, index) => ({ ...event, seq: settled.length + index }))] }
}

export const openFork = (opening: Opening, source: StoredSession, options: ForkOptions<unknown, ModelOrName>): Open =>
  Effect.gen(function* () {
    const { agentPreset, id: parentSession, owner } = source.header
    const own = owner === options.owner ? opening : { ...opening, services: [] }
    const log = newLog(own, { cwd: workspaceOf(source), agentPreset, parentSession, owner }, source.events)
    const joined = yield* rejoin(own, source, log, options)
    yield* create(opening, log)
    return { ...joined, log, change: options }
  })

/** Logs what a subagent was given. It includes the tools hidden from its parent, so they stay hidden after a resume. */
const logDelegated = (
  log: LiveLog,
  parent: LiveSession,
  { persona, toolFilter, approval, agentType }: DelegateOptions
): void => {
  const inherited = parent.log.state.delegated?.toolFilters.filter(({ allow }) => allow !== undefined) ?? []
  for (const filter of inherited) log.append("session/delegated", { toolFilter: filter })
  const deny = [...(toolFilter?.deny ?? []), ...parent.composition.hidden]
  log.append("session/delegated", {
    persona,
    approval,
    agentType,
    toolFilter: deny.length > 0 ? { ...toolFilter, deny } : toolFilter
  })
}

export const openDelegate = (opening: Opening, parent: LiveSession, options: DelegateOptions): Open =>
  Effect.gen(function* () {
    const { host } = opening
    const { header, permissions } = parent.handle
    const delegationDepth = (header.delegationDepth ?? 0) + 1
    const limit = host.settings.limits.subagentDepth
    if (delegationDepth > limit) {
      return yield* refuse(
        header.id,
        "too-deep",
        `Subagents may nest ${limit} deep (limits.subagentDepth). Do this yourself.`
      )
    }
    const generation = yield* generationOfParent(opening, parent)

    const { services } = parent.parts
    const needed = services.entries.filter(([key]) => header.sessionServices?.includes(serviceName(key)))
    const log = newLog(
      { ...opening, services: needed },
      {
        owner: header.owner,
        cwd: parent.handle.workspace,
        agentPreset: generation.id,
        parentSession: header.id,
        origin: "subagent",
        delegationDepth
      },
      options.fork ? beforeRunningReply(parent.log.events) : undefined
    )
    logPreset(log, generation)
    const wanted = { ...permissions, sandbox: options.sandbox ?? permissions.sandbox }
    logKnobs(log, withinParent(host.settings, wanted, permissions), "delegation")
    for (const rules of permissions.rules) logRules(log, rules, "delegation")
    const grants = permissions.grants.filter((rule) => !log.state.permissions.grants.includes(rule))
    if (grants.length > 0) log.append("permission/grant", { rules: grants, source: "delegation" })
    if (options.deny?.length) logRules(log, { deny: options.deny })
    logDelegated(log, parent, options)
    yield* logLimits(log, { limits: parent.log.state.limits })
    const model = yield* chooseModel(host, log, options.model ?? parent.handle.model, {
      inherited: parent.models.given
    })
    logModel(log, model)
    yield* logChoices(host, log, options)
    yield* create(opening, log)
    return { log, generation, services, model, parent }
  })
