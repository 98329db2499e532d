import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { Sessions } from "../../../services/Sessions.js"
import { Settings } from "../../../services/Settings.js"
import { sampleGauges } from "../../host/gauges.js"
import { headerVariables, type OtlpTarget, type OtlpSignal, targetOf } from "./otlpSettings.js"

const exporter = Effect.promise(() => import("./otlp.js"))

const findTarget = (signal: OtlpSignal): Effect.Effect<OtlpTarget | undefined> =>
  Effect.catchAll(targetOf(signal, process.env), (problem) =>
    Effect.as(Effect.logWarning(`OTEL_EXPORTER_OTLP is set, but no ${signal} are exported: ${problem}`), undefined)
  )

/**
 * Exports over OTLP until the scope closes, if the environment asks for it. Run it before the host is built, which
 * takes its tracer from here. It returns a second effect, to run once the host exists.
 */
export const exportTelemetry: Effect.Effect<
  Effect.Effect<void, never, Sessions | Settings | Scope.Scope>,
  never,
  Scope.Scope
> = Effect.gen(function* () {
  const [traces, metrics] = [yield* findTarget("traces"), yield* findTarget("metrics")]
  const given = Number(process.env["OTEL_METRIC_EXPORT_INTERVAL"])
  const intervalMs = given > 0 ? given : 60_000
  if (traces) yield* (yield* exporter).exportTraces(traces)
  if (metrics) yield* (yield* exporter).exportMetrics(metrics, intervalMs)

  return Effect.gen(function* () {
    if (traces ?? metrics) yield* (yield* Settings).withholdEnv(headerVariables)
    if (metrics) yield* Effect.forkScoped(Effect.repeat(sampleGauges, Schedule.spaced(Math.min(intervalMs, 10_000))))
  })
})
