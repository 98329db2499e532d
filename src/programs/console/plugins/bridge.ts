// The page's end of a client half's frame. Nothing that the frame says is trusted.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import {
  type ClientHalf,
  ClientReport,
  clientSlots,
  type Signal,
  themeTokens
} from "../../../services/DynamicPlugin.js"
import type { Output } from "../../../services/SessionOperations.js"
import type { SlotName, Theme, ToFrame } from "../frame/protocol.js"
import type { Connection, ApiCall } from "../state/connection.js"

const maxHeightPx = 480
const maxCallsWaiting = 100
const collectEveryMs = 250
const maxReportLength = 4_000

const decode = Schema.decodeUnknownOption(
  Schema.Union(
    Schema.Struct({ type: Schema.Literal("loaded") }),
    Schema.Struct({ type: Schema.Literal("failed"), ...ClientReport.members[1].omit("outcome").fields }),
    Schema.Struct({ type: Schema.Literal("height"), height: Schema.Finite }),
    Schema.Struct({ type: Schema.Literal("call"), id: Schema.Number, method: Schema.String, args: Schema.parseJson() })
  )
)

const themeOf = (scheme: Theme["scheme"]): Theme => {
  const style = getComputedStyle(document.documentElement)
  return { scheme, tokens: Object.keys(themeTokens).map((name) => [name, style.getPropertyValue(name)]) }
}

export interface BridgeOptions {
  readonly connection: Connection
  readonly sessionId: string
  readonly half: ClientHalf
  readonly slot: SlotName | undefined
  readonly onHeight: (height: number) => void
  readonly onFailure: (message: string) => void
}

export class Bridge {
  readonly #port: MessagePort
  /** How many signals of each name the frame has been told of. */
  readonly #told = new Map<string, number>()
  /** A frame makes one call at a time, so that its slow calls leave the shared permits to other frames in between. */
  readonly #turn = Effect.unsafeMakeSemaphore(1)
  #callsWaiting = 0
  #loaded = false
  #closed = false

  constructor(
    frame: Window,
    private readonly options: BridgeOptions
  ) {
    const { port1, port2 } = new MessageChannel()
    this.#port = port1
    port1.onmessage = ({ data }) => this.#heard(data)
    // The target is "*", since a sandboxed frame has an opaque origin, which cannot be named.
    frame.postMessage("bridle", "*", [port2])
    this.#tell({
      type: "start",
      code: options.half.code,
      slot: options.slot,
      slots: clientSlots.map(({ name }) => name)
    })
  }

  setScheme(scheme: Theme["scheme"]): void {
    this.#tell({ type: "theme", theme: themeOf(scheme) })
  }

  signal(signals: ReadonlyArray<Signal> = []): void {
    for (const { name, count, json } of signals) {
      if (this.#told.get(name) !== count) this.#tell({ type: "signal", name, json })
      this.#told.set(name, count)
    }
  }

  fail({ phase, message, stack }: Omit<Extract<ClientReport, { outcome: "failed" }>, "outcome">): void {
    if (this.#closed) return
    this.close()
    const shown = message.slice(0, maxReportLength)
    this.#report({ outcome: "failed", phase, message: shown, stack: stack?.slice(0, maxReportLength) })
    this.options.onFailure(shown)
  }

  close(): void {
    this.#closed = true
    this.#port.close()
  }

  #tell(message: ToFrame): void {
    this.#port.postMessage(message)
  }

  #report(report: ClientReport): void {
    const { connection, sessionId: id, half } = this.options
    void connection.send((api) =>
      api.plugins.report({ path: { id }, payload: { pluginRunId: half.pluginRunId, report } })
    )
  }

  #heard(data: unknown): void {
    const message = Option.getOrUndefined(decode(data))
    if (message?.type === "height") this.options.onHeight(Math.max(0, Math.min(message.height, maxHeightPx)))
    else if (message?.type === "failed") this.fail(message)
    else if (message?.type === "call") void this.#call(message)
    else if (message?.type === "loaded" && !this.#loaded) {
      this.#loaded = true
      if (this.options.half.pending) this.#report({ outcome: "loaded" })
    }
  }

  /** The page, not the frame, says which plugin and run it is for. */
  async #call({
    id,
    method,
    args
  }: {
    readonly id: number
    readonly method: string
    readonly args: unknown
  }): Promise<void> {
    const { connection, sessionId, half } = this.options
    if (this.#callsWaiting >= maxCallsWaiting) {
      return this.#tell({
        type: "refusal",
        id,
        code: "limit-reached",
        message: `${maxCallsWaiting} calls are already waiting.`
      })
    }
    this.#callsWaiting++
    const answer = await connection.send((api) => {
      const path = { id: sessionId, key: half.pluginId }
      // The server answers a slow call with a ticket, so that it holds no connection while it waits.
      const ask = (ticket: string): ReturnType<ApiCall<Output<"callHost">>> =>
        api.plugins
          .call({ path, payload: { pluginRunId: half.pluginRunId, method, ticket, ...(!ticket && { args }) } })
          .pipe(
            connection.hostCalls.withPermits(1),
            this.#turn.withPermits(1),
            Effect.flatMap((given) =>
              given.ticket && !this.#closed ? Effect.delay(ask(given.ticket), collectEveryMs) : Effect.succeed(given)
            )
          )
      return ask("")
    })
    this.#callsWaiting--
    this.#tell(
      Either.match(answer, {
        onRight: ({ value }): ToFrame => ({ type: "result", id, value }),
        onLeft: ({ _tag, code = _tag, message }): ToFrame => ({ type: "refusal", id, code, message })
      })
    )
  }
}
