// Effect's metrics in Prometheus's text format, version 0.0.4.
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Metric from "effect/Metric"
import type { MetricPair } from "effect/MetricPair"
import * as MetricState from "effect/MetricState"
import * as Option from "effect/Option"
import type { Sessions } from "../../services/Sessions.js"
import { sampleGauges } from "../host/gauges.js"

type Label = { readonly key: string; readonly value: string }

const asName = (text: string): string => text.replace(/^(?=\d)|\W/g, "_")

const escape = (text: string): string => text.replaceAll("\\", "\\\\").replaceAll("\n", "\\n")

const sample = (name: string, labels: ReadonlyArray<Label>, value: number | bigint): string => {
  const pairs = labels.map(({ key, value: text }) => `${asName(key)}="${escape(text).replaceAll('"', '\\"')}"`)
  return `${name}${pairs.length === 0 ? "" : `{${pairs.join(",")}}`} ${value}`
}

/** Bridle has no summaries or frequencies, and a program's own are left out. */
const render = (
  name: string,
  { metricKey: { tags }, metricState: state }: MetricPair.Untyped
): [type: string, ...samples: Array<string>] | undefined => {
  if (MetricState.isCounterState(state)) return ["counter", sample(name, tags, state.count)]
  if (MetricState.isGaugeState(state)) return ["gauge", sample(name, tags, state.value)]
  if (!MetricState.isHistogramState(state)) return undefined
  const buckets = [...state.buckets.filter(([limit]) => Number.isFinite(limit)), ["+Inf", state.count] as const]
  return [
    "histogram",
    ...buckets.map(([limit, count]) => sample(`${name}_bucket`, [...tags, { key: "le", value: String(limit) }], count)),
    sample(`${name}_sum`, tags, state.sum),
    sample(`${name}_count`, tags, state.count)
  ]
}

const toText = (all: ReadonlyArray<MetricPair.Untyped>): string =>
  Object.entries(Arr.groupBy(all, ({ metricKey }) => asName(metricKey.name)))
    .flatMap(([name, family]) => {
      const rendered = family.map((pair) => render(name, pair)).filter((each) => each !== undefined)
      const help = Option.toArray(family[0].metricKey.description).map((text) => `# HELP ${name} ${escape(text)}`)
      const type = rendered[0]?.[0]
      return type === undefined ? [] : [...help, `# TYPE ${name} ${type}`, ...rendered.flatMap((each) => each.slice(1))]
    })
    .map((line) => `${line}\n`)
    .join("")

/** Gives the effect that answers a scrape. */
export const metricsPage: Effect.Effect<
  Effect.Effect<HttpServerResponse.HttpServerResponse>,
  never,
  Sessions
> = Effect.map(Effect.context<Sessions>(), (context) =>
  Effect.map(Effect.zipRight(Effect.provide(sampleGauges, context), Metric.snapshot), (all) =>
    HttpServerResponse.text(toText(all), { contentType: "text/plain; version=0.0.4; charset=utf-8" })
  )
)
