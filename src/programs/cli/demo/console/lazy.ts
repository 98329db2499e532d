import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

/** The tour in the terminal loads nothing of the console. */
export const serveDemo = (port: number): Effect.Effect<never, unknown, Scope.Scope> =>
  Effect.flatMap(
    Effect.promise(() => import("./serveDemo.js")),
    (loaded) => loaded.serveDemo(port)
  )
