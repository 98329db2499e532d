import type { ModelDelta } from "../../../services/Models.js"
import { maxLiveOutput } from "../../../services/Progress.js"
import type { BuiltInEvent } from "../../../services/SessionEvent.js"

export interface LiveOutput {
  /** At least the last `maxLiveOutput` characters. */
  tail: string
  /** How many characters there have been in all. */
  length: number
}

/** What has been streamed and is not logged yet, kept for readers that join late or fall behind. */
export class InProgress {
  text = ""
  reasoning = ""
  /** By call id. */
  outputs: Map<string, LiveOutput> | undefined

  /** `replyStart` is a length of the log. Deltas from before it belong to replies that are logged whole. */
  constructor(public replyStart: number) {}

  addDelta(delta: ModelDelta): void {
    if (delta.kind === "retry") this.text = this.reasoning = ""
    else this[delta.kind] += delta.text
  }

  addOutput(callId: string, text: string): void {
    const output = (this.outputs ??= new Map()).get(callId) ?? { tail: "", length: 0 }
    output.length += text.length
    output.tail += text
    if (output.tail.length > 2 * maxLiveOutput) output.tail = output.tail.slice(-maxLiveOutput)
    this.outputs.set(callId, output)
  }

  /** Drops the streamed text or tool output that this logged event now replaces. */
  logged(event: BuiltInEvent): void {
    if (event.type === "tool/result") this.outputs?.delete(event.data.message.callId)
    if (event.type !== "assistant/message" && event.type !== "turn/end") return
    this.text = this.reasoning = ""
    this.replyStart = event.seq + 1
  }
}
