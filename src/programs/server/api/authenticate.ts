import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { logToStderr } from "../../../layers/shared/effect/logToStderr.js"
import { Unavailable } from "../../../services/SessionGateway.js"
import type { SettingsService } from "../../../services/Settings.js"
import { Caller } from "./Caller.js"
import { Forbidden, Unauthorized } from "./errors.js"

/**
 * Says who sent a request. For nobody, give `undefined`, or fail with `Unauthorized` or `Forbidden`. Any other failure
 * is logged, and the request gets a 503.
 */
export type Authenticate<R = never> = (request: HttpServerRequest) => Effect.Effect<Caller | undefined, unknown, R>

/** A misspelt limit would otherwise be no limit. */
const checkCaller = Schema.validate(Caller, { onExcessProperty: "error" })

export const callerOf = <R>(
  authenticate: Authenticate<R>,
  request: HttpServerRequest,
  { permissionPresets }: SettingsService
): Effect.Effect<Caller, Unauthorized | Forbidden | Unavailable, R> =>
  Effect.gen(function* () {
    const given = yield* authenticate(request)
    if (given === undefined) return yield* new Unauthorized({ message: "This request is not signed in." })
    const caller = yield* checkCaller(given)
    const named = caller.permissions?.permission
    if (named === undefined || Object.hasOwn(permissionPresets, named)) return caller
    return yield* Effect.fail(`There is no permission preset "${named}".`)
  }).pipe(
    Effect.catchAllCause((cause): Effect.Effect<never, Unauthorized | Forbidden | Unavailable> => {
      const error = Cause.squash(cause)
      if (error instanceof Unauthorized || error instanceof Forbidden) return error
      return Effect.zipRight(
        logToStderr(Effect.logError("authenticate failed", cause)),
        new Unavailable({
          code: "authenticate-failed",
          message: "The server could not tell who you are. Its log says why."
        })
      )
    })
  )
