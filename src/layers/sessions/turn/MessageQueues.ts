import type * as Deferred from "effect/Deferred"
import type { UserMessage } from "../../../services/Message.js"
import type { TurnError, TurnResult } from "../../../services/Session.js"
import { type CoreEventData, type InboxTarget, is } from "../../../services/SessionEvent.js"
import { queueOf } from "../../shared/log/queueOf.js"
import { jsonFault } from "../../shared/text/jsonFault.js"
import type { LiveLog } from "../log/LiveLog.js"
import { fromLogged, type Prompter, toLogged } from "./Prompter.js"

/** Someone who waits for a turn's result. */
export type AwaitingCaller = Deferred.Deferred<TurnResult, TurnError>

export interface InboxEntry {
  readonly message: UserMessage
  readonly target: InboxTarget
  /** Starts a turn if none is running. */
  wakes: boolean
  /** Logged, so that it survives a crash. A prompt whose caller is waiting is not, since that caller dies too. */
  durable: boolean
  promised?: boolean | undefined
  callers?: Array<AwaitingCaller> | undefined
  /** Checks the model's final answer. Returns a correction to send to the model if the answer is not acceptable. */
  readonly review?: ((text: string) => string | undefined) | undefined
  /** Who sent the message. Set for an entry that can start a turn. */
  readonly prompter?: Prompter | undefined
}

type Removal = CoreEventData<"agent/inbox/spliced">["cause"]

/** Messages that the model has not seen yet. */
export class MessageQueues {
  #entries: Array<InboxEntry> = []

  constructor(private readonly log: LiveLog) {}

  /** Restores the queue from the log. Restored messages start no turn, except prompts queued behind an open turn. */
  restore(): void {
    const { turnOpen, pending } = this.log.state
    this.#entries = queueOf(this.log).map(({ message, target }) => ({
      message,
      target,
      wakes: turnOpen && target === "next-turn",
      durable: true,
      promised: pending.promised.some(({ id }) => id === message.id),
      prompter: fromLogged(this.#spliceOf(message.id)?.services)
    }))
  }

  #spliceOf(messageId: string): CoreEventData<"agent/inbox/spliced"> | undefined {
    const splices = this.log.events.filter(is("agent/inbox/spliced"))
    return splices.findLast(({ data }) => data.inserted.some(({ id }) => id === messageId))?.data
  }

  add(entry: InboxEntry, ahead: boolean = false): void {
    this.#entries[ahead ? "unshift" : "push"](entry)
    if (entry.durable) this.#log(entry)
  }

  /** Logs a queued message again, as one that a server must deliver. */
  promise(entry: InboxEntry): void {
    if (entry.promised) return
    entry.promised = true
    this.#log(entry)
  }

  #log({ target, message, promised, prompter }: InboxEntry): void {
    this.log.append("agent/inbox/spliced", {
      target,
      inserted: [message],
      removed: [],
      ...(promised && { promised }),
      ...toLogged(prompter)
    })
  }

  /** Logs the entries that are only in memory, unless a caller still waits for them. */
  store(): void {
    for (const entry of this.#entries) {
      if (entry.durable || entry.callers !== undefined) continue
      entry.durable = true
      this.#log(entry)
    }
  }

  addContext(messages: ReadonlyArray<UserMessage>): void {
    for (const message of messages) {
      const fault = jsonFault(message)
      if (fault === undefined) this.add({ message, target: "next-step", wakes: false, durable: false })
      else this.log.append("session/notice", { level: "warning", text: `A listener's context was left out: ${fault}` })
    }
  }

  get entries(): ReadonlyArray<InboxEntry> {
    return this.#entries
  }

  find(messageId: string): InboxEntry | undefined {
    return this.#entries.find(({ message }) => message.id === messageId)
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

  /**
   * Takes entries out. The log is told of each durable one that is not among the `admitted` messages, and of every one
   * that has a `cause`.
   */
  remove(entries: ReadonlyArray<InboxEntry>, admitted: ReadonlyArray<UserMessage> = [], cause?: Removal): void {
    if (entries.length === 0) return
    const dropped = this.#entries.filter(
      (entry) => entries.includes(entry) && !admitted.some(({ id }) => id === entry.message.id)
    )
    this.#entries = this.#entries.filter((entry) => !entries.includes(entry))
    for (const entry of dropped) {
      if (!entry.durable && cause === undefined) continue
      if (!entry.durable) this.#log(entry)
      const removed = [entry.message.id]
      this.log.append("agent/inbox/spliced", { target: entry.target, inserted: [], removed, ...(cause && { cause }) })
    }
  }
}
