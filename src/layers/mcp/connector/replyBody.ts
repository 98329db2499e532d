import { setImmediate } from "node:timers/promises"
import { createParser, type EventSourceMessage } from "eventsource-parser"
import { parseJson } from "../../shared/text/json.js"
import { tooLarge } from "./messages.js"

/** The longest that a server may make the client wait before it reopens a stream. */
const maxRetryMs = 10_000

/** Fails as soon as the body passes the limit. */
export const readText = async ({ body }: Response, maxBytes: number): Promise<string> => {
  const chunks: Array<Uint8Array> = []
  let length = 0
  for await (const chunk of body ?? []) {
    length += chunk.length
    if (length > maxBytes) throw tooLarge(maxBytes)
    chunks.push(chunk)
  }
  return new TextDecoder().decode(Buffer.concat(chunks))
}

export interface EventHandlers {
  /** The id that the stream was resumed from. */
  readonly resumedFrom: string | undefined
  readonly onMessage: (value: unknown) => void
  /** `error` is absent if the server ended the stream in good order. Says whether to resume it from that id. */
  readonly onEnd: (lastEventId: string | undefined, error?: unknown) => boolean
}

/**
 * Reads an event stream, each event within the limit. The messages go to `onMessage`. The stream that is returned
 * has only the ids and retry times, from which the SDK reopens it, and always ends in good order.
 */
export const readEvents = ({ body }: Response, maxBytes: number, handlers: EventHandlers): ReadableStream<Uint8Array> =>
  new ReadableStream({
    start: async (controller) => {
      let lastEventId = handlers.resumedFrom
      let retryMs: number | undefined
      let held = 0
      const onEvent = ({ id, event = "message", data }: EventSourceMessage): void => {
        if (Buffer.byteLength(data) > maxBytes) throw tooLarge(maxBytes)
        held = 0
        if (id) lastEventId = id
        if (event === "message" && data !== "") handlers.onMessage(parseJson(data))
      }
      const parser = createParser({ onEvent, onRetry: (ms) => void (retryMs = ms), onComment: () => void (held = 0) })
      const decoder = new TextDecoder()
      let failure: unknown
      try {
        for await (const chunk of body ?? []) {
          held += chunk.length
          parser.feed(decoder.decode(chunk, { stream: true }))
          if (held > maxBytes) throw tooLarge(maxBytes)
          // However fast a server sends, the rest of the host gets its turn.
          await setImmediate()
        }
      } catch (error) {
        failure = error
      }
      const resumes = handlers.onEnd(lastEventId, failure) && lastEventId !== undefined
      const retry = retryMs === undefined ? "" : `retry: ${Math.min(retryMs, maxRetryMs)}\n`
      controller.enqueue(Buffer.from(resumes ? `${retry}id: ${lastEventId}\ndata:\n\n` : retry))
      controller.close()
    }
  })
