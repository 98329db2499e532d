import type { Usage } from "../../services/Message.js"
import { ModelError, type ReplyProgress } from "../../services/Models.js"
import { grouped } from "../shared/text/describeUsage.js"
import type { Target } from "./Endpoint.js"

/** Of one event in a stream, or a whole answer that is not streamed. */
export const maxBodyLength = 32 * 1024 * 1024

/** What a block counts for even when it is empty, so that an endless run of them meets the limit too. */
export const callOverheadBytes = 256

/** Measures one reply as it arrives, against the limits on its size. */
export class Tally implements ReplyProgress {
  bytes = 0
  usage: Usage | undefined
  /** Set once a limit is passed. The reader then abandons the reply. */
  excess: ModelError | undefined
  private overhead = 0

  constructor(private readonly target: Target) {}

  addText(text: string): void {
    this.bytes += Buffer.byteLength(text)
    this.check()
  }

  /** Counts one more piece of a call's arguments. `before` is their size so far; the result is their new size. */
  addArguments(before: number, piece: string): number {
    const size = before + Buffer.byteLength(piece)
    if (size > this.target.limits.toolArgumentBytes) this.refuse("a tool call with arguments", "toolArgumentBytes")
    this.addText(piece)
    return size
  }

  /** What takes up memory and is not the model's own output, such as a signature. */
  addOverhead(bytes: number): void {
    this.overhead += bytes
    this.check()
  }

  private check(): void {
    if (this.bytes + this.overhead > this.target.limits.replyBytes) this.refuse("a reply", "replyBytes")
  }

  private refuse(what: string, limit: keyof Target["limits"]): void {
    const { name, limits } = this.target
    const message = `${name} sent ${what} of more than ${grouped(limits[limit])} bytes (limits.${limit}), so it was stopped.`
    this.excess ??= new ModelError({ reason: "invalid-request", model: name, message })
  }
}
