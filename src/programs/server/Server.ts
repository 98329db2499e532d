import type * as HttpApp from "@effect/platform/HttpApp"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Source } from "../../layers/webhooks/WebhookSource.js"
import type { ConfigError } from "../../services/ConfigError.js"
import { Webhooks } from "../../services/Webhooks.js"
import { listen } from "./listen.js"

export interface Options<E, R> {
  readonly host: string
  readonly port: number
  /** With this, the sources are served there, alone. Without it they share `port`. */
  readonly webhookPort?: number | undefined
  /** By exact path. */
  readonly sources: ReadonlyMap<string, Source>
  /** Gets every other request to `port`. */
  readonly app?: HttpApp.Default<E, R> | undefined
}

/** Origins, with no slash at the end. */
export interface Addresses {
  readonly main: string
  /** Absent if there are no sources. */
  readonly webhooks: string | undefined
}

export const healthPaths: ReadonlyArray<string> = ["/health", "/healthz"]

const notFound = Effect.succeed(HttpServerResponse.text("There is nothing at this path.\n", { status: 404 }))

/** `/health`: 200 while the webhook inbox answers, else 503. It needs no token, so it gives no details. */
const health: HttpApp.Default<never, Webhooks> = Effect.flatMap(Webhooks, ({ list }) =>
  Effect.match(Effect.timeout(Effect.interruptible(list({ limit: 1 })), "3 seconds"), {
    onSuccess: () => HttpServerResponse.unsafeJson({ status: "ok" }),
    onFailure: () => HttpServerResponse.unsafeJson({ status: "unavailable" }, { status: 503 })
  })
)

const route = <E, R>(
  routes: ReadonlyMap<string, Source>,
  otherwise: HttpApp.Default<E, R>
): HttpApp.Default<E, R | Webhooks | Scope.Scope> =>
  Effect.flatMap(
    HttpServerRequest,
    ({ url }): HttpApp.Default<E, R | Webhooks | Scope.Scope> => routes.get(url.replace(/\?.*/s, "")) ?? otherwise
  )

/** Listens until the scope closes. Open it last, so that intake stops before anything that it uses. */
export const start = <E = never, R = never>({
  host,
  port,
  webhookPort,
  sources,
  app = notFound
}: Options<E, R>): Effect.Effect<
  Addresses,
  ConfigError,
  Scope.Scope | Webhooks | Exclude<R, HttpServerRequest | Scope.Scope>
> =>
  Effect.gen(function* () {
    const shared = webhookPort === undefined
    const routes = new Map([...(shared ? sources : []), ...healthPaths.map((path): [string, Source] => [path, health])])
    const main = yield* listen(route(routes, app), { host, port, field: "--port" })
    if (sources.size === 0) return { main, webhooks: undefined }
    if (shared) return { main, webhooks: main }
    const webhooks = yield* listen(route(sources, notFound), { host, port: webhookPort, field: "--webhook-port" })
    return { main, webhooks }
  })
