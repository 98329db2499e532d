import { oneLine } from "../../layers/shared/text/clip.js"
import type { CallItem, CallResult, Change, ReplyItem, TurnEndItem } from "../../layers/shared/view/items.js"
import { SessionView } from "../../layers/shared/view/SessionView.js"
import { textOf } from "../../services/Message.js"
import type { SessionHandle } from "../../services/Session.js"
import { isDelta, type LiveEvent } from "../../services/SessionEvent.js"
import { formatTodos, type Todo } from "../../services/Todos.js"
import { count, describeCall, describeStop, describeUsage } from "../cli/render/describe.js"
import { progressOf } from "../cli/render/progress.js"
import { diffLines } from "./diffLines.js"
import { StreamedText } from "./StreamedText.js"
import { blank, type Line } from "./terminal/layout.js"

export interface Page {
  readonly columns: number
  print(lines: ReadonlyArray<Line>): void
  /** A control sequence that draws nothing, such as a bell. */
  signal?(sequence: string): void
}

const maxDiffLines = 40

const todoStyles = { pending: undefined, in_progress: "bold", completed: "dim" } as const

export const todoLines = (todos: ReadonlyArray<Todo>): Array<Line> =>
  todos.map((todo) => ({ lead: "    ", text: formatTodos([todo]), style: todoStyles[todo.status] }))

/** Shows one session's events. Of a subagent's it shows the calls, under its title, and not the text. */
export class Transcript {
  readonly #view: SessionView
  readonly #diffsShown = new Set<string>()
  readonly #prefix: string
  #reply = new StreamedText()
  #thinking = false
  /** The next event that the stream will bring. `catchUp` puts the view ahead of it. */
  #streamed: number
  /** The sequence number of the last reply that was shown whole. Deltas from before it are stale. */
  #lastReply = -1

  constructor(
    private readonly session: Pick<SessionHandle, "header" | "log">,
    private readonly page: Page,
    private readonly subagent?: string
  ) {
    this.#view = new SessionView(session.header, session.log)
    this.#streamed = session.log.length
    this.#prefix = subagent === undefined ? "" : `${oneLine(subagent, 24)} › `
  }

  /** What is under way, for the footer. */
  get unfinished(): Array<Line> {
    const calls = this.#view.unfinished.flatMap((item) =>
      item.kind === "call" ? this.#callLine("→", describeCall(item, 400), "cyan") : []
    )
    return [...this.#reply.unfinished, ...calls]
  }

  /** What the session is busy with, in a word or a hook's own words. */
  get activity(): string {
    const hook = this.#view.unfinished.flatMap((item) => (item.kind === "hook" && item.hook.statusMessage) || []).at(-1)
    return hook === undefined ? (this.#thinking ? "Thinking" : "Working") : oneLine(hook, 100).replace(/[.…]+$/, "")
  }

  receive(event: LiveEvent): void {
    if (!isDelta(event)) this.#streamed = event.seq + 1
    if (!isDelta(event) || this.#streamed > this.#lastReply) this.#show(event)
  }

  /** Shows all that is logged, so that what is printed next comes after it. */
  catchUp(): void {
    for (const event of this.session.log.slice(this.#view.nextSeq)) this.#show(event)
  }

  /** The person has seen this call's diff in its approval. */
  sawDiff(callId: string): void {
    this.#diffsShown.add(callId)
  }

  #show(event: LiveEvent): void {
    this.page.print(this.#view.apply(event).flatMap((change) => this.#linesOf(change)))
  }

  #endReply(): Array<Line> {
    const rest = this.#reply.end()
    this.#reply = new StreamedText()
    this.#thinking = false
    return rest
  }

  #linesOf(change: Change): Array<Line> {
    const { item } = change
    if (item.kind === "turn-end" || (item.kind === "reply" && item.state !== "streaming")) {
      this.#lastReply = this.#view.nextSeq - 1
    }
    switch (item.kind) {
      case "reply":
        return this.subagent === undefined ? this.#replyLines(item, change) : []
      case "call":
        return item.result ? this.#resultLines(item, item.result) : []
      case "hook":
        if (item.result?.terminalSequence) this.page.signal?.(item.result.terminalSequence)
        return []
      case "turn-end":
        return [...this.#endReply(), ...this.#endLines(item)]
      default:
        return []
    }
  }

  #replyLines({ state, text }: ReplyItem, change: Change): Array<Line> {
    if (state === "streaming") {
      this.#thinking = change.appended?.to === "reasoning"
      if (change.appended?.to === "text") return this.#reply.push(change.appended.text, this.page.columns)
      const retry = progressOf(change)
      return retry === undefined ? [] : [...this.#endReply(), retry]
    }
    // Deltas may have been missed, and the log has the whole text.
    const { received } = this.#reply
    const rest = text.startsWith(received) ? text.slice(received.length) : `\n${text}`
    return [...this.#reply.push(rest, this.page.columns), ...this.#endReply()]
  }

  #callLine(mark: string, text: string, style: Line["style"]): Line {
    return { lead: `${this.subagent === undefined ? "" : "  "}${mark} `, text: this.#prefix + text, style, fit: "clip" }
  }

  #resultLines(call: CallItem, { isError, content, meta }: CallResult): Array<Line> {
    const text = describeCall(call, 400)
    const diffShown = this.#diffsShown.delete(call.callId)
    if (isError) {
      const room = 2 * (this.page.columns - 10)
      const said = textOf(content).replace(/^Error: /, "")
      // A command says last why it failed.
      const end =
        meta?.["exitCode"] !== undefined && said.length > room ? `…${said.slice(1 - room).toWellFormed()}` : said
      const why = oneLine(end, room)
      return [this.#callLine("✗", text, "red"), { lead: "    ", text: why, style: "dim" }]
    }
    if (call.name === "todo_write")
      return [
        this.#callLine("✓", text, "cyan"),
        ...todoLines(this.subagent === undefined ? this.#view.state.todos : [])
      ]

    const diff = meta?.["diff"]
    const changes = typeof diff === "string" && !diffShown ? diffLines(diff, { lead: "    ", fit: "clip" }, true) : []
    const hidden = changes.splice(maxDiffLines).length
    if (hidden > 0) changes.push({ lead: "    ", text: `… ${count(hidden, "more line")}`, style: "dim" })
    return [this.#callLine("✓", text, "cyan"), ...changes]
  }

  #endLines({ reason, steps, usage }: TurnEndItem): Array<Line> {
    const totals = `${count(steps, "step")} · ${describeUsage(usage)}`
    if (this.subagent !== undefined) return [this.#callLine("·", `${reason.kind} · ${totals}`, "dim")]
    const summary: Array<Line> = [...(steps > 0 ? [{ text: totals, style: "dim" as const }] : []), blank]
    if (reason.kind === "error") return [{ text: `error: ${reason.message}`, style: "red" }, ...summary]
    const stopReason = reason.kind === "interrupted" ? "aborted" : reason.kind
    const stop = describeStop({
      text: "",
      steps,
      usage,
      stopReason,
      stopMessage: "message" in reason ? reason.message : undefined
    })
    return stop === undefined ? summary : [{ text: stop, style: "yellow" }, ...summary]
  }
}
