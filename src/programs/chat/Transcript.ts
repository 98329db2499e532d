import { oneLine } from "../../layers/shared/text/clip.js"
import { HookInvoked, HookResult } from "../../services/HookRunner.js"
import { addUsage, noUsage, textOf } from "../../services/Message.js"
import type { ModelDelta } from "../../services/Models.js"
import type { SessionHandle } from "../../services/Session.js"
import {
  type CoreEventData,
  isCore,
  isDelta,
  type LiveEvent,
  type SessionEvent,
  type TurnEndReason
} from "../../services/SessionEvent.js"
import { formatTodos, type Todo, todoWrite } from "../../services/Todos.js"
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
  /** The calls that have no result yet, as they are shown. */
  readonly #calls = new Map<string, { readonly name: string; text: string; diffShown?: boolean }>()
  readonly #prefix: string
  #reply = new StreamedText()
  /** The `statusMessage` of each hook that is running, by its id. */
  readonly #hooks = new Map<string, string>()
  #todos: Array<Line> = []
  #turn = { steps: 0, usage: noUsage }
  #thinking = false
  /** The next event to show, and the next that the stream will bring. `catchUp` puts the first ahead. */
  #shown: number
  #streamed: number
  /** The sequence number of the last reply that was shown whole. Deltas from before it are stale. */
  #lastReply = -1

  constructor(
    private readonly session: Pick<SessionHandle, "log">,
    private readonly page: Page,
    private readonly subagent?: string
  ) {
    this.#shown = this.#streamed = session.log.length
    this.#prefix = subagent === undefined ? "" : `${oneLine(subagent, 24)} › `
  }

  /** What is under way, for the footer. */
  get unfinished(): Array<Line> {
    const calls = [...this.#calls.values()].map(({ text }): Line => this.#callLine("→", text, "cyan"))
    return [...this.#reply.unfinished, ...calls]
  }

  /** What the session is busy with, in a word or a hook's own words. */
  get activity(): string {
    const hook = [...this.#hooks.values()].at(-1)
    return hook === undefined ? (this.#thinking ? "Thinking" : "Working") : oneLine(hook, 100).replace(/[.…]+$/, "")
  }

  receive(event: LiveEvent): void {
    if (!isDelta(event)) {
      this.#streamed = event.seq + 1
      if (event.seq >= this.#shown) this.#show(event)
    } else if (this.#streamed > this.#lastReply && this.subagent === undefined)
      this.page.print(this.#deltaLines(event.data))
  }

  /** Shows all that is logged, so that what is printed next comes after it. */
  catchUp(): void {
    for (const event of this.session.log.slice(this.#shown)) this.#show(event)
  }

  /** The person has seen this call's diff in its approval. */
  sawDiff(callId: string): void {
    const call = this.#calls.get(callId)
    if (call !== undefined) call.diffShown = true
  }

  #show(event: SessionEvent): void {
    this.#shown = event.seq + 1
    if (todoWrite.is(event) && this.subagent === undefined) this.#todos = todoLines(event.data.todos)
    if (HookInvoked.is(event) && event.data.statusMessage)
      this.#hooks.set(event.data.handlerId, event.data.statusMessage)
    if (HookResult.is(event)) {
      this.#hooks.delete(event.data.handlerId)
      if (event.data.terminalSequence) this.page.signal?.(event.data.terminalSequence)
    }
    this.page.print(this.#eventLines(event))
  }

  #deltaLines(delta: ModelDelta): Array<Line> {
    this.#thinking = delta.kind === "reasoning"
    if (delta.kind === "text") return this.#reply.push(delta.text, this.page.columns)
    const retry = progressOf({ type: "assistant/delta", data: delta })
    return retry === undefined ? [] : [...this.#endReply(), retry]
  }

  #endReply(): Array<Line> {
    const rest = this.#reply.end()
    this.#reply = new StreamedText()
    this.#thinking = false
    return rest
  }

  #eventLines(event: SessionEvent): Array<Line> {
    if (!isCore(event)) return []
    switch (event.type) {
      case "turn/start":
        this.#turn = { steps: 0, usage: noUsage }
        return []
      case "assistant/message": {
        const { step, usage = noUsage, message } = event.data
        this.#turn = { steps: step, usage: addUsage(this.#turn.usage, usage) }
        this.#lastReply = event.seq
        if (this.subagent !== undefined) return []
        // Deltas may have been missed, and the log has the whole text.
        const text = message.content.map((block) => (block.type === "text" ? block.text : "")).join("")
        const { received } = this.#reply
        const rest = text.startsWith(received) ? text.slice(received.length) : `\n${text}`
        return [...this.#reply.push(rest, this.page.columns), ...this.#endReply()]
      }
      case "usage/added":
        this.#turn.usage = addUsage(this.#turn.usage, event.data.usage)
        return []
      case "tool/call": {
        const { callId, name, arguments: json } = event.data
        this.#calls.set(callId, { name, text: describeCall(name, json, 400) })
        return []
      }
      case "tool/rewritten": {
        const call = this.#calls.get(event.data.callId)
        if (call !== undefined) call.text = describeCall(call.name, JSON.stringify(event.data.arguments), 400)
        return []
      }
      case "tool/result":
        return this.#resultLines(event.data)
      case "turn/end":
        this.#lastReply = event.seq
        return [...this.#endReply(), ...this.#endLines(event.data.reason)]
      default:
        return []
    }
  }

  #callLine(mark: string, text: string, style: Line["style"]): Line {
    return { lead: `${this.subagent === undefined ? "" : "  "}${mark} `, text: this.#prefix + text, style, fit: "clip" }
  }

  #resultLines({ message, meta }: CoreEventData<"tool/result">): Array<Line> {
    const { callId, name, isError, content } = message
    const call = this.#calls.get(callId)
    this.#calls.delete(callId)
    const text = call?.text ?? name
    if (isError) {
      const room = 2 * (this.page.columns - 10)
      const said = textOf(content).replace(/^Error: /, "")
      // A command says last why it failed.
      const end =
        meta?.["exitCode"] !== undefined && said.length > room ? `…${said.slice(1 - room).toWellFormed()}` : said
      const why = oneLine(end, room)
      return [this.#callLine("✗", text, "red"), { lead: "    ", text: why, style: "dim" }]
    }
    if (name === "todo_write") return [this.#callLine("✓", name, "cyan"), ...this.#todos.splice(0)]

    const diff = meta?.["diff"]
    const changes =
      typeof diff === "string" && !call?.diffShown ? diffLines(diff, { lead: "    ", fit: "clip" }, true) : []
    const hidden = changes.splice(maxDiffLines).length
    if (hidden > 0) changes.push({ lead: "    ", text: `… ${count(hidden, "more line")}`, style: "dim" })
    return [this.#callLine("✓", text, "cyan"), ...changes]
  }

  #endLines(reason: TurnEndReason): Array<Line> {
    const { steps, usage } = this.#turn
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
