import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { DynamicRunner } from "../../services/DynamicRunner.js"
import type { Settings } from "../../services/Settings.js"
import type { Tool } from "../../services/Tool.js"
import { awaited, type Eventual } from "../shared/effect/awaited.js"
import { describeError } from "../shared/text/describeError.js"
import type { Engine } from "./runner/Engine.js"
import { makeRunner } from "./runner/makeRunner.js"

export interface Start {
  readonly pluginId: string
  readonly packageId: string
  readonly source: string
}

/** What a host half does in place of its source. */
export interface Reply {
  readonly tools?: ReadonlyArray<Tool>
  /** For a client half's `host.call`. */
  readonly handlers?: Readonly<Record<string, (args: unknown) => unknown>>
  /** Makes its start fail with this message. */
  readonly failure?: string
}

export interface FakeDynamicRunner {
  readonly layer: Layer.Layer<DynamicRunner, never, Settings>
  /** Every host half that was started, or tried. */
  readonly starts: ReadonlyArray<Start>
}

/** Keeps versions, approvals and client halves as the real runner does, but runs no source and starts no worker. */
export const make = (reply: Reply | ((start: Start) => Eventual<Reply>) = {}): FakeDynamicRunner => {
  const starts: Array<Start> = []

  const engine: Engine = (host, source) =>
    Effect.gen(function* () {
      const start = { pluginId: host.pluginId, packageId: host.packageId, source }
      starts.push(start)
      const given = typeof reply === "function" ? reply(start) : reply
      const { tools = [], handlers = {}, failure } = yield* awaited<Reply>(given)
      const apply = Effect.gen(function* () {
        if (failure !== undefined) return yield* Effect.fail({ message: failure })
        for (const tool of tools) yield* host.tool(tool)
        for (const [method, handler] of Object.entries(handlers)) {
          yield* host.handle(method, (args) =>
            Effect.try({ try: () => handler(args), catch: (error) => ({ message: describeError(error) }) })
          )
        }
      })
      return { inject: [], logs: () => [], apply: () => apply }
    })

  return { layer: Layer.scoped(DynamicRunner, makeRunner(engine)), starts }
}
