import { lastIn } from "../../../services/lastIn.js"
import type { Message } from "../../../services/Message.js"
import type { SessionHandle } from "../../../services/Session.js"
import { is } from "../../../services/SessionEvent.js"
import { blockTokens, bytesPerToken, textTokens } from "../../shared/text/tokens.js"

const lastHeader = lastIn(is("request/header"))

/** Estimates sizes in one session's tokens, with no tokenizer: from bytes, corrected by what the provider reports. */
export class Gauge {
  readonly #guesses = new WeakMap<object, number>()
  /** Reported tokens divided by estimated tokens. Never under 1, since some servers report nothing. */
  ratio = 1

  constructor(private readonly session: SessionHandle) {}

  #guess<Key extends object>(key: Key, measure: (key: Key) => number): number {
    const tokens = this.#guesses.get(key) ?? measure(key)
    this.#guesses.set(key, tokens)
    return tokens
  }

  #guessAll(messages: ReadonlyArray<Message>): number {
    const measure = ({ content }: Message): number => content.map(blockTokens).reduce((sum, each) => sum + each, 0)
    return messages.reduce((sum, message) => sum + this.#guess(message, measure), 0)
  }

  #guessHeader(): number {
    const event = lastHeader(this.session.log)
    return event === undefined ? 0 : this.#guess(event, ({ data }) => textTokens(JSON.stringify(data.header)))
  }

  /** Compares the guess for the last request with its real size, unless the history has been rewritten since. */
  calibrate(): void {
    const { log, history } = this.session
    const last = log.findLast((event) => is(event, "assistant/message") || is(event, "history/replaced"))
    if (last?.type !== "assistant/message" || last.data.usage === undefined) return
    const sent = history.slice(
      0,
      history.findLastIndex(({ role }) => role === "assistant")
    )
    this.ratio = Math.max(1, last.data.usage.inputTokens / Math.max(1, this.#guessHeader() + this.#guessAll(sent)))
  }

  messages(messages: ReadonlyArray<Message>): number {
    return Math.ceil(this.#guessAll(messages) * this.ratio)
  }

  /** The system prompt and the tools, which no compaction shortens. */
  get overhead(): number {
    return Math.ceil(this.#guessHeader() * this.ratio)
  }

  /** How much text takes up this many tokens. */
  bytesIn(tokens: number): number {
    return Math.floor((tokens * bytesPerToken) / this.ratio)
  }
}
