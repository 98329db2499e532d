import * as Effect from "effect/Effect"
import type { ConfigError } from "../../services/ConfigError.js"

/** What reading a preset turned up. Reading goes on past a fault, so that one pass reports them all. */
export class Findings {
  readonly problems: Array<ConfigError> = []
  readonly warnings: Array<string> = []

  /** Records a failure, and gives `undefined` in its place. */
  attempt<A>(effect: Effect.Effect<A, ConfigError>): Effect.Effect<A | undefined> {
    return Effect.catchAll(effect, (error) => Effect.sync(() => this.fault(error)))
  }

  fault(error: ConfigError): undefined {
    this.problems.push(error)
    return undefined
  }
}
