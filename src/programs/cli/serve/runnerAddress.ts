import * as Effect from "effect/Effect"
import { ConfigError } from "../../../services/ConfigError.js"

/** `HOST:PORT`, with an IPv6 host in brackets. */
export const parseRunnerAddress = (
  text: string
): Effect.Effect<{ readonly host: string; readonly port: number }, ConfigError> => {
  const refuse = (problem: string): ConfigError => new ConfigError({ field: "--runner-address", problem })
  const [, name, bracketed, port] = /^(?:([\w.-]+)|\[([\da-f:.]+)\]):(\d{1,5})$/i.exec(text.trim()) ?? []
  const host = name ?? bracketed
  if (host === undefined || Number(port) > 65_535) return refuse("Expected HOST:PORT, such as 10.0.0.5:3090.")
  if (/^[0.:]+$/.test(host)) return refuse(`Other nodes cannot connect to ${host}. Give this machine's own address.`)
  return Effect.succeed({ host, port: Number(port) })
}
