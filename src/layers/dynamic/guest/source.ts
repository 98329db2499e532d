import { quotas } from "../sandbox/protocol.js"
import { makeContext } from "./context.js"
import { makeGlobals } from "./globals.js"
import { makeHarness } from "./harness.js"
import { makeLink } from "./link.js"
import { type GuestParts, startGuest } from "./main.js"
import { mismatch } from "../../shared/text/mismatch.js"
import { makeTimers } from "./timers.js"

/**
 * The functions in this folder run inside QuickJS. They get there as source text, so none can use anything from
 * outside its own body: the files import types alone, and `startGuest` hands each what it needs.
 */

/** Compilers that keep function names, as tsx does, wrap inner functions in calls to `__name`. */
export const sourceOf = (code: (...args: never) => unknown): string =>
  `((__name) => ${code.toString()})((named) => named)`

const parts: GuestParts = { makeContext, makeGlobals, makeHarness, makeLink, makeTimers, mismatch }

/** Evaluates to a function from `Natives` to a `Guest`. */
export const guestSource = (): string => {
  const members = Object.entries(parts).map(([name, part]) => `${name}: ${sourceOf(part)}`)
  return `"use strict"; (natives) => ${sourceOf(startGuest)}(natives, ${JSON.stringify(quotas)}, { ${members.join(", ")} })`
}
