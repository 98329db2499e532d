// OpenTelemetry's usual variables. Other programs read them too, so one that Bridle cannot use is a warning, not a stop.
import * as Either from "effect/Either"

export type OtlpSignal = "traces" | "metrics"

export interface OtlpTarget {
  readonly url: string
  readonly headers: Readonly<Record<string, string>>
  readonly json: boolean
}

type Environment = Readonly<Record<string, string | undefined>>

export const headerVariables: ReadonlyArray<string> = ["", "TRACES_", "METRICS_", "LOGS_"].map(
  (signal) => `OTEL_EXPORTER_OTLP_${signal}HEADERS`
)

const parseHeaders = (text: string): Either.Either<Record<string, string>, string> =>
  Either.try({
    try: () => {
      const pairs = text.split(",").filter((pair) => pair.trim() !== "")
      const entries = pairs.map((pair): [string, string] => {
        const [, name = "", value = ""] = /^([^=]+)=(.*)$/.exec(pair) ?? []
        return [name.trim(), decodeURIComponent(value.trim())]
      })
      return Object.fromEntries(new Headers(entries))
    },
    catch: () => "its HEADERS variable must look like name=value,name=value."
  })

/** Where a signal goes, if anywhere. On the left, why it cannot go where the variables say. */
export const targetOf = (signal: OtlpSignal, env: Environment): Either.Either<OtlpTarget | undefined, string> => {
  const read = (name: string): string | undefined => env[`OTEL_${name}`]?.trim() || undefined
  const own = (name: string): string | undefined => read(`EXPORTER_OTLP_${signal.toUpperCase()}_${name}`)
  const either = (name: string): string | undefined => own(name) ?? read(`EXPORTER_OTLP_${name}`)

  const exporters = read(`${signal.toUpperCase()}_EXPORTER`)
    ?.toLowerCase()
    .split(/\s*,\s*/) ?? ["otlp"]
  const base = read("EXPORTER_OTLP_ENDPOINT")
  const url = own("ENDPOINT") ?? (base && `${base.replace(/\/+$/, "")}/v1/${signal}`)
  if (url === undefined || !exporters.includes("otlp") || read("SDK_DISABLED")?.toLowerCase() === "true") {
    return Either.right(undefined)
  }
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) return Either.left("its ENDPOINT must be an http or https URL.")
  const protocol = either("PROTOCOL")?.toLowerCase() ?? "http/protobuf"
  if (protocol !== "http/protobuf" && protocol !== "http/json") {
    return Either.left(`its PROTOCOL is ${protocol}. Use http/protobuf or http/json, usually on port 4318.`)
  }
  return Either.map(parseHeaders(either("HEADERS") ?? ""), (headers) => ({
    url,
    headers,
    json: protocol === "http/json"
  }))
}
