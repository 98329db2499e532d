import type * as Effect from "effect/Effect"
import type { McpError } from "../../../services/McpConnector.js"
import type { Challenge } from "./tokens.js"

/** A request that the server turned away: with 401, or with 403 for want of scope. */
export interface Rejection {
  readonly status: number
  readonly challenge: Challenge
  /** The token that the request had. */
  readonly token: string | undefined
}

/** Where one connection's access tokens come from. */
export interface TokenSource {
  readonly current: () => string | undefined
  /** Gets a better token if there is one to be had without a person. */
  readonly renew: (rejection: Rejection) => Effect.Effect<void, McpError>
  /** The error for a request that renewing did not help. */
  readonly giveUp: (rejection: Rejection) => Effect.Effect<McpError, McpError>
}
