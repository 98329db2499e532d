import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import type * as HttpApp from "@effect/platform/HttpApp"
import * as HttpRouter from "@effect/platform/HttpRouter"
import { RouteNotFound } from "@effect/platform/HttpServerError"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as OpenApi from "@effect/platform/OpenApi"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { ConfigError } from "../../services/ConfigError.js"
import { isOddTag, oddTag } from "../../services/decoding.js"
import { BadRequest, NotFound } from "../../services/SessionGateway.js"
import { Settings } from "../../services/Settings.js"
import { checkHost, checkOrigin, checkToken, parseHost } from "./api/access.js"
import { Api } from "./api/Api.js"
import { withBoundedBody } from "./api/body.js"
import { statuses } from "./api/errors.js"
import * as Handlers from "./api/handlers.js"
import { loadPages } from "./pages.js"

export interface Options {
  /** Whoever has it can do all that an agent can. */
  readonly token: Redacted.Redacted
  /** The names that this server is reached by, besides `localhost` and IP addresses. */
  readonly allowedHosts?: ReadonlyArray<string> | undefined
}

export type Requirements = Handlers.Requirements

export type App = HttpApp.Default<never, Scope.Scope>

const refuse = (error: {
  readonly _tag: keyof typeof statuses
  readonly message: string
}): HttpServerResponse.HttpServerResponse =>
  HttpServerResponse.unsafeJson(error, {
    status: statuses[error._tag],
    headers: error._tag === "Unauthorized" ? { "www-authenticate": "Bearer" } : {}
  })

const notFound = (): NotFound =>
  new NotFound({ code: "no-route", message: "There is nothing at this path, for this method." })

const makeRouter: Effect.Effect<App, never, Requirements | Scope.Scope> = Effect.gen(function* () {
  const parts = Layer.mergeAll(HttpApiBuilder.Router.Live, HttpApiBuilder.Middleware.layer, NodeHttpServer.layerContext)
  const context = yield* Layer.build(Layer.fresh(Layer.provideMerge(Handlers.layer, parts)))
  const router = yield* HttpRouter.withRouterConfig(Effect.provide(HttpApiBuilder.httpApp, context), {
    maxParamLength: 1024
  })
  return Effect.catchAllCause(Effect.provide(router, context), (cause) => {
    const error = Cause.squash(cause)
    if (error instanceof RouteNotFound) return Effect.succeed(refuse(notFound()))
    if (isOddTag(error)) return Effect.succeed(refuse(new BadRequest({ code: "malformed-body", message: oddTag })))
    return Effect.zipRight(
      Cause.isInterruptedOnly(cause) ? Effect.void : Effect.logError(cause),
      Effect.failCause(cause)
    )
  })
})

/** The console at `/` and the API under `/api`, as an app to serve or to mount under a prefix. */
export const make = ({
  token,
  allowedHosts = []
}: Options): Effect.Effect<App, ConfigError, Requirements | Scope.Scope> =>
  Effect.gen(function* () {
    if (!/^[!-~]([ -~]*[!-~])?$/.test(Redacted.value(token))) {
      return yield* new ConfigError({ problem: "The console's token must be printable ASCII, and not empty." })
    }
    const allowed = yield* Effect.forEach(allowedHosts, (name) => {
      const url = name.includes("*") ? undefined : parseHost(name)
      const problem = `"${name}" is not a host name. Give each name in full, such as agents.example.com.`
      return url ? Effect.succeed(url) : new ConfigError({ problem })
    })
    const { limits } = yield* Settings
    const pages = yield* loadPages
    const router = yield* makeRouter

    return Effect.gen(function* () {
      const request = yield* HttpServerRequest
      const { headers, method } = request
      const path = request.url.replace(/\?.*/s, "")
      yield* checkHost(headers, allowed)
      if (!/^\/api(\/|$)/.test(path)) {
        const page = method === "GET" || method === "HEAD" ? pages.get(path) : undefined
        if (page === undefined) return yield* notFound()
        // Under a prefix, the page's relative URLs need the last slash.
        const prefix = path === "/" ? /\/([^/]+)$/.exec(request.originalUrl.replace(/\?.*/s, ""))?.[1] : undefined
        if (prefix !== undefined) return HttpServerResponse.redirect(`./${prefix}/`)
        const unchanged = headers["if-none-match"] === page.headers["etag"]
        return unchanged ? HttpServerResponse.empty({ status: 304 }) : page
      }
      yield* checkOrigin(headers, allowed)
      yield* checkToken(headers, token)
      if (path === "/api/openapi.json" && method === "GET") return HttpServerResponse.unsafeJson(OpenApi.fromApi(Api))
      const response = yield* Effect.provideServiceEffect(router, HttpServerRequest, withBoundedBody(request, limits))
      return HttpServerResponse.setHeader(response, "cache-control", "no-store")
    }).pipe(
      Effect.catchAll((error) => Effect.succeed(refuse(error))),
      Effect.map(HttpServerResponse.setHeader("x-content-type-options", "nosniff"))
    )
  })
