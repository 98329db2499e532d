import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { ModelError } from "../../services/Models.js"

export type HeaderValue = string | Redacted.Redacted | Config.Config<string | Redacted.Redacted>

export interface Headers {
  /** By name, in lower case. */
  readonly values: ReadonlyMap<string, Redacted.Redacted>
  /** The values that no error message may show. */
  readonly secrets: ReadonlyArray<Redacted.Redacted>
}

/** These describe the request's bytes, which only the sender knows. */
const framing = ["content-length", "content-type", "content-encoding", "transfer-encoding", "connection"]

export const resolveHeaders = (
  model: string,
  given: Readonly<Record<string, HeaderValue>>
): Effect.Effect<Headers, ModelError> =>
  Effect.gen(function* () {
    const values = new Map<string, Redacted.Redacted>()
    const secrets: Array<Redacted.Redacted> = []
    for (const [written, source] of Object.entries(given)) {
      const name = written.toLowerCase()
      const refuse = (problem: string): ModelError =>
        new ModelError({
          reason: "invalid-request",
          model,
          message: `The header "${written}" of ${model} ${problem}`
        })
      if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) return yield* refuse("has a name that no header can have.")
      if (framing.includes(name)) return yield* refuse("is set by Bridle. Leave it out.")
      if (values.has(name)) return yield* refuse("is given twice.")

      const config = typeof source === "string" || Redacted.isRedacted(source) ? Config.succeed(source) : source
      const value = yield* Effect.mapError(config, ({ message }) => refuse(`has no value: ${message}`))
      const text = (typeof value === "string" ? value : Redacted.value(value)).trim()
      if (/[^\t -~]/.test(text)) return yield* refuse("holds a line break, or a character that is not ASCII.")
      values.set(name, Redacted.make(text))
      if (text !== "" && (typeof value !== "string" || /auth|key|token|secret/.test(name))) {
        // A server may echo a token without the scheme in front of it.
        secrets.push(Redacted.make(text.replace(/^\w+ +/, "")))
      }
    }
    return { values, secrets }
  })

export const revealed = ({ values }: Headers): Record<string, string> =>
  Object.fromEntries([...values].map(([name, value]) => [name, Redacted.value(value)]))

/** An AI SDK package sends its header for the key even with no key to put in it. */
export const withoutEmptyKey = (
  sent: globalThis.Headers,
  { key, headers }: { readonly key?: unknown; readonly headers: Headers }
): globalThis.Headers => {
  if (key === undefined)
    for (const name of ["authorization", "x-api-key"]) if (!headers.values.has(name)) sent.delete(name)
  return sent
}
