import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as HttpClient from "@effect/platform/HttpClient"
import { RequestError } from "@effect/platform/HttpClientError"
import type { HttpClientRequest } from "@effect/platform/HttpClientRequest"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import { createContext, use } from "react"
import type { Overview } from "../../../services/SessionOperations.js"
import * as ApiClient from "../../server/api/Client.js"
import type { HostInfo } from "../../server/api/schemas.js"
import { Kept } from "./Kept.js"

export interface Problem {
  readonly _tag: string
  readonly message: string
  readonly code?: string
}

export type ApiCall<A> = (client: ApiClient.FullClient) => Effect.Effect<A, Problem>

export interface Connection {
  readonly client: ApiClient.FullClient
  /** Client halves share two permits: a browser has six connections to a server, and a person's answers need one. */
  readonly hostCalls: Effect.Semaphore
  /** Messages go one at a time, so that they arrive in the order in which they were sent. */
  readonly messages: Effect.Semaphore
  readonly kept: Kept
  readonly send: <A>(request: ApiCall<A>) => Promise<Either.Either<A, Problem>>
}

const inWords = (problem: Problem): Problem =>
  problem._tag === "RequestError" || problem._tag === "ResponseError"
    ? { _tag: "Unreachable", message: "The server did not answer. Check that bridle serve is running, then try again." }
    : problem

/** The time limit for a request: short for the overview, which detects a lost server, and long for images. */
const patienceFor = ({ url }: HttpClientRequest): Duration.DurationInput =>
  url.endsWith("/overview") ? "10 seconds" : url.endsWith("/attachments") ? "10 minutes" : "1 minute"

/** A connection can die with no error, and a request that never ends would hold up each one that waits behind it. */
const givingUp = (http: HttpClient.HttpClient): HttpClient.HttpClient =>
  HttpClient.transform(http, (response, request) =>
    Effect.timeoutFail(response, {
      duration: patienceFor(request),
      onTimeout: () => new RequestError({ request, reason: "Transport" })
    })
  )

export const connect = (token: string): Connection => {
  const options = { baseUrl: new URL(".", location.href).href, token: Redacted.make(token) }
  const client = ApiClient.make(options).pipe(
    Effect.updateService(HttpClient.HttpClient, givingUp),
    Effect.provide(FetchHttpClient.layer),
    Effect.runSync
  )
  return {
    client,
    hostCalls: Effect.unsafeMakeSemaphore(2),
    messages: Effect.unsafeMakeSemaphore(1),
    kept: new Kept(),
    send: (request) => Effect.runPromise(Effect.either(Effect.mapError(request(client), inWords)))
  }
}

/** What every screen knows of the server. */
export interface ServerState {
  readonly connection: Connection
  readonly host: HostInfo
  readonly overview: Overview
  /** When `overview` was asked for, by `performance.now()`. */
  readonly askedAt: number
  /** Asks for the overview now, rather than within the second. */
  readonly refresh: () => void
}

export const ServerContext = createContext<ServerState | undefined>(undefined)
/** Apart from the rest, so that what only sends requests is not drawn again each second. */
export const ConnectionContext = createContext<Connection | undefined>(undefined)

const provided = <A>(value: A | undefined): A => Either.getOrThrow(Either.fromNullable(value, () => "Not signed in."))

export const useServer = (): ServerState => provided(use(ServerContext))
export const useConnection = (): Connection => provided(use(ConnectionContext))
