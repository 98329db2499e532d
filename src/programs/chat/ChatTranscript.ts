import { oneLine } from "../../layers/shared/text/clip.js"
import type { CallItem, CallResult, ViewChange, ReplyItem, TurnEndItem } from "../../layers/shared/view/items.js"
import { SessionView } from "../../layers/shared/view/SessionView.js"
import { textOf } from "../../services/Message.js"
import type { WatchedEvent } from "../../services/Progress.js"
import type { SessionHandle } from "../../services/Session.js"
import { formatTodos, type Todo } from "../../services/Todos.js"
import { count, describeCall, describeStop, describeUsage } from "../cli/render/describe.js"
import { progressOf } from "../cli/render/progress.js"
import { diffLines } from "./diffLines.js"
import { StreamedMarkdown } from "./markdown/StreamedMarkdown.js"
import { lastLines, liveLines, moreLines } from "./results.js"
import { blank, type Block, type Line } from "./terminal/layout.js"

export interface Printer {
  readonly columns: number
  print(blocks: ReadonlyArray<Block>): void
  /** A control sequence that draws nothing, such as a bell. */
  signal?(sequence: string): void
}

const maxDiffLines = 40

const todoStyles = { pending: undefined, in_progress: "bold", completed: "dim" } as const

export const todoLines = (todos: ReadonlyArray<Todo>): Array<Line> =>
  todos.map((todo) => ({ lead: "    ", text: formatTodos([todo]), style: todoStyles[todo.status] }))

/** Why the turn ended early, if it did. */
export const stopLines = ({ reason, steps, usage }: TurnEndItem): Array<Line> => {
  if (reason.kind === "error") return [{ text: `error: ${reason.message}`, style: "red" }]
  if (reason.kind === "interrupted") return [{ text: "Bridle stopped during this turn.", style: "yellow" }]
  const stopMessage = "message" in reason ? reason.message : undefined
  const stop = describeStop({ text: "", steps, usage, stopReason: reason.kind, stopMessage })
  return stop === undefined ? [] : [{ text: stop, style: "yellow" }]
}

export interface TranscriptOptions {
  /** A subagent's title. */
  readonly subagent?: string
  /** Gets each call that has ended. */
  readonly results?: Array<CallItem>
}

/** Shows one session's events. Of a subagent's it shows the calls, under its title, and not the text. */
export class ChatTranscript {
  readonly view: SessionView
  private readonly subagent: string | undefined
  readonly #results: Array<CallItem>
  readonly #diffsShown = new Set<string>()
  readonly #prefix: string
  #reply = new StreamedMarkdown()
  #thinking = false
  /** The sequence number of the next event that the stream will bring. After `catchUp`, the view is ahead of this. */
  #streamed: number
  /** The sequence number of the last reply that was shown whole. Deltas from before it are stale. */
  #lastReply = -1

  constructor(
    private readonly session: Pick<SessionHandle, "header" | "log">,
    private readonly page: Printer,
    { subagent, results = [] }: TranscriptOptions = {}
  ) {
    this.subagent = subagent
    this.#results = results
    this.view = new SessionView(session.header, session.log)
    for (const item of this.view.items) if (item.kind === "call" && item.result) results.push(item)
    this.#streamed = session.log.length
    this.#prefix = subagent === undefined ? "" : `${oneLine(subagent, 24)} › `
  }

  /** What is under way, for the footer. */
  get unfinished(): Array<Block> {
    const calls = this.view.unfinished.flatMap((item) =>
      item.kind === "call" ? [this.#callLine("→", describeCall(item, 400), "cyan"), ...liveLines(item.output)] : []
    )
    return [...this.#reply.unfinished, ...calls]
  }

  /** What the session is busy with, in a word or a hook's own words. */
  get activity(): string {
    const hook = this.view.unfinished.flatMap((item) => (item.kind === "hook" && item.hook.statusMessage) || []).at(-1)
    return hook === undefined ? (this.#thinking ? "Thinking" : "Working") : oneLine(hook, 100).replace(/[.…]+$/, "")
  }

  receive(event: WatchedEvent): void {
    if (event.seq !== undefined) this.#streamed = event.seq + 1
    if (event.seq !== undefined || event.type === "tool/output" || this.#streamed > this.#lastReply) this.#show(event)
  }

  /** Shows all that is logged, so that what is printed next comes after it. */
  catchUp(): void {
    for (const event of this.session.log.slice(this.view.nextSeq)) this.#show(event)
  }

  /** The person has seen this call's diff in its approval. */
  sawDiff(callId: string): void {
    this.#diffsShown.add(callId)
  }

  #show(event: WatchedEvent): void {
    this.page.print(this.view.apply(event).flatMap((change) => this.#linesOf(change)))
  }

  #endReply(): Array<Block> {
    const rest = this.#reply.end()
    this.#reply = new StreamedMarkdown()
    this.#thinking = false
    return rest
  }

  #linesOf(change: ViewChange): Array<Block> {
    const { item } = change
    if (item.kind === "turn-end" || (item.kind === "reply" && item.state !== "streaming")) {
      this.#lastReply = this.view.nextSeq - 1
    }
    switch (item.kind) {
      case "reply":
        return this.subagent === undefined ? this.#replyLines(item, change) : []
      case "call":
        if (item.result === undefined) return []
        this.#results.push(item)
        return this.#resultLines(item, item.result)
      case "message":
        return item.cause === "cancelled" && item.message.source.kind === "user"
          ? [{ text: `Not sent: ${textOf(item.message.content.slice(0, 1))}`, style: "dim", fit: "clip" }]
          : []
      case "hook":
        if (item.result?.terminalSequence) this.page.signal?.(item.result.terminalSequence)
        return []
      case "turn-end":
        return [...this.#endReply(), ...this.#endLines(item)]
      default:
        return []
    }
  }

  #replyLines({ state, text }: ReplyItem, change: ViewChange): Array<Block> {
    if (state === "streaming") {
      this.#thinking = change.appended?.to === "reasoning"
      if (change.appended?.to === "text") return this.#reply.push(change.appended.text)
      const retry = progressOf(change)
      if (retry !== undefined) return [...this.#endReply(), retry]
      // A reader that joined in the middle of a reply gets the text so far in one piece.
      return change.appended === undefined && this.#reply.received === "" ? this.#reply.push(text) : []
    }
    // Deltas may have been missed, and the log has the whole text.
    const { received } = this.#reply
    const rest = text.startsWith(received) ? text.slice(received.length) : `\n${text}`
    return [...this.#reply.push(rest), ...this.#endReply()]
  }

  #callLine(mark: string, text: string, style: Line["style"]): Line {
    return { lead: `${this.subagent === undefined ? "" : "  "}${mark} `, text: this.#prefix + text, style, fit: "clip" }
  }

  #resultLines(call: CallItem, { isError, content, meta }: CallResult): Array<Line> {
    const text = describeCall(call, 400)
    const diffShown = this.#diffsShown.delete(call.callId)
    if (meta?.["exitCode"] !== undefined) {
      const mark = isError ? this.#callLine("✗", text, "red") : this.#callLine("✓", text, "cyan")
      return [mark, ...lastLines(textOf(content), isError ? 6 : 3)]
    }
    if (isError) {
      const why = oneLine(textOf(content).replace(/^Error: /, ""), 2 * (this.page.columns - 10))
      return [this.#callLine("✗", text, "red"), { lead: "    ", text: why, style: "dim" }]
    }
    if (call.name === "todo_write")
      return [this.#callLine("✓", text, "cyan"), ...todoLines(this.subagent === undefined ? this.view.state.todos : [])]

    const diff = meta?.["diff"]
    const changes = typeof diff === "string" && !diffShown ? diffLines(diff, { lead: "    ", fit: "clip" }, true) : []
    const hidden = changes.splice(maxDiffLines).length
    return [this.#callLine("✓", text, "cyan"), ...changes, ...moreLines(hidden)]
  }

  #endLines(end: TurnEndItem): Array<Line> {
    const { reason, steps, usage } = end
    const totals = `${count(steps, "step")} · ${describeUsage(usage)}`
    if (this.subagent !== undefined) return [this.#callLine("·", `${reason.kind} · ${totals}`, "dim")]
    return [...stopLines(end), ...(steps > 0 ? [{ text: totals, style: "dim" as const }] : []), blank]
  }
}
