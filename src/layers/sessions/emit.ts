import * as Effect from "effect/Effect"
import type { PointInput, PointName, PointOutput } from "../../services/ExtensionPoints.js"
import { describeCause } from "../shared/text/describeError.js"
import type { BoundListener } from "./mount/Composition.js"
import type { SessionRuntime } from "./SessionRuntime.js"

/** Calls one listener. If it fails, the person is told, and `onFailure` gives the answer in its place. */
export const callListener = <Name extends PointName>(
  runtime: SessionRuntime,
  call: { readonly point: Name; readonly listener: BoundListener<Name>; readonly input: PointInput<Name> },
  onFailure: (message: string) => PointOutput<Name> | undefined
): Effect.Effect<PointOutput<Name> | undefined> =>
  Effect.matchCauseEffect(call.listener(call.input), {
    onSuccess: (output) => Effect.succeed(output ?? undefined),
    onFailure: (cause) => {
      const text = `A listener on ${call.point} failed: ${describeCause(cause)}`
      return Effect.as(runtime.notify({ level: "warning", text }), onFailure(text))
    }
  })

const nothing: Effect.Effect<ReadonlyArray<never>> = Effect.succeed([])

/** Runs a point's listeners in order, and gives the answers of those that did not pass. */
export const emit = <Name extends PointName>(
  runtime: SessionRuntime,
  point: Name,
  input: PointInput<Name>
): Effect.Effect<ReadonlyArray<PointOutput<Name>>> => {
  const listeners = runtime.composition.listeners(point)
  if (listeners.length === 0) return nothing
  return Effect.map(
    Effect.forEach(listeners, (listener) => callListener(runtime, { point, listener, input }, () => undefined)),
    (outputs) => outputs.filter((output) => output !== undefined)
  )
}
