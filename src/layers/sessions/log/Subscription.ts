import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { ModelDelta } from "../../../services/Models.js"
import type { LiveEvent, SessionEvent } from "../../../services/SessionEvent.js"

const maxPendingDeltas = 1024
const maxBatch = 4096
/** A fast stream wakes its reader about once a frame, not once a delta. */
const deltaFrameMs = 16

interface PendingDelta {
  /** The length of the log when it arrived. */
  readonly position: number
  readonly delta: ModelDelta
}

/** One reader's place in a log. Logged events cost it nothing to fall behind on; only deltas are buffered. */
export class Subscription {
  #deltas: Array<PendingDelta> = []
  #resume: (() => void) | undefined
  #frame: NodeJS.Timeout | undefined

  constructor(
    private readonly log: { readonly events: ReadonlyArray<SessionEvent>; readonly ended: boolean },
    private cursor: number
  ) {}

  offer(delta: ModelDelta): void {
    const position = this.log.events.length
    const last = this.#deltas.at(-1)
    if (last !== undefined && this.#deltas.length >= maxPendingDeltas) {
      if (last.position === position && last.delta.kind !== "retry" && last.delta.kind === delta.kind) {
        this.#deltas[this.#deltas.length - 1] = { position, delta: { ...delta, text: last.delta.text + delta.text } }
        return
      }
      // Deltas of replies that are already logged whole can go.
      this.#deltas = this.#deltas.filter((pending) => pending.position === position)
    }
    this.#deltas.push({ position, delta })
    if (this.#frame !== undefined) return
    this.#frame = setTimeout(() => {
      this.#frame = undefined
      if (this.#deltas.length > 0) this.wake()
    }, deltaFrameMs).unref()
    this.wake()
  }

  wake(): void {
    const resume = this.#resume
    this.#resume = undefined
    resume?.()
  }

  /** All that is waiting, in order. Fails with `None` at the end. */
  next(): Effect.Effect<Chunk.Chunk<LiveEvent>, Option.Option<never>> {
    return Effect.suspend(() => {
      const batch = this.#drain()
      if (batch.length > 0) return Effect.succeed(Chunk.unsafeFromArray(batch))
      if (this.log.ended) return Effect.fail(Option.none())
      return Effect.async<Chunk.Chunk<LiveEvent>, Option.Option<never>>((resume) => {
        this.#resume = () => resume(this.next())
        if (this.cursor < this.log.events.length || this.#deltas.length > 0 || this.log.ended) this.wake()
      })
    })
  }

  #drain(): Array<LiveEvent> {
    const batch: Array<LiveEvent> = []
    const readUpTo = (position: number): boolean => {
      const end = Math.min(position, this.cursor + maxBatch)
      for (const event of this.log.events.slice(this.cursor, end)) batch.push(event)
      this.cursor = Math.max(this.cursor, end)
      return this.cursor >= position
    }
    let taken = 0
    for (const { position, delta } of this.#deltas) {
      if (this.cursor < position && !readUpTo(position)) break
      batch.push({ type: "assistant/delta", data: delta })
      taken++
    }
    this.#deltas = this.#deltas.slice(taken)
    if (this.#deltas.length === 0) readUpTo(this.log.events.length)
    return batch
  }
}
