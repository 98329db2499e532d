import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SessionStore, type StoredSession, StoreError } from "../../services/SessionStore.js"
import * as MemoryStore from "./MemoryStore.js"

export interface FakeSessionStore {
  /** Every host that is given it shares the logs, so a test can restart its host. */
  readonly layer: Layer.Layer<SessionStore>
  /** Each log as it is stored now, oldest first. */
  readonly sessions: ReadonlyArray<StoredSession>
  /** While it is down, every write fails as on a full disk. */
  readonly update: (change: { readonly down: boolean }) => Effect.Effect<void>
}

/** Logs in memory, starting with these. */
export const make = (sessions: ReadonlyArray<StoredSession> = []): FakeSessionStore => {
  const logs = new Map<string, MemoryStore.Stored>(
    sessions.map(({ header, events }) => [header.id, { header, events: events.slice(), epoch: 0, claimed: false }])
  )
  const store = MemoryStore.make(logs)
  let down = false
  const writable = Effect.suspend(() =>
    down ? new StoreError({ reason: "unavailable", message: "The fake store is down." }) : Effect.void
  )
  return {
    layer: Layer.succeed(SessionStore, {
      ...store,
      create: (session) => Effect.zipRight(writable, store.create(session)),
      append: (id, writer, events) => Effect.zipRight(writable, store.append(id, writer, events)),
      delete: (id) => Effect.zipRight(writable, store.delete(id))
    }),
    get sessions() {
      return [...logs.values()].map(({ header, events }) => ({ header, events: events.slice() }))
    },
    update: (change) => Effect.sync(() => void (down = change.down))
  }
}
