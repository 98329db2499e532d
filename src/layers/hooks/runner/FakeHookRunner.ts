import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type HookExit, type HookFailure, type HookRequest, HookRunner } from "../../../services/HookRunner.js"
import type { JsonObject } from "../../../services/Message.js"
import { awaited, type Eventual } from "../../shared/effect/awaited.js"

/** `json` is written to standard output. Nothing at all is a silent exit 0. */
export type Reply = (Partial<HookExit> & { readonly json?: JsonObject }) | undefined

export interface FakeHookRunner {
  readonly layer: Layer.Layer<HookRunner>
  /** Every handler that was to run, with its payload. */
  readonly requests: ReadonlyArray<HookRequest>
}

const toExit = ({ json, code = 0, stdout = "", stderr = "" }: Reply = {}): HookExit => ({
  code,
  stdout: json === undefined ? stdout : JSON.stringify(json),
  stderr
})

/** Answers for every handler, and starts no process. Config, matchers, deadlines and replies stay real. */
export const make = (reply?: Reply | ((request: HookRequest) => Eventual<Reply, HookFailure>)): FakeHookRunner => {
  const requests: Array<HookRequest> = []
  const run = (request: HookRequest): Effect.Effect<HookExit, HookFailure> =>
    Effect.suspend(() => {
      requests.push(request)
      const given = typeof reply === "function" ? reply(request) : reply
      return Effect.map(awaited<Reply | undefined, HookFailure>(given), toExit)
    })
  return { layer: Layer.succeed(HookRunner, { run }), requests }
}
