import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { ModelDelta } from "../../../services/Models.js"
import type { ProgressEvent, WatchedEvent } from "../../../services/Progress.js"
import type { SessionEvent } from "../../../services/SessionEvent.js"
import type { InProgress } from "./InProgress.js"

const maxPendingDeltas = 1024
const maxBatch = 4096
/** A fast stream wakes its reader about once a frame, not once a delta. */
const deltaFrameMs = 16

interface PendingDelta {
  /** The length of the log when it arrived. */
  readonly position: number
  readonly delta: ModelDelta | { readonly kind: "draft"; readonly text: string; readonly reasoning: string }
}

/** One reader's place in a log. Only deltas are buffered, since a slow reader can get logged events from the log. */
export class Subscription {
  #deltas: Array<PendingDelta> = []
  #resume: (() => void) | undefined
  #frame: NodeJS.Timeout | undefined
  /** How much of each running call's output this reader has had. Absent if the reader did not ask for progress. */
  #outputRead: Map<string, number> | undefined
  #outputChanged = false

  constructor(
    private readonly log: {
      readonly events: ReadonlyArray<SessionEvent>
      readonly ended: boolean
      readonly inProgress: InProgress | undefined
    },
    private cursor: number,
    withProgress: boolean
  ) {
    if (!withProgress) return
    this.#outputRead = new Map()
    // Sent even if empty: a reader that reconnects may still show the text of a try that has since failed.
    const { text = "", reasoning = "" } = log.inProgress ?? {}
    if (log.inProgress) this.#deltas.push({ position: log.events.length, delta: { kind: "draft", text, reasoning } })
  }

  offer(delta: ModelDelta): void {
    const position = this.log.events.length
    const last = this.#deltas.at(-1)
    if (last !== undefined && this.#deltas.length >= maxPendingDeltas) {
      if (last.position === position && last.delta.kind !== "retry" && last.delta.kind === delta.kind) {
        this.#deltas[this.#deltas.length - 1] = { position, delta: { ...delta, text: last.delta.text + delta.text } }
        return
      }
      // Deltas of replies that are already logged whole can go.
      this.#deltas = this.#deltas.filter((pending) => pending.position >= (this.log.inProgress?.replyStart ?? 0))
    }
    this.#deltas.push({ position, delta })
    this.#wakeEachFrame()
  }

  outputChanged(): void {
    if (this.#outputRead === undefined) return
    this.#outputChanged = true
    this.#wakeEachFrame()
  }

  #wakeEachFrame(): void {
    if (this.#frame !== undefined) return
    this.#frame = setTimeout(() => {
      this.#frame = undefined
      if (this.#deltas.length > 0 || this.#outputChanged) this.wake()
    }, deltaFrameMs).unref()
    this.wake()
  }

  wake(): void {
    const resume = this.#resume
    this.#resume = undefined
    resume?.()
  }

  /** All that is waiting, in order. Fails with `None` at the end. */
  next(): Effect.Effect<Chunk.Chunk<WatchedEvent>, Option.Option<never>> {
    return Effect.suspend(() => {
      const batch = this.#drain()
      if (batch.length > 0) return Effect.succeed(Chunk.unsafeFromArray(batch))
      if (this.log.ended) return Effect.fail(Option.none())
      return Effect.async<Chunk.Chunk<WatchedEvent>, Option.Option<never>>((resume) => {
        this.#resume = () => resume(this.next())
        if (this.cursor < this.log.events.length || this.#deltas.length > 0 || this.#outputChanged || this.log.ended)
          this.wake()
      })
    })
  }

  #drain(): Array<WatchedEvent> {
    const batch: Array<WatchedEvent> = []
    const readUpTo = (position: number): boolean => {
      const end = Math.min(position, this.cursor + maxBatch)
      for (const event of this.log.events.slice(this.cursor, end)) batch.push(event)
      this.cursor = Math.max(this.cursor, end)
      return this.cursor >= position
    }
    let taken = 0
    for (const { position, delta } of this.#deltas) {
      if (this.cursor < position && !readUpTo(position)) break
      batch.push(
        delta.kind === "draft"
          ? { type: "assistant/draft", data: { text: delta.text, reasoning: delta.reasoning } }
          : { type: "assistant/delta", data: delta }
      )
      taken++
    }
    this.#deltas = this.#deltas.slice(taken)
    if (this.#deltas.length === 0) readUpTo(this.log.events.length)
    if (this.cursor >= this.log.events.length) batch.push(...this.#newOutput())
    return batch
  }

  /** Output is read from the call's own tail, so a slow reader skips ahead and buffers nothing. */
  #newOutput(): Array<ProgressEvent> {
    this.#outputChanged = false
    const read = this.#outputRead
    const outputs = [...((read && this.log.inProgress?.outputs) ?? [])]
    if (read === undefined || read.size + outputs.length === 0) return []
    this.#outputRead = new Map(outputs.map(([callId, { length }]) => [callId, length]))
    return outputs.flatMap(([callId, { tail, length }]) => {
      const missing = length - (read.get(callId) ?? -Infinity)
      if (missing === 0) return []
      const data =
        missing > tail.length ? { callId, text: tail, replace: true } : { callId, text: tail.slice(-missing) }
      return [{ type: "tool/output", data } as const]
    })
  }
}
