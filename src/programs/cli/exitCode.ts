import * as Predicate from "effect/Predicate"
import type { StopReason } from "../../services/Session.js"

export const exitCodes = { done: 0, failed: 1, misuse: 2, stopped: 3, waiting: 4, interrupted: 130 } as const

const misuses = ["ConfigError", "PresetError", "InvalidPermission", "UnknownCommand"]
const misuseReasons = ["not-found", "locked", "invalid-option", "missing-service", "not-resumable"]

/** Whether the person has something to correct, or the work itself failed. */
export const exitCodeOf = (error: unknown): number =>
  misuses.some((tag) => Predicate.isTagged(error, tag)) ||
  (Predicate.hasProperty(error, "reason") && misuseReasons.includes(String(error.reason)))
    ? exitCodes.misuse
    : exitCodes.failed

export const exitCodeAfter = (stopReason: StopReason): number =>
  stopReason === "completed" ? exitCodes.done : exitCodes.stopped
