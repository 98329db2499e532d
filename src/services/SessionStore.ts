import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { SessionOutline } from "./Outline.js"
import type { Pending } from "./Pending.js"
import type { SessionEvent, SessionHeader } from "./SessionEvent.js"

export class StoreError extends Data.TaggedError("StoreError")<{
  /**
   * `locked`: another live writer has it. `fenced`: this writer's epoch or sequence number is stale.
   * `damaged`: it cannot be read as a log, and was left as it is. `unavailable`: the disk or database failed.
   */
  readonly reason: "not-found" | "exists" | "locked" | "fenced" | "damaged" | "unavailable"
  readonly sessionId?: string | undefined
  readonly message: string
  readonly cause?: unknown
}> {}

export interface StoredSession {
  readonly header: SessionHeader
  readonly events: ReadonlyArray<SessionEvent>
}

/** The right to append to one log, until the scope that took it closes. */
export interface Claim extends StoredSession {
  readonly epoch: number
}

export interface SessionSummary {
  readonly id: string
  readonly updatedAt: number
  /** Absent if the header cannot be read. */
  readonly header?: SessionHeader | undefined
  /** The last `session/title`. */
  readonly title?: string | undefined
  readonly damaged?: string | undefined
  /** From a search: where it works now, which after a move is not its header's folder. */
  readonly workspace?: string | undefined
  /** From a search for text: the first prompt or answer that has the first word, cut to the part around it. */
  readonly excerpt?: string | undefined
}

export interface SessionQuery {
  /** Only this owner's. A store may ignore it, since `Sessions` checks for itself. */
  readonly owner?: string | undefined
  readonly workspace?: string | undefined
  /** Only those with this `parentSession`. A store may ignore it too. */
  readonly parent?: string | undefined
  /** Subagents' sessions are left out unless this is true. */
  readonly subagents?: boolean | undefined
  readonly offset?: number | undefined
  readonly limit?: number | undefined
}

/** A session must meet every field that is given. `workspace` is where it works now. */
export interface SessionSearch extends SessionQuery {
  /** Each word must start a word of its title, a prompt or an answer. Case, accents and punctuation do not count. */
  readonly text?: string | undefined
  /** The header's `origin`. Use `person` to find sessions that have none. */
  readonly origin?: string | undefined
  readonly idPrefix?: string | undefined
  readonly ids?: ReadonlyArray<string> | undefined
  readonly exceptIds?: ReadonlyArray<string> | undefined
  /** Logs that a listing shows as damaged are left out unless this is true. */
  readonly damaged?: boolean | undefined
}

/** Some events of a log, in order. It has none only at the log's end. */
export interface LogPage extends StoredSession {
  /** The store's own note of where the page ends. */
  readonly bookmark?: string | undefined
}

/** Reads whose cost does not grow with the log. Each gives `undefined` where only `read` can tell, as for damage. */
export interface PartialReads {
  /** The `read` that these shortcuts agree with. If a wrapper of the store replaces `read`, they are not used. */
  readonly of: SessionStoreService["read"]
  readonly outline: (id: string) => Effect.Effect<SessionOutline | undefined, StoreError>
  /** `last` is the page that this reader had before. */
  readonly page: (id: string, from: number, last?: LogPage) => Effect.Effect<LogPage | undefined, StoreError>
}

export interface PendingSession {
  readonly header: SessionHeader
  readonly pending: Pending
}

export interface SessionStoreService {
  /** Stores a new log with its first events, all or nothing, and claims it. */
  readonly create: (session: StoredSession) => Effect.Effect<Claim, StoreError, Scope.Scope>
  /** Becomes the log's one writer. A dead writer's claim is taken over at once. */
  readonly claim: (id: string) => Effect.Effect<Claim, StoreError, Scope.Scope>
  /** All or nothing. Once it succeeds, the events survive the death of this process. */
  readonly append: (
    id: string,
    writer: { readonly epoch: number; readonly expectedSeq: number },
    events: ReadonlyArray<SessionEvent>
  ) => Effect.Effect<void, StoreError>
  /** Makes what was appended survive a power cut too. A store whose `append` does that already leaves it out. */
  readonly sync?: ((id: string) => Effect.Effect<void, StoreError>) | undefined
  /** The sessions that have something pending, from an index. Without it, every log is read to find them. */
  readonly pending?: Effect.Effect<ReadonlyArray<PendingSession>, StoreError> | undefined
  /** Last written first, from an index. Without it, every log is read. */
  readonly search?: ((query: SessionSearch) => Effect.Effect<ReadonlyArray<SessionSummary>, StoreError>) | undefined
  /** Works while someone else writes. */
  readonly read: (id: string) => Effect.Effect<StoredSession, StoreError>
  /** Without it, a server reads a whole log to describe it, and every ten seconds for each reader who follows it. */
  readonly partial?: PartialReads | undefined
  /** Last written first. A damaged log hides no other. */
  readonly list: (query?: SessionQuery) => Effect.Effect<ReadonlyArray<SessionSummary>, StoreError>
  /** Refused while a writer has it. */
  readonly delete: (id: string) => Effect.Effect<void, StoreError>
}

export class SessionStore extends Context.Tag("bridle/host/SessionStore")<SessionStore, SessionStoreService>() {}
