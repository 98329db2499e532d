import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import {
  type Compacted,
  CompactionError,
  describeCompacted,
  ToolResultPruner,
  compactionDone
} from "../../../services/Compaction.js"
import type { Message } from "../../../services/Message.js"
import type { ModelsService } from "../../../services/Models.js"
import { Notices } from "../../../services/Notices.js"
import type { SessionHandle } from "../../../services/Session.js"
import { requirePrices } from "../../shared/log/costLimit.js"
import { modelInUse } from "../../shared/log/modelInUse.js"
import { abridged } from "../../shared/text/clip.js"
import { describeError } from "../../shared/text/describeError.js"
import { Gauge } from "./Gauge.js"
import { recentStart, requestsOfTurn, summaryMessage, withResultsCut } from "./history.js"
import { summarise, type Summariser } from "./summarise.js"

type Trigger = "manual" | "auto"

/** Fractions of the tokens that a history may take before it is compacted. */
const share = { recent: 0.25, unanswered: 0.5, request: 0.15, summary: 0.15, enough: 0.6, retry: 0.1, cramped: 0.7 }

const maxSummaryWords = 1_500
const wordsPerToken = 0.6

const unchanged = (cause: unknown): CompactionError =>
  new CompactionError({ message: `The history was not compacted. ${describeError(cause)}` })

/** One session's compactions, one at a time. */
export class Compactor {
  readonly #gauge: Gauge
  readonly #lock = Effect.unsafeMakeSemaphore(1)
  /**
   * After a compaction that did not help, the size at which to try again, so that not every step pays for a summary.
   */
  #holdUntil = 0
  #warnedOfWindow = false

  constructor(
    private readonly session: SessionHandle,
    private readonly models: ModelsService,
    private readonly threshold: number
  ) {
    this.#gauge = new Gauge(session)
  }

  /** The window is that of the model in use, which may be a fallback. */
  #client(): Effect.Effect<Summariser & { readonly window: number | undefined }, CompactionError> {
    const { session, models } = this
    return Effect.gen(function* () {
      const { model: own = "", log } = session
      const client = yield* models.get(own)
      yield* requirePrices(models, own, session.limits.maxCost)
      const model = client.fallback?.length ? modelInUse(log, own) : own
      const { contextWindow } = yield* (model === own ? client : yield* models.get(model)).info
      return { client, model, window: contextWindow }
    }).pipe(Effect.mapError(unchanged))
  }

  #size(): number {
    return this.#gauge.overhead + this.#gauge.messages(this.session.history)
  }

  /** The size of request at which to compact. It leaves space for the reply. */
  #limit(window: number | undefined): number {
    if (window === undefined) return Infinity
    const reply = Math.min(this.session.limits.maxOutputTokens ?? 0, window / 2)
    return Math.min(window * this.threshold, window - reply)
  }

  /** Compacts if the next request, with these messages, would come near the context window. */
  beforeStep(incoming: ReadonlyArray<Message>): Effect.Effect<void, never, Notices> {
    const check = Effect.gen(this, function* () {
      // If the model cannot be reached, skip the check: the request that follows reports the error.
      const limit = this.#limit(Option.getOrUndefined(yield* Effect.option(this.#client()))?.window)
      if (limit === Infinity) return
      this.#gauge.calibrate()
      const size = (): number => this.#size() + this.#gauge.messages(incoming)
      if (size() < limit) this.#holdUntil = 0
      if (size() < Math.max(limit, this.#holdUntil)) return
      const { overhead } = this.#gauge
      if (overhead > limit * share.cramped && !this.#warnedOfWindow) {
        this.#warnedOfWindow = true
        yield* Notices.warn(
          `The prompt and tools alone take about ${overhead} tokens, which leaves little of this model's context ` +
            'window. Give it a larger one, or use a smaller preset such as "minimal".'
        )
      }
      yield* this.#automatic(limit - overhead)
      this.#holdUntil = size() < limit ? 0 : size() + limit * share.retry
    })
    return this.#lock.withPermits(1)(check)
  }

  /** The provider has refused the request, whatever the estimate said. Gives whether it is shorter now. */
  afterOverflow(): Effect.Effect<boolean, never, Notices> {
    const recover = Effect.gen(this, function* () {
      const limit = this.#limit(Option.getOrUndefined(yield* Effect.option(this.#client()))?.window)
      const used = this.#gauge.messages(this.session.history)
      return yield* this.#automatic(Math.min(limit - this.#gauge.overhead, used * this.threshold))
    })
    return this.#lock.withPermits(1)(recover)
  }

  manual(instructions: string): Effect.Effect<Compacted, CompactionError> {
    const compact = Effect.suspend(() => {
      const { history, status } = this.session
      if (status === "running") return unchanged("A turn is running. Try again when it has ended.")
      if (history.length === 0) return unchanged("There is nothing in it yet.")
      this.#gauge.calibrate()
      return this.#replace({ trigger: "manual", instructions, old: [...history], recent: [], room: Infinity })
    })
    return this.#lock.withPermits(1)(compact)
  }

  /** `available` is how many tokens of history a request can have. Gives whether anything changed. */
  #automatic(available: number): Effect.Effect<boolean, never, Notices> {
    return Effect.gen(this, function* () {
      const gauge = this.#gauge
      const history = [...this.session.history]
      const room = Math.max(available, 0)
      const fitting = recentStart(history, gauge, room * share.recent)
      const start = fitting > 0 ? fitting : recentStart(history, gauge, 0)
      const old = history.slice(0, start)
      const recent = withResultsCut(history.slice(start), gauge, room * share.unanswered)

      const pruner = Option.getOrUndefined(yield* Effect.serviceOption(ToolResultPruner))
      const pruned = [...old.map((each) => (pruner && each.role === "tool" ? pruner.prune(each) : each)), ...recent]
      const isShorter = gauge.messages(pruned) < gauge.messages(history)
      if (isShorter && (old.length === 0 || gauge.messages(pruned) <= room * share.enough)) {
        const tokensBefore = this.#size()
        yield* this.#rewrite(history, pruned)
        yield* Notices.info(describeCompacted("Shortened long tool results", yield* this.#log("auto", tokensBefore)))
        return true
      }
      if (old.length === 0) return false
      yield* Notices.info("The context window is nearly full. Summarising the earlier conversation…")
      const compacted = yield* this.#replace({ trigger: "auto", instructions: "", old, recent, room })
      yield* Notices.info(describeCompacted("Compacted", compacted))
      return true
    }).pipe(Effect.catchAll(({ message }) => Effect.as(Notices.warn(message), false)))
  }

  /** Puts a summary in the place of `old`, and `recent` in the place of as many messages after it. */
  #replace(job: {
    readonly trigger: Trigger
    readonly instructions: string
    readonly old: ReadonlyArray<Message>
    readonly recent: ReadonlyArray<Message>
    readonly room: number
  }): Effect.Effect<Compacted, CompactionError> {
    const { trigger, instructions, old, recent } = job
    const { session } = this
    return Effect.gen(this, function* () {
      const before = session.history.slice(0, old.length + recent.length)
      const tokensBefore = this.#size()
      const { client, model, window = Infinity } = yield* this.#client()
      const objections = yield* session.emit("compaction/start", { trigger, instructions })
      const block = objections.find((objection) => objection.block !== undefined)?.block
      if (block !== undefined) return yield* unchanged(`It was blocked: ${block}`)

      const room = Math.min(job.room, window)
      const maxWords = Math.round(Math.max(150, Math.min(maxSummaryWords, room * share.summary * wordsPerToken)))
      const options = { client, model, session, instructions, maxWords, maxBytes: this.#gauge.bytesIn(window / 2) }
      const summary = yield* Effect.mapError(summarise(old, options), unchanged)
      const requestBytes = Math.max(2_000, this.#gauge.bytesIn(room * share.request))
      const requests = abridged(requestsOfTurn(session.log, recent), requestBytes)
      const message = summaryMessage(summary, requests)
      yield* this.#rewrite(before, [message, ...recent])

      const answers = yield* session.emit("compaction/end", { trigger, summary })
      const context = answers.flatMap((answer) => answer.context ?? [])
      if (context.length > 0) yield* this.#rewrite([message], [message, ...context])
      return yield* this.#log(trigger, tokensBefore)
    })
  }

  /** Changes the start of the history from `before` to `after`, in one event that holds only the part that differs. */
  #rewrite(before: ReadonlyArray<Message>, after: ReadonlyArray<Message>): Effect.Effect<void, CompactionError> {
    return Effect.suspend(() => {
      const { history } = this.session
      if (before.some((message, index) => history[index] !== message)) return unchanged("It changed in the meantime.")
      const shared = Math.min(before.length, after.length)
      let start = 0
      while (start < shared && before[start] === after[start]) start++
      let end = 0
      while (start + end < shared && before.at(-1 - end) === after.at(-1 - end)) end++
      const range = { start, count: before.length - start - end }
      return Effect.mapError(this.session.replaceHistory(range, after.slice(start, after.length - end)), unchanged)
    })
  }

  #log(trigger: Trigger, tokensBefore: number): Effect.Effect<Compacted, CompactionError> {
    const sizes = { tokensBefore, tokensAfter: this.#size() }
    return this.session.append(compactionDone, { trigger, ...sizes }).pipe(
      Effect.mapError(({ message }) => new CompactionError({ message })),
      Effect.as(sizes)
    )
  }
}
