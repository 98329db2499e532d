import type * as net from "node:net"
import * as Effect from "effect/Effect"
import { ConfigError } from "../../../services/ConfigError.js"
import { describeError } from "../text/describeError.js"

export interface Address {
  readonly host: string
  /** 0 picks a free one. */
  readonly port: number
}

/** Starts listening, and gives the port. `field` is the flag or option to blame if the address cannot be used. */
export const bind = (server: net.Server, { host, port }: Address, field: string): Effect.Effect<number, ConfigError> =>
  Effect.async((resume) => {
    server.on("error", (error) =>
      resume(new ConfigError({ field, problem: `Cannot listen on ${host}, port ${port}: ${describeError(error)}` }))
    )
    server.listen({ host, port }, () => {
      const bound = server.address()
      resume(Effect.succeed(typeof bound === "object" && bound !== null ? bound.port : port))
    })
  })
