import * as Duration from "effect/Duration"
import * as Schedule from "effect/Schedule"
import type { McpPolicy } from "../../../services/McpSupervisor.js"

export interface BackoffOptions {
  readonly initialDelayMs?: number | undefined
  readonly maxDelayMs?: number | undefined
  readonly maxAttempts?: number | undefined
}

export const defaultDelays = { initialDelayMs: 500, maxDelayMs: 30_000 } as const

/** Doubling waits. Jitter takes up to a fifth off each, so that none is longer than `maxDelayMs`. */
export const backoff = ({
  initialDelayMs = defaultDelays.initialDelayMs,
  maxDelayMs = defaultDelays.maxDelayMs,
  maxAttempts = 10
}: BackoffOptions = {}): Schedule.Schedule<number> =>
  Schedule.recurs(maxAttempts).pipe(
    Schedule.addDelay((retries) => Duration.millis(Math.min(maxDelayMs, initialDelayMs * 2 ** retries))),
    Schedule.jitteredWith({ min: 0.8, max: 1 })
  )

export const defaultPolicy: McpPolicy = {
  backoff: backoff(),
  stableAfter: "30 seconds",
  startupTimeout: "30 seconds",
  callTimeout: "60 seconds",
  maxCallTime: "1 hour",
  reconnectWait: "5 seconds",
  healthCheckInterval: "30 seconds"
}
