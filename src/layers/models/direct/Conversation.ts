import type { JsonObject, Message } from "../../../services/Message.js"
import { type Reader, type Said, toSaid, withCacheMarkers } from "../aiSdk/prompt.js"
import { wellFormedJson } from "../json.js"
import { JsonList } from "../wire/JsonList.js"
import type { Protocol } from "./Protocol.js"

/** Where the last exchange starts: at the first of the messages that the latest reply answered. */
const lastExchangeAt = (messages: ReadonlyArray<Said>): number => {
  const reply = messages.findLastIndex(({ role }) => role === "assistant")
  const asked = messages.findLastIndex(({ role }, position) => position < reply && role !== "assistant")
  return messages.findLastIndex(({ role }, position) => position < asked && role === "assistant") + 1
}

/**
 * One conversation as a request holds it. The last exchange carries the cache markers and may still grow, so it is
 * written for each request. All that comes before it is written once.
 */
export class Conversation {
  /** How many of the session's messages have been added. */
  count = 0
  private readonly settled = new JsonList()
  private readonly open: Array<Said> = []

  constructor(private readonly protocol: Protocol) {}

  add(messages: ReadonlyArray<Message>, reader: Reader): void {
    for (const message of messages) this.open.push(...toSaid(message, reader))
    this.count += messages.length
  }

  /** The items' JSON in two pieces, with commas between and no brackets. */
  encode(settings: JsonObject): readonly [settled: Buffer, open: string] {
    const { protocol, settled, open } = this
    for (const item of protocol.write(open.splice(0, lastExchangeAt(open)), settings)) settled.add(item)
    const rest = wellFormedJson(protocol.write(withCacheMarkers(open), settings)).slice(1, -1)
    return [settled.bytes, settled.bytes.length > 0 && rest !== "" ? `,${rest}` : rest]
  }
}
