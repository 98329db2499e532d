// The one module that imports the exporter. The CLI's bundle holds it, so users do not install it.
import * as OtlpMetrics from "@effect/opentelemetry/OtlpMetrics"
import * as OtlpSerialization from "@effect/opentelemetry/OtlpSerialization"
import * as OtlpTracer from "@effect/opentelemetry/OtlpTracer"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import type { HttpClient } from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Tracer from "effect/Tracer"
import type { OtlpTarget } from "./otlpSettings.js"

const { OTEL_SERVICE_NAME, OTEL_RESOURCE_ATTRIBUTES = "" } = process.env

const optionsOf = ({ url, headers }: OtlpTarget): Parameters<typeof OtlpTracer.make>[0] => {
  const isNamed = /(^|,)\s*service\.name\s*=/.test(OTEL_RESOURCE_ATTRIBUTES)
  return { url, headers, resource: { serviceName: OTEL_SERVICE_NAME || (isNamed ? undefined : "bridle") } }
}

const transport = ({ json }: OtlpTarget): Layer.Layer<HttpClient | OtlpSerialization.OtlpSerialization> =>
  Layer.merge(FetchHttpClient.layer, json ? OtlpSerialization.layerJson : OtlpSerialization.layerProtobuf)

/**
 * The nearest span that a collector will have: one of Bridle's, or another process's from a request's `traceparent`.
 */
const exportedParent = (span: Tracer.AnySpan): Option.Option<Tracer.AnySpan> =>
  span._tag === "ExternalSpan" || span.name.startsWith("bridle.")
    ? Option.some(span)
    : Option.flatMap(span.parent, exportedParent)

/** Exports Bridle's own spans. The server's polling, and its requests' headers, would swamp them. */
export const exportTraces = (target: OtlpTarget): Effect.Effect<void, never, Scope.Scope> =>
  Effect.gen(function* () {
    const exporting = yield* Effect.provide(OtlpTracer.make(optionsOf(target)), transport(target))
    const plain = yield* Effect.tracer
    yield* Effect.withTracerScoped(
      Tracer.make({
        context: (run) => run(),
        span: (name, parent, ...rest) =>
          name.startsWith("bridle.")
            ? exporting.span(name, Option.flatMap(parent, exportedParent), ...rest)
            : plain.span(name, parent, ...rest)
      })
    )
  })

export const exportMetrics = (target: OtlpTarget, exportInterval: number): Effect.Effect<void, never, Scope.Scope> =>
  Effect.provide(OtlpMetrics.make({ ...optionsOf(target), exportInterval }), transport(target))
