import * as HttpApiClient from "@effect/platform/HttpApiClient"
import * as HttpClient from "@effect/platform/HttpClient"
import type { HttpClientError } from "@effect/platform/HttpClientError"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { createParser } from "eventsource-parser"
import { isLive, type WatchedEvent } from "../../../services/Progress.js"
import type { LiveEvent } from "../../../services/SessionEvent.js"
import { BadRequest, Conflict, NotFound } from "../../../services/SessionGateway.js"
import { WatchedEventSchema } from "../../../services/SessionOperations.js"
import { Api } from "./Api.js"
import { Forbidden, Unauthorized } from "./errors.js"

export interface Options {
  /** Where the console is, such as `http://127.0.0.1:3080`. */
  readonly baseUrl: string
  readonly token: Redacted.Redacted
}

const Refusal = Schema.Union(BadRequest, Unauthorized, Forbidden, NotFound, Conflict)
export type Refusal = typeof Refusal.Type

const endpointsOf = (httpClient: HttpClient.HttpClient) => HttpApiClient.makeWith(Api, { httpClient })

type Endpoints = Effect.Effect.Success<ReturnType<typeof endpointsOf>>

/** The part of a `FullClient` that release 0.1 had. It does not grow, since a test may write one by hand. */
export interface Client extends Pick<Endpoints, "inbox" | "plugins" | "host" | "mcp" | "deliveries" | "attachments"> {
  readonly sessions: Pick<
    Endpoints["sessions"],
    | "list"
    | "create"
    | "get"
    | "delete"
    | "prompt"
    | "steer"
    | "cancel"
    | "fork"
    | "recompose"
    | "commands"
    | "command"
    | "events"
  >
  /** A session's events from `from` on, each once. It reconnects by itself, and fails only if the server refuses. */
  readonly events: (sessionId: string, from?: number) => Stream.Stream<LiveEvent, Refusal>
}

/** A method for each endpoint, by group: `client.sessions.create({ payload })`. */
export interface FullClient extends Endpoints, Pick<Client, "events"> {
  /** `events` for a `SessionView`: also the reply so far, on each connection, and running calls' output. */
  readonly watch: (sessionId: string, from?: number) => Stream.Stream<WatchedEvent, Refusal>
}

const decodeEvents = Schema.decodeUnknown(Schema.Array(Schema.parseJson(WatchedEventSchema)))

const dataOf = (bytes: Stream.Stream<Uint8Array, HttpClientError>): Stream.Stream<Array<string>, HttpClientError> => {
  const found: Array<string> = []
  const parser = createParser({ onEvent: ({ data }) => found.push(data) })
  return Stream.map(Stream.decodeText(bytes), (text) => {
    parser.feed(text)
    return found.splice(0)
  })
}

const follow = (
  http: HttpClient.HttpClient,
  sessionId: string,
  from: number,
  progress?: true
): Stream.Stream<WatchedEvent, Refusal> =>
  Stream.suspend(() => {
    let next = from
    const connect = Effect.gen(function* () {
      const path = `/api/sessions/${encodeURIComponent(sessionId)}/events`
      const response = yield* HttpClient.withScope(http).get(path, { urlParams: { from: next, progress } })
      if (response.status === 200) return dataOf(response.stream)
      return yield* Effect.flatMap(HttpClientResponse.schemaBodyJson(Refusal)(response), Effect.fail)
    })
    return Stream.unwrapScoped(connect).pipe(
      // Three missed heartbeats: the connection is dead, though nothing has said so.
      Stream.timeout("50 seconds"),
      Stream.mapEffect(decodeEvents),
      Stream.map((events) => {
        for (const event of events) if (event.seq !== undefined) next = event.seq + 1
        return events
      }),
      Stream.flattenIterables,
      Stream.catchAll((error) => (Schema.is(Refusal)(error) ? Stream.fail(error) : Stream.empty)),
      Stream.repeat(Schedule.spaced("1 second"))
    )
  })

export const make = ({ baseUrl, token }: Options): Effect.Effect<FullClient, never, HttpClient.HttpClient> =>
  Effect.gen(function* () {
    const http = HttpClient.mapRequest(yield* HttpClient.HttpClient, (request) =>
      request.pipe(
        HttpClientRequest.prependUrl(baseUrl.replace(/\/+$/, "")),
        HttpClientRequest.bearerToken(Redacted.value(token))
      )
    )
    return {
      ...(yield* endpointsOf(http)),
      events: (sessionId, from = 0) => Stream.filter(follow(http, sessionId, from), isLive),
      watch: (sessionId, from = 0) => follow(http, sessionId, from, true)
    }
  })
