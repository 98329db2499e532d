import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { textOf } from "../../services/Message.js"
import { isPlanning } from "../../services/PlanMode.js"
import type { SessionHandle } from "../../services/Session.js"
import { todosOf } from "../../services/Todos.js"
import { hasColour } from "../cli/output.js"
import { count } from "../cli/render/describe.js"
import { blank, type Line } from "./terminal/layout.js"
import type { Terminal, View } from "./terminal/Terminal.js"
import { todoLines, Transcript } from "./Transcript.js"
import { describeNetwork } from "../../layers/shared/network/allowList.js"

const spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"

export const saidLine = (text: string): Line => ({ lead: "> ", text, style: "bold" })

/** Where a resumed session left off. */
const recap = ({ history, turn, log }: SessionHandle): Array<Line> => {
  const asked = history.findLast((message) => message.role === "user" && message.source.kind === "user")
  const answered = history.findLast(({ role }) => role === "assistant")
  return [
    { text: `Resumed after ${count(turn, "turn")}. The last was:`, style: "dim" },
    ...(asked ? [saidLine(textOf(asked.content))] : []),
    ...(answered ? [{ text: textOf(answered.content).trim() }] : []),
    ...todoLines(todosOf(log)),
    blank
  ]
}

const bannerOf = (session: SessionHandle): Array<Line> => {
  const { model = "no model", preset, permissions, workspace, turn } = session
  const { sandbox, approval } = permissions
  const network = describeNetwork(permissions)
  const permission = permissions.preset === "custom" ? `${sandbox}, approval ${approval}` : permissions.preset
  return [
    {
      text: ["Bridle", model, preset, permission, ...(network === "on" ? [] : [`network ${network}`])].join(" · "),
      style: "bold"
    },
    { text: `${workspace} · /help lists the commands`, style: "dim" },
    blank,
    ...(turn > 0 ? recap(session) : [])
  ]
}

/** A session and its subagents on the terminal. */
export class ChatView implements View {
  readonly main: Transcript
  /** Set while a slash command runs. */
  commands = 0
  readonly #subagents = new Set<Transcript>()
  #frame = 0

  private constructor(
    private readonly session: SessionHandle,
    private readonly terminal: Terminal
  ) {
    this.main = new Transcript(session, terminal)
  }

  static make(session: SessionHandle, terminal: Terminal): Effect.Effect<ChatView, never, Scope.Scope> {
    return Effect.gen(function* () {
      const view = new ChatView(session, terminal)
      terminal.print(bannerOf(session))
      yield* view.#follow(session, view.main)
      yield* session.registry.on("subagent/start", ({ child }) => view.#followSubagent(child), { inherited: true })
      const tick = Effect.sync(() => {
        view.#frame++
        if (view.#busy) terminal.refresh()
      })
      yield* Effect.forkScoped(Effect.repeat(tick, Schedule.spaced("120 millis")))
      return view
    })
  }

  #follow(session: SessionHandle, transcript: Transcript): Effect.Effect<unknown, never, Scope.Scope> {
    const showing = Stream.runForEach(session.events, (event) => Effect.sync(() => transcript.receive(event)))
    return Effect.zipRight(
      Effect.addFinalizer(() => Effect.sync(() => transcript.catchUp())),
      Effect.forkScoped(showing)
    )
  }

  #followSubagent(child: SessionHandle): Effect.Effect<void> {
    const title = child.title ?? "subagent"
    const transcript = new Transcript(child, this.terminal, title)
    this.#subagents.add(transcript)
    return Effect.addFinalizer(() => Effect.sync(() => this.#subagents.delete(transcript))).pipe(
      Effect.zipLeft(this.#follow(child, transcript)),
      Scope.extend(child.scope)
    )
  }

  get #busy(): boolean {
    return this.session.status === "running" || this.commands > 0
  }

  prompt(): string {
    return isPlanning(this.session) ? "plan> " : "> "
  }

  lines(): Array<Line> {
    const unfinished = [this.main, ...this.#subagents].flatMap((transcript) => transcript.unfinished)
    if (!this.#busy) return unfinished
    const lead = hasColour(process.stdout) ? `${spinner[this.#frame % spinner.length]} ` : ""
    const text = `${this.main.activity}… Type to steer, or Ctrl-C to stop.`
    return [...unfinished, { lead, text, style: "dim", fit: "clip" }]
  }

  completions(): Array<string> {
    return this.session.commands.map(({ name }) => `/${name} `)
  }
}
