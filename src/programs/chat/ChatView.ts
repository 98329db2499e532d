import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { CallItem } from "../../layers/shared/view/items.js"
import { Models } from "../../services/Models.js"
import type { SessionHandle } from "../../services/Session.js"
import { Sessions } from "../../services/Sessions.js"
import { hasColour } from "../cli/output.js"
import { bannerOf, statusLine } from "./banner.js"
import { liveLines } from "./results.js"
import { suggestionsFor } from "./suggestions.js"
import type { Block, Line } from "./terminal/layout.js"
import type { Terminal, View } from "./terminal/Terminal.js"
import { ChatTranscript } from "./ChatTranscript.js"

const spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"

const tickMs = 120

/** After this long the person may have looked away, so the end of the work rings the bell. */
const longWorkMs = 10_000

/** A session and its subagents on the terminal. */
export class ChatView implements View {
  readonly main: ChatTranscript
  /** The calls that have ended, a subagent's too, oldest first. */
  readonly results: Array<CallItem> = []
  /** The person's own commands that are running. */
  readonly ownCommands = new Set<{ readonly output: string }>()
  readonly suggest: View["suggest"]
  readonly #subagents = new Map<SessionHandle, ChatTranscript>()
  #working = 0
  #busyTicks = 0
  #window: { readonly model: string; readonly tokens: number | undefined } | undefined

  private constructor(
    private readonly session: SessionHandle,
    private readonly terminal: Terminal
  ) {
    this.main = new ChatTranscript(session, terminal, { results: this.results })
    this.suggest = suggestionsFor(session, () => (terminal.editor.suggestAgain(), terminal.refresh()))
  }

  static make(
    session: SessionHandle,
    terminal: Terminal
  ): Effect.Effect<ChatView, never, Models | Sessions | Scope.Scope> {
    return Effect.gen(function* () {
      const view = new ChatView(session, terminal)
      terminal.print(bannerOf(session, view.main.view))
      yield* view.#follow(session, view.main)
      yield* session.registry.on("subagent/start", ({ child }) => view.#followSubagent(child), { inherited: true })
      // A subagent that goes on after a restart emits no `subagent/start`, so look for it among the live sessions.
      const followRevived = Effect.flatMap(Sessions.live, (live) =>
        Effect.forEach(live, (each) => (each.parent === undefined ? Effect.void : view.#followSubagent(each)))
      )
      for (const task of [Effect.andThen(followRevived, () => view.#tick()), view.#findWindow()]) {
        yield* Effect.forkScoped(
          Effect.repeat<unknown, never, Models | Sessions, number, never>(task, Schedule.spaced(tickMs))
        )
      }
      return view
    })
  }

  #follow(session: SessionHandle, transcript: ChatTranscript): Effect.Effect<unknown, never, Scope.Scope> {
    const events = session.watch(transcript.view.nextSeq)
    return Effect.zipRight(
      Effect.addFinalizer(() => Effect.sync(() => transcript.catchUp())),
      Effect.forkScoped(Stream.runForEach(events, (event) => Effect.sync(() => transcript.receive(event))))
    )
  }

  #followSubagent(child: SessionHandle): Effect.Effect<void> {
    if (this.#subagents.has(child) || child.status === "closed") return Effect.void
    const transcript = new ChatTranscript(child, this.terminal, {
      subagent: child.title ?? "subagent",
      results: this.results
    })
    this.#subagents.set(child, transcript)
    return Effect.addFinalizer(() => Effect.sync(() => this.#subagents.delete(child))).pipe(
      Effect.zipLeft(this.#follow(child, transcript)),
      Scope.extend(child.scope)
    )
  }

  /**
   * Looks up the context window only after the model has answered, so that the status line never opens the connection.
   */
  #findWindow(): Effect.Effect<void, never, Models> {
    return Effect.gen(this, function* () {
      const { model } = this.session
      if (model === undefined || model === this.#window?.model || this.main.view.state.contextTokens === 0) return
      const info = yield* Effect.option(Effect.flatMap((yield* Models).get(model), ({ info }) => info))
      this.#window = { model, tokens: info._tag === "Some" ? info.value.contextWindow : undefined }
      this.terminal.refresh()
    })
  }

  #tick(): void {
    const isBusy = this.#busy
    if (!isBusy && this.#busyTicks * tickMs >= longWorkMs) this.terminal.signal("\x07")
    if (isBusy || this.#busyTicks > 0) this.terminal.refresh()
    const isAsking = this.main.view.state.activity === "waiting"
    this.#busyTicks = isBusy ? (isAsking ? 1 : this.#busyTicks + 1) : 0
  }

  get #busy(): boolean {
    return this.session.status === "running" || this.#working > 0
  }

  /** Shows the spinner for as long as this takes. */
  whileBusy<A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    const count = (by: number): Effect.Effect<void> =>
      Effect.sync(() => ((this.#working += by), this.terminal.refresh()))
    return Effect.acquireUseRelease(
      count(1),
      () => work,
      () => count(-1)
    )
  }

  /** Prints after everything that has been logged so far. */
  print(blocks: ReadonlyArray<Block>): void {
    this.main.catchUp()
    this.terminal.print(blocks)
  }

  prompt(): string {
    return this.main.view.state.planning ? "plan> " : "> "
  }

  lines(): Array<Block> {
    const unfinished = [
      ...[this.main, ...this.#subagents.values()].flatMap((transcript) => transcript.unfinished),
      ...[...this.ownCommands].flatMap(({ output }) => liveLines(output))
    ]
    if (!this.#busy) return unfinished
    const lead = hasColour(process.stdout) ? `${spinner[this.#busyTicks % spinner.length]} ` : ""
    const text = `${this.main.activity}… Type to steer, or Esc to stop.`
    return [...unfinished, { lead, text, style: "dim", fit: "clip" }]
  }

  status(): Line {
    const contextWindow = this.#window?.model === this.session.model ? this.#window?.tokens : undefined
    return statusLine(this.session, this.main.view.state, contextWindow, this.terminal.columns)
  }
}
