import { events } from "../../../services/DynamicPlugin.js"
import { type CoreEventData, is, type SessionEvent } from "../../../services/SessionEvent.js"

/** The package that an approval is for, if it is one for `cordis_run`. */
export const packageAskedFor = ({
  toolName,
  arguments: args
}: Pick<CoreEventData<"approval/asked">, "toolName" | "arguments">): unknown =>
  toolName === "cordis_run" ? args["packageId"] : undefined

/** Which packages were rejected when they were last asked about. It reads each event once. */
export class Rejections {
  readonly #asked = new Map<string, unknown>()
  readonly #rejected = new Set<unknown>()
  #read: number

  constructor(private readonly session: { readonly log: ReadonlyArray<SessionEvent> }) {
    this.#read = session.log.length
  }

  has(packageId: string): boolean {
    this.#catchUp()
    return this.#rejected.has(packageId)
  }

  forget(packageId: string): void {
    this.#catchUp()
    this.#rejected.delete(packageId)
  }

  #catchUp(): void {
    for (const event of this.session.log.slice(this.#read)) {
      this.#read++
      if (is(event, "approval/asked")) this.#asked.set(event.data.id, packageAskedFor(event.data))
      else if (events.requested.is(event)) this.#asked.set(event.data.requestId, event.data.packageId)
      else if (is(event, "approval/decided")) this.#decided(event.data.id, event.data.outcome)
      else if (events.resolved.is(event)) this.#decided(event.data.requestId, event.data.outcome)
    }
  }

  #decided(requestId: string, outcome: string): void {
    const packageId = this.#asked.get(requestId)
    this.#asked.delete(requestId)
    if (outcome === "rejected") this.#rejected.add(packageId)
    else if (outcome === "approved" || outcome === "allowed-once") this.#rejected.delete(packageId)
  }
}
