// Who may use each route. It is decided before the body is read, and a route that is not listed here is closed.
import * as HttpApi from "@effect/platform/HttpApi"
import type * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as HttpRouter from "@effect/platform/HttpRouter"
import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { refusalOf } from "../../../layers/gateway/refusals.js"
import { type GatewayError, NotFound } from "../../../services/SessionGateway.js"
import type { FullSessionsService } from "../../../services/Sessions.js"
import { type Caller, currentCaller, seesEverything } from "./Caller.js"
import { Forbidden } from "./errors.js"

/**
 * `session`: for the owner of the session in its path. `limited`: its handler gives each caller only their own.
 * `admin`: it concerns the whole host.
 */
type Access = "session" | "limited" | "admin"

const routes: Readonly<Record<string, Readonly<Record<string, Access>>>> = {
  sessions: {
    list: "limited",
    create: "limited",
    get: "session",
    delete: "session",
    erase: "session",
    prompt: "session",
    steer: "session",
    cancel: "session",
    stop: "session",
    queue: "session",
    startQueue: "session",
    removeQueued: "session",
    fork: "session",
    recompose: "session",
    commands: "session",
    command: "session",
    submitCommand: "session",
    previewCommands: "limited",
    configure: "session",
    model: "session",
    events: "session"
  },
  inbox: { list: "limited", answerApproval: "session", answerQuestions: "session", answerRun: "session" },
  plugins: { list: "session", run: "session", stop: "session", call: "session", report: "session" },
  host: { info: "limited", overview: "limited", presets: "limited" },
  attachments: { save: "limited", read: "limited" },
  mcp: { list: "admin", reconnect: "admin" },
  deliveries: { list: "admin", get: "admin", retry: "admin" },
  schedules: { list: "admin", run: "admin" }
}

export const noRoute = (): NotFound =>
  new NotFound({ code: "no-route", message: "There is nothing at this path, for this method." })

export const routerConfig = { maxParamLength: 1024 }

/** Checks that the caller owns the session. A damaged log passes, so that its owner can see that and delete it. */
const checkOwned = (sessions: FullSessionsService, id: string, { owner }: Caller): Effect.Effect<void, GatewayError> =>
  Effect.flatMap(sessions.get(id, { owner }), (live) =>
    Option.isSome(live)
      ? Effect.void
      : Effect.catchAll(sessions.outline(id, { owner }), (error) =>
          error.reason === "damaged" ? Effect.void : Effect.fail(refusalOf(error))
        )
  )

/** Gives the check of the current request. It matches paths with the same router as the API, so the two cannot differ. */
export const makeRouteCheck = <Id extends string, Groups extends HttpApiGroup.HttpApiGroup.Any, E, R>(
  api: HttpApi.HttpApi<Id, Groups, E, R>,
  sessions: FullSessionsService
): Effect.Effect<void, Forbidden | GatewayError, HttpServerRequest> => {
  const check = (access: Access | undefined): Effect.Effect<void, Forbidden | GatewayError, HttpRouter.RouteContext> =>
    Effect.gen(function* () {
      const caller = yield* currentCaller
      const { id = "" } = yield* HttpRouter.params
      if (access === "session") return yield* checkOwned(sessions, id, caller)
      if (access === "limited" || (access === "admin" && caller.admin)) return
      const message = `Only an admin${access ? "" : " who has no owner"} may use this route.`
      return yield* new Forbidden({ message })
    })

  let router: HttpRouter.HttpRouter<Forbidden | GatewayError> = HttpRouter.empty
  HttpApi.reflect(api, {
    onGroup: () => {},
    onEndpoint: ({ group, endpoint: { method, path, name } }) => {
      const passed = Effect.as(check(routes[group.identifier]?.[name]), HttpServerResponse.empty())
      router = HttpRouter.route(method)(router, path, passed)
    }
  })
  const checked = Effect.catchTag(HttpRouter.withRouterConfig(router, routerConfig), "RouteNotFound", noRoute)
  return Effect.flatMap(currentCaller, (caller) => (seesEverything(caller) ? Effect.void : checked))
}
