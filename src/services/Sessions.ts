import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import type { TurnLimits } from "./Limits.js"
import type { ModelDefinition, ModelError } from "./Models.js"
import type { SessionOutline } from "./Outline.js"
import type { InvalidPermission, PermissionChange } from "./Permissions.js"
import type { Preset } from "./Preset.js"
import type { PresetError } from "./Presets.js"
import type { SessionError, SessionHandle } from "./Session.js"
import type { ToolFilter } from "./SessionEvent.js"
import type {
  LogPage,
  PendingSession,
  SessionSearch,
  SessionSummary,
  StoredSession,
  StoreError
} from "./SessionStore.js"
import type { Waiting } from "./Waiting.js"

export type OpenError = PresetError | StoreError | SessionError | InvalidPermission | ModelError

export interface OwnerOptions {
  /**
   * Whose session it is, such as a tenant's id. A new session is stored with it. Any other call treats a session that
   * has another owner, or none, as not found. Inside a session it defaults to that session's owner.
   */
  readonly owner?: string | undefined
}

/** The form with no options comes last, so that `Effect.forEach(ids, Sessions.delete)` compiles. */
export interface ById<Result> {
  (id: string, options: OwnerOptions | undefined): Result
  (id: string): Result
}

export interface PageOptions extends OwnerOptions {
  /** The first event's sequence number. */
  readonly from: number
  /** The page before, which spares the store a search. */
  readonly last?: LogPage | undefined
}

/** A model's name, or a definition for one session and its subagents alone. Resuming then needs a definition again. */
export type ModelOrName = ModelDefinition | string

/**
 * On a resumed or forked session, whatever is given here changes what the log says. `Sessions` takes any `ModelOrName`.
 * In an annotation, `Model` is a name unless you say otherwise.
 */
export interface ResumeOptions<Needs = never, Model extends ModelOrName = string>
  extends PermissionChange, OwnerOptions {
  /**
   * Give the preset itself, not its id, and the compiler demands its per-session services. That object runs, whether
   * or not the host has it. If the host does not, resuming needs it again.
   */
  readonly preset?: Preset<unknown, Needs> | string | undefined
  readonly model?: Model | undefined
  /** Logged, so they hold after a resume. One that is not given is the host's. */
  readonly limits?: Partial<TurnLimits> | undefined
  /** How long its requests wait in the host's inbox, in place of the inbox's own timeout. 0 is for good. */
  readonly answerTimeout?: Duration.DurationInput | undefined
}

export interface MoveOptions {
  /** Where the session's workspace is now. It is logged, so later resumes need not say it again. */
  readonly movedTo?: string | undefined
}

export interface ForkOptions<Needs = never, Model extends ModelOrName = string> extends ResumeOptions<Needs, Model> {
  /** Random unless given. An id that is taken fails with a `StoreError`. */
  readonly id?: string | undefined
  /** By default, the start of the first prompt. */
  readonly title?: string | undefined
}

export interface OpenOptions<Needs = never, Model extends ModelOrName = string> extends ForkOptions<Needs, Model> {
  readonly workspace?: string | undefined
  /** Who opened it, for the header, such as `webhook`. */
  readonly origin?: string | undefined
  /** It takes the place of a session that the person cleared. */
  readonly cleared?: boolean | undefined
}

export interface StartOptions<Needs = never, Model extends ModelOrName = string> extends OpenOptions<Needs, Model> {
  /** Starts with a copy of this session's log, and in its workspace, as `fork` does. */
  readonly forkOf?: string | undefined
}

/** All of it is logged, so it holds when the subagent is resumed. */
export interface DelegateOptions {
  /** Random unless given. If this parent has a stored subagent with the id, that one is resumed as it was. */
  readonly id?: string | undefined
  /** Starts from the parent's history, up to the reply that is running. */
  readonly fork?: boolean | undefined
  readonly title?: string | undefined
  readonly model?: string | undefined
  /** Narrows the parent's mode. It can never widen it. */
  readonly sandbox?: PermissionChange["sandbox"]
  /** Takes the place of the preset's persona. */
  readonly persona?: string | undefined
  readonly toolFilter?: ToolFilter | undefined
  /** Deny rules besides the parent's. */
  readonly deny?: ReadonlyArray<string> | undefined
  /** The name of its `AgentType`, for hooks and for the plugin that offered that type. */
  readonly agentType?: string | undefined
  /** Each can only lower the parent's. */
  readonly limits?: Partial<TurnLimits> | undefined
  /**
   * By default a subagent cannot ask for approval. With `ask` it asks the host's answerer. With `defer` its `prompt`
   * returns the open requests, for the caller to `relay`. Under a parent whose policy is `never`, it still cannot.
   */
  readonly approval?: "ask" | "defer" | undefined
}

type Scoped<Needs> = Effect.Effect<SessionHandle, OpenError, Scope.Scope | Needs>

/** What release 0.1 lacked. A service that a test writes by hand may leave these out, and the host's has them all. */
export interface LaterSessionsMethods {
  /**
   * The session with this id: the live one, else the stored one, else a new one. Callers that race share it, and it
   * closes with the last of their scopes. While another process has it, this fails as `locked`.
   */
  readonly openOrResume: <Needs = never>(
    id: string,
    options?: Omit<OpenOptions<Needs, ModelOrName>, "id">
  ) => Scoped<Needs>
  /** What each stored session has pending, from the store's index. For a server that goes on with it. */
  readonly pending: () => Effect.Effect<ReadonlyArray<PendingSession>, StoreError>
  /** The requests that were deferred or wait in the inbox, of every session, loaded or stored. Oldest first. */
  readonly waiting: (options?: OwnerOptions) => Effect.Effect<ReadonlyArray<Waiting>, StoreError>
  /** A stored log's title, totals and length, at a cost that does not grow with it. */
  readonly outline: ById<Effect.Effect<SessionOutline, StoreError>>
  /** The next events of a stored log: as many as the store likes, and none only at its end. */
  readonly page: (id: string, options: PageOptions) => Effect.Effect<LogPage, StoreError>
}

// Members that take a model are methods, so that a wrapper whose parameter is annotated `OpenOptions` still compiles.
export interface SessionsService extends Partial<LaterSessionsMethods> {
  /** A new session, closed with the caller's scope. */
  open<Needs = never>(this: void, options?: OpenOptions<Needs, ModelOrName>): Scoped<Needs>
  /**
   * Goes on from a stored log. A turn that waits for a person still does, and one that has its answer goes on. Any
   * other work that a crash left open is closed as interrupted, and never run again. Queued messages start nothing.
   */
  resume<Needs = never>(
    this: void,
    id: string,
    options?: ResumeOptions<Needs, ModelOrName> & MoveOptions
  ): Scoped<Needs>
  /** A new session that starts with a copy of another's log. */
  fork<Needs = never>(this: void, id: string, options?: ForkOptions<Needs, ModelOrName>): Scoped<Needs>
  /** A subagent: the parent's exact generation, limits, grants and services. It closes when its parent does. */
  readonly delegate: (parent: SessionHandle, options?: DelegateOptions) => Scoped<never>
  /** A new session that lives until its `close`, or the host's. */
  start<Needs = never>(
    this: void,
    options?: StartOptions<Needs, ModelOrName>
  ): Effect.Effect<SessionHandle, OpenError, Needs>
  /** The live session, or else the stored one, resumed to live as after `start`. A subagent's parent comes first. */
  readonly revive: ById<Effect.Effect<SessionHandle, OpenError>>
  readonly get: ById<Effect.Effect<Option.Option<SessionHandle>>>
  /** The live sessions of all owners. Under `requireOwner`, ask `acrossOwners` for this and for `pending`. */
  readonly live: Effect.Effect<ReadonlyArray<SessionHandle>>
  /** Last written first. With any field that only a `SessionSearch` has, it is a search. */
  readonly list: (query?: SessionSearch) => Effect.Effect<ReadonlyArray<SessionSummary>, StoreError>
  /** The log, without mounting or starting anything. */
  readonly read: ById<Effect.Effect<StoredSession, StoreError>>
  /** Closes the session if it is live here, then removes its log and saved tool output. */
  readonly delete: ById<Effect.Effect<void, StoreError>>
  /**
   * The same service for code that works for all owners. Without it, such code uses this one. A copy made with `...`
   * has none, so under `requireOwner` a wrapper must wrap this too.
   */
  readonly acrossOwners?: SessionsService | undefined
}

export type FullSessionsService = SessionsService & LaterSessionsMethods

const lacking = (method: string) => (): Effect.Effect<never> =>
  Effect.dieMessage(`The Sessions service that was provided has no ${method}. Add it, or use the one of Host.layer.`)

const inFull = (sessions: SessionsService): FullSessionsService => ({
  ...sessions,
  acrossOwners: sessions.acrossOwners,
  openOrResume: sessions.openOrResume ?? lacking("openOrResume"),
  pending: sessions.pending ?? lacking("pending"),
  waiting: sessions.waiting ?? lacking("waiting"),
  outline: sessions.outline ?? lacking("outline"),
  page: sessions.page ?? lacking("page")
})

/** The host's sessions: at most one live instance for each id. */
export class Sessions extends Context.Tag("bridle/host/Sessions")<Sessions, SessionsService>() {
  /** The service with every method. Calling one that a hand-written service lacks is a defect that names it. */
  static readonly full: Effect.Effect<FullSessionsService, never, Sessions> = Effect.map(Sessions, inFull)

  /** For code that works for all owners, such as a server or a nightly job. Only a new session needs an owner here. */
  static readonly acrossOwners: Effect.Effect<FullSessionsService, never, Sessions> = Effect.map(Sessions, (sessions) =>
    inFull(sessions.acrossOwners ?? sessions)
  )

  static readonly open = <Needs = never>(options?: OpenOptions<Needs, ModelOrName>): Scoped<Sessions | Needs> =>
    Effect.flatMap(Sessions, (sessions) => sessions.open(options))

  static readonly resume = <Needs = never>(
    id: string,
    options?: ResumeOptions<Needs, ModelOrName> & MoveOptions
  ): Scoped<Sessions | Needs> => Effect.flatMap(Sessions, (sessions) => sessions.resume(id, options))

  static readonly openOrResume = <Needs = never>(
    id: string,
    options?: Omit<OpenOptions<Needs, ModelOrName>, "id">
  ): Scoped<Sessions | Needs> => Effect.flatMap(Sessions.full, (sessions) => sessions.openOrResume(id, options))

  static readonly fork = <Needs = never>(
    id: string,
    options?: ForkOptions<Needs, ModelOrName>
  ): Scoped<Sessions | Needs> => Effect.flatMap(Sessions, (sessions) => sessions.fork(id, options))

  static readonly start = <Needs = never>(
    options?: StartOptions<Needs, ModelOrName>
  ): Effect.Effect<SessionHandle, OpenError, Sessions | Needs> =>
    Effect.flatMap(Sessions, (sessions) => sessions.start(options))

  static readonly delegate = (parent: SessionHandle, options?: DelegateOptions): Scoped<Sessions> =>
    Effect.flatMap(Sessions, (sessions) => sessions.delegate(parent, options))

  static readonly revive: ById<Effect.Effect<SessionHandle, OpenError, Sessions>> = (
    id: string,
    options?: OwnerOptions
  ) => Effect.flatMap(Sessions, (sessions) => sessions.revive(id, options))

  static readonly live: Effect.Effect<ReadonlyArray<SessionHandle>, never, Sessions> = Effect.flatMap(
    Sessions,
    (sessions) => sessions.live
  )

  static readonly get: ById<Effect.Effect<Option.Option<SessionHandle>, never, Sessions>> = (
    id: string,
    options?: OwnerOptions
  ) => Effect.flatMap(Sessions, (sessions) => sessions.get(id, options))

  static readonly list = (query?: SessionSearch): Effect.Effect<ReadonlyArray<SessionSummary>, StoreError, Sessions> =>
    Effect.flatMap(Sessions, (sessions) => sessions.list(query))

  static readonly waiting = (options?: OwnerOptions): Effect.Effect<ReadonlyArray<Waiting>, StoreError, Sessions> =>
    Effect.flatMap(Sessions.full, (sessions) => sessions.waiting(options))

  static readonly read: ById<Effect.Effect<StoredSession, StoreError, Sessions>> = (
    id: string,
    options?: OwnerOptions
  ) => Effect.flatMap(Sessions, (sessions) => sessions.read(id, options))

  static readonly delete: ById<Effect.Effect<void, StoreError, Sessions>> = (id: string, options?: OwnerOptions) =>
    Effect.flatMap(Sessions, (sessions) => sessions.delete(id, options))
}
