import type * as Deferred from "effect/Deferred"
import type * as Tracer from "effect/Tracer"
import type { UserMessage } from "../../../services/Message.js"
import type { TurnError, TurnResult } from "../../../services/Session.js"
import { type InboxTarget, isCore } from "../../../services/SessionEvent.js"
import type { SessionLog } from "../log/SessionLog.js"

export interface InboxEntry {
  readonly message: UserMessage
  readonly target: InboxTarget
  /** Starts a turn if none is running. */
  wakes: boolean
  /** Logged, so that it survives a crash. A prompt that someone waits for is not: it would outlive its caller. */
  readonly durable: boolean
  readonly result?: Deferred.Deferred<TurnResult, TurnError> | undefined
  /** Gives a correction for a final answer that will not do. */
  readonly review?: ((text: string) => string | undefined) | undefined
  readonly span?: Tracer.AnySpan | undefined
}

/** Messages that the model has not seen yet. */
export class Inbox {
  #entries: Array<InboxEntry> = []

  constructor(private readonly log: SessionLog) {}

  /** Brings back what was waiting when the log was last written. It starts no turn by itself. */
  restore(): void {
    const waiting = new Map<string, InboxEntry>()
    for (const event of this.log.events.slice(this.log.header.seedLength ?? 0)) {
      if (!isCore(event)) continue
      if (event.type === "user/message") waiting.delete(event.data.id)
      if (event.type !== "agent/inbox/spliced") continue
      const { target, inserted, removed } = event.data
      for (const message of inserted) waiting.set(message.id, { message, target, wakes: false, durable: true })
      for (const id of removed) waiting.delete(id)
    }
    this.#entries = [...waiting.values()]
  }

  add(entry: InboxEntry): void {
    this.#entries.push(entry)
    if (entry.durable)
      this.log.append("agent/inbox/spliced", { target: entry.target, inserted: [entry.message], removed: [] })
  }

  addContext(messages: ReadonlyArray<UserMessage>): void {
    for (const message of messages) this.add({ message, target: "next-step", wakes: false, durable: false })
  }

  get entries(): ReadonlyArray<InboxEntry> {
    return this.#entries
  }

  get nextStep(): Array<InboxEntry> {
    return this.#entries.filter(({ target }) => target === "next-step")
  }

  get nextTurn(): InboxEntry | undefined {
    return this.#entries.find(({ target }) => target === "next-turn")
  }

  get wakes(): boolean {
    return this.#entries.some(({ wakes }) => wakes)
  }

  /** Takes entries out. The log is told of each durable one that is not among the `admitted` messages. */
  remove(entries: ReadonlyArray<InboxEntry>, admitted: ReadonlyArray<UserMessage> = []): void {
    if (entries.length === 0) return
    const dropped = this.#entries.filter(
      (entry) => entry.durable && entries.includes(entry) && !admitted.some(({ id }) => id === entry.message.id)
    )
    this.#entries = this.#entries.filter((entry) => !entries.includes(entry))
    for (const { target, message } of dropped) {
      this.log.append("agent/inbox/spliced", { target, inserted: [], removed: [message.id] })
    }
  }
}
