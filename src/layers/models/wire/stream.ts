import type { ClientRequest, IncomingMessage } from "node:http"
import * as Effect from "effect/Effect"
import { createParser } from "eventsource-parser"
import { ModelError, type ModelReply } from "../../../services/Models.js"
import { parseJson } from "../../shared/text/json.js"
import type { Target } from "../Endpoint.js"
import { failure, refused, stalled, unreachable } from "../failures.js"
import { maxBodyLength } from "../Tally.js"
import { readBody } from "./Transport.js"

/** Gathers the events of one reply. */
export interface EventReader {
  /** Gives an error if the event spoils the reply, and `keep-alive` if it shows no progress. */
  readonly add: (data: string, event?: string) => ModelError | "keep-alive" | undefined
  /** Whether the reply has said why it ends. */
  readonly isFinished: () => boolean
  readonly result: () => ModelReply | ModelError
}

/** How long a server has to end its response after `[DONE]`, which keeps the connection fit for another request. */
const closingMs = 1000

/** Sends a request and reads its events into `reply`, in the socket's own callbacks. */
export const streamReply = (
  target: Target,
  send: () => ClientRequest,
  reply: EventReader
): Effect.Effect<ModelReply, ModelError> =>
  Effect.async((resume) => {
    const request = send()
    let settled = false

    const stop = (): void => {
      settled = true
      clearTimeout(timer)
    }
    const settle = (outcome: ModelReply | ModelError): void => {
      if (settled) return
      stop()
      resume(outcome instanceof ModelError ? Effect.fail(outcome) : Effect.succeed(outcome))
    }
    const abandon = (outcome: ModelReply | ModelError): void => {
      request.destroy()
      settle(outcome)
    }
    /** After the finish reason, a broken connection loses at most the usage. */
    const broken = (error: () => ModelError): void => abandon(reply.isFinished() ? reply.result() : error())
    let timer = setTimeout(() => broken(() => stalled(target)), target.stallMs)

    const readEvents = (response: IncomingMessage): void => {
      let progressed = false
      let done = false
      const parser = createParser({
        maxBufferSize: maxBodyLength,
        onError: ({ type, message }) => {
          if (type === "max-buffer-size-exceeded") abandon(failure(target, "invalid-request", message))
        },
        onEvent: ({ data, event }) => {
          if (settled || done || data === "") return
          done = data === "[DONE]"
          const outcome = done ? undefined : reply.add(data, event)
          if (outcome === undefined) progressed = true
          else if (outcome !== "keep-alive") abandon(outcome)
        }
      })
      response.setEncoding("utf8")
      // Unlike `data`, this gives all that has arrived at once, however many HTTP chunks it came in.
      response.on("readable", () => {
        const text: string | null = response.read()
        if (text === null || settled || done) return
        progressed = false
        parser.feed(text)
        if (settled || !progressed) return
        if (done) {
          clearTimeout(timer)
          timer = setTimeout(() => abandon(reply.result()), closingMs)
        } else timer.refresh()
      })
      response.on("error", (error) => broken(() => unreachable(target, error)))
      response.on("end", () => {
        // Some servers leave out the blank line after their last event.
        if (!settled && !done) parser.feed("\n\n")
        settle(reply.result())
      })
    }

    request.on("error", (error) => broken(() => unreachable(target, error)))
    request.on("response", (response) => {
      const { statusCode: status, headers } = response
      if (status === 200 && !/^(application\/json|text\/html)/.test(headers["content-type"] ?? "")) readEvents(response)
      else {
        readBody(response, (body) => {
          const isCompletion = status === 200 && (!response.complete || parseJson(body) !== undefined)
          const outcome = isCompletion ? reply.add(body) : refused(target, { status, body, headers })
          settle(outcome instanceof ModelError ? outcome : reply.result())
        })
      }
    })
    return Effect.sync(() => {
      stop()
      request.destroy()
    })
  })
