import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import type * as HttpApp from "@effect/platform/HttpApp"
import * as HttpRouter from "@effect/platform/HttpRouter"
import { RouteNotFound } from "@effect/platform/HttpServerError"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as OpenApi from "@effect/platform/OpenApi"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { actingAs } from "../../services/ActingUser.js"
import { ConfigError } from "../../services/ConfigError.js"
import type { Unavailable } from "../../services/SessionGateway.js"
import { servedSessions } from "../../layers/shared/log/servedSessions.js"
import { Settings } from "../../services/Settings.js"
import { checkHost, checkOrigin, checkToken, parseHost } from "./api/access.js"
import { presetsOf } from "./api/allowance.js"
import { Api } from "./api/Api.js"
import { type Authenticate, callerOf } from "./api/authenticate.js"
import { withBoundedBody } from "./api/body.js"
import { type Caller, CurrentCaller, seesEverything } from "./api/Caller.js"
import { Forbidden, statuses, type Unauthorized } from "./api/errors.js"
import { layer as handlers, type Requirements } from "./api/handlers.js"
import { makeRouteCheck, noRoute, routerConfig } from "./api/routeAccess.js"
import { loadPages } from "./pages.js"
import { metricsPage } from "./prometheus.js"

export type { Authenticate, Caller }

export interface Options {
  /** Whoever has it can do all that an agent can. */
  readonly token: Redacted.Redacted
  /** The names that this server is reached by, besides `localhost` and IP addresses. */
  readonly allowedHosts?: ReadonlyArray<string> | undefined
}

export interface TenantOptions<R = never> extends Omit<Options, "token"> {
  /** In place of the one token. Every route, stream and image is then limited to the caller's owner. */
  readonly authenticate: Authenticate<R>
  readonly token?: never
}

export type { Requirements }

export type App = HttpApp.Default<never, Scope.Scope>

const refuse = (error: {
  readonly _tag: keyof typeof statuses
  readonly message: string
}): HttpServerResponse.HttpServerResponse =>
  HttpServerResponse.unsafeJson(error, {
    status: statuses[error._tag],
    headers: error._tag === "Unauthorized" ? { "www-authenticate": "Bearer" } : {}
  })

const tokenHolder: Caller = { name: "token", admin: true }

const makeRouter: Effect.Effect<App, never, Requirements | Scope.Scope> = Effect.gen(function* () {
  const parts = Layer.mergeAll(HttpApiBuilder.Router.Live, HttpApiBuilder.Middleware.layer, NodeHttpServer.layerContext)
  const context = yield* Layer.build(Layer.fresh(Layer.provideMerge(handlers, parts)))
  const router = yield* HttpRouter.withRouterConfig(Effect.provide(HttpApiBuilder.httpApp, context), routerConfig)
  return Effect.catchAllCause(Effect.provide(router, context), (cause) => {
    if (Cause.squash(cause) instanceof RouteNotFound) return Effect.succeed(refuse(noRoute()))
    return Effect.zipRight(
      Cause.isInterruptedOnly(cause) ? Effect.void : Effect.logError(cause),
      Effect.failCause(cause)
    )
  })
})

/** The console at `/` and the API under `/api`, as an app to serve or to mount under a prefix. */
export const make = <R = never>(
  options: Options | TenantOptions<R>
): Effect.Effect<App, ConfigError, Requirements | Scope.Scope | Exclude<R, HttpServerRequest | Scope.Scope>> =>
  Effect.gen(function* () {
    const { token, allowedHosts = [] } = options
    const authenticate = "authenticate" in options ? options.authenticate : undefined
    if ((token === undefined) === (authenticate === undefined)) {
      return yield* new ConfigError({ problem: "Give the console either a token or authenticate." })
    }
    if (token !== undefined && !/^[!-~]([ -~]*[!-~])?$/.test(Redacted.value(token))) {
      return yield* new ConfigError({ problem: "The console's token must be printable ASCII, and not empty." })
    }
    const allowed = yield* Effect.forEach(allowedHosts, (name) => {
      const url = name.includes("*") ? undefined : parseHost(name)
      const problem = `"${name}" is not a host name. Give each name in full, such as agents.example.com.`
      return url ? Effect.succeed(url) : new ConfigError({ problem })
    })
    const settings = yield* Settings
    const pages = yield* loadPages
    const router = yield* makeRouter
    const checkRoute = makeRouteCheck(Api, yield* servedSessions)
    const metrics = yield* metricsPage
    // The cast is safe: each request provides its own `HttpServerRequest` and `Scope`, over any that are here.
    const services = (yield* Effect.context<Exclude<R, HttpServerRequest | Scope.Scope>>()) as Context.Context<R>

    const identify = (request: HttpServerRequest): Effect.Effect<Caller, Unauthorized | Forbidden | Unavailable> =>
      token === undefined
        ? Effect.mapInputContext(
            callerOf(authenticate ?? (() => Effect.succeed(undefined)), request, settings),
            (own: Context.Context<never>) => Context.merge(services, own)
          )
        : Effect.as(checkToken(request.headers, token), tokenHolder)

    return Effect.gen(function* () {
      const request = yield* HttpServerRequest
      const { headers, method } = request
      const path = request.url.replace(/\?.*/s, "")
      yield* checkHost(headers, allowed)
      if (path === "/metrics" && method === "GET") {
        if (seesEverything(yield* identify(request))) return yield* metrics
        return yield* new Forbidden({ message: "Only an admin who has no owner may read the metrics." })
      }
      if (!/^\/api(\/|$)/.test(path)) {
        const page = method === "GET" || method === "HEAD" ? pages.get(path) : undefined
        if (page === undefined) return yield* noRoute()
        // Under a prefix, the page's relative URLs need the last slash.
        const prefix = path === "/" ? /\/([^/]+)$/.exec(request.originalUrl.replace(/\?.*/s, ""))?.[1] : undefined
        if (prefix !== undefined) return HttpServerResponse.redirect(`./${prefix}/`)
        const unchanged = headers["if-none-match"] === page.headers["etag"]
        return unchanged ? HttpServerResponse.empty({ status: 304 }) : page
      }
      yield* checkOrigin(headers, allowed)
      const caller = yield* identify(request)
      if (path === "/api/openapi.json" && method === "GET") return HttpServerResponse.unsafeJson(OpenApi.fromApi(Api))
      const presets = presetsOf(caller, settings)
      const response = yield* checkRoute.pipe(
        Effect.zipRight(
          Effect.provideServiceEffect(router, HttpServerRequest, withBoundedBody(request, settings.limits))
        ),
        Effect.provideService(CurrentCaller, caller),
        actingAs(authenticate && { name: caller.name, admin: caller.admin === true, ...(presets && { presets }) })
      )
      return HttpServerResponse.setHeader(response, "cache-control", "no-store")
    }).pipe(
      Effect.catchAll((error) => Effect.succeed(refuse(error))),
      Effect.map(HttpServerResponse.setHeader("x-content-type-options", "nosniff"))
    )
  })
