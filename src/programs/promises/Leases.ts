import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import { check } from "../../layers/shared/tools/standardSchema.js"
import type { AttachmentsService } from "../../services/Attachments.js"
import { SessionError, type SessionHandle } from "../../services/Session.js"
import type * as Sessions from "../../services/Sessions.js"
import type { StoredSession, StoreError } from "../../services/SessionStore.js"
import { modelOf } from "./hostLayer.js"
import type { Lease } from "./OpenSession.js"
import { checkKeys, checkNested, permissionKeys } from "./options.js"
import { asOpener } from "./run.js"
import type { OpenOptions, Tool } from "./types.js"

export type LeaseOptions = OpenOptions & { readonly context?: object | undefined }

const sessionKeys = [
  "id",
  "owner",
  "context",
  "title",
  "workspace",
  "preset",
  "model",
  "limits",
  "signal",
  ...permissionKeys
]

type Load = (
  options: Sessions.OpenOptions<never, Sessions.ModelOrName>
) => Effect.Effect<SessionHandle, Sessions.OpenError, Scope.Scope>

/** Opens sessions for callers that have no Scope. Each caller gets a Scope of its own, inside the host's. */
export class Leases {
  /**
   * Users by session id. A session from `open` or `fork` closes with its creator's Scope, so that Scope stays open
   * until the last user leaves.
   */
  readonly #uses = new Map<string, { users: number; close: Effect.Effect<void> }>()

  constructor(
    readonly sessions: Sessions.FullSessionsService,
    readonly attachments: AttachmentsService,
    readonly scope: Scope.Scope,
    private readonly tools: ReadonlyArray<Tool<never>>
  ) {}

  #checkContext(sessionId: string, context: object): Effect.Effect<void, SessionError> {
    const checkFor = ({ spec, contextSchema }: Tool<never>): Effect.Effect<unknown, SessionError> =>
      Effect.mapError(contextSchema ? check(contextSchema, context) : Effect.void, (faults) => {
        const message = `Tool "${spec.name}" needs a context that this session was not given: ${faults}`
        return new SessionError({ reason: "invalid-option", sessionId, message })
      })
    return Effect.forEach(this.tools, checkFor, { discard: true })
  }

  #take(load: Load, given: LeaseOptions): Effect.Effect<Lease, Sessions.OpenError> {
    return Effect.gen(this, function* () {
      checkKeys(given, sessionKeys, "A session")
      checkNested(given, "session")
      const { context, model, signal: _, ...options } = given
      yield* this.#checkContext(options.id ?? "", context ?? {})
      const opening = load({ ...options, model: typeof model === "object" ? modelOf(model) : model })
      const scope = yield* Scope.fork(this.scope, ExecutionStrategy.sequential)
      const release = Scope.close(scope, Exit.void)
      const handle = yield* Effect.onError(Scope.extend(asOpener(opening, context), scope), () => release)
      return { handle, context, release }
    })
  }

  /** Counts one more user, and gives the function to leave with. Its `close` argument runs once nobody is left. */
  #enter(id: string): (close?: Effect.Effect<void>) => Effect.Effect<void> {
    const use = this.#uses.get(id) ?? { users: 0, close: Effect.void }
    this.#uses.set(id, use)
    use.users++
    return (close) =>
      Effect.suspend(() => {
        if (close) use.close = Effect.zipRight(use.close, close)
        if (--use.users > 0) return Effect.void
        this.#uses.delete(id)
        return use.close
      })
  }

  create(load: Load, options: LeaseOptions): Effect.Effect<Lease, Sessions.OpenError> {
    return Effect.map(this.#take(load, options), (lease) => ({
      ...lease,
      release: this.#enter(lease.handle.id)(lease.release)
    }))
  }

  share(id: string, options: LeaseOptions): Effect.Effect<Lease, Sessions.OpenError> {
    return Effect.suspend(() => {
      // Count this caller as a user first, so that the session's creator cannot close it while this caller joins.
      const leave = this.#enter(id)()
      return this.#take((given) => this.sessions.openOrResume(id, given), { ...options, id }).pipe(
        Effect.onError(() => leave),
        Effect.map((lease) => ({ ...lease, release: Effect.ensuring(lease.release, leave) }))
      )
    })
  }

  /** The log as it is now, which for a live session is ahead of the store. */
  read(id: string, owner: string | undefined): Effect.Effect<StoredSession, StoreError> {
    return Effect.flatMap(
      this.sessions.get(id, { owner }),
      Option.match({
        onNone: () => this.sessions.read(id, { owner }),
        onSome: ({ header, log }) => Effect.succeed({ header, events: log.slice() })
      })
    )
  }
}
