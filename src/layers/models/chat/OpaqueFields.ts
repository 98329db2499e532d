import * as Predicate from "effect/Predicate"
import type { JsonObject } from "../../../services/Message.js"
import { asObject, withoutNullish } from "../../shared/text/json.js"
import { nestsTooDeeply } from "../../shared/text/nesting.js"
import { stringOr } from "../json.js"

/** Servers pad their chunks with `null`, `""` and `[]`. */
export const isFilled = (value: unknown): boolean =>
  typeof value === "object" ? value !== null && Object.keys(value).length > 0 : value !== undefined && value !== ""

/** OpenRouter streams one block of `reasoning_details` as many entries, and its signature holds only for the whole. */
const continued = (last: JsonObject, next: JsonObject): JsonObject | undefined => {
  const { type, index } = next
  const field = type === "reasoning.text" ? "text" : type === "reasoning.summary" ? "summary" : undefined
  if (field === undefined || last["type"] !== type || last["index"] !== index || last["signature"]) return undefined
  return { ...last, ...withoutNullish(next), [field]: stringOr(last[field]) + stringOr(next[field]) }
}

const deepMerge = (before: unknown, next: unknown): unknown =>
  Predicate.isRecord(before) && Predicate.isRecord(next)
    ? {
        ...before,
        ...Object.fromEntries(Object.entries(next).map(([key, value]) => [key, deepMerge(before[key], value)]))
      }
    : (next ?? before)

/** Gathers the fields of a message or a call that Bridle does not know, to hand them back as the server would. */
export class OpaqueFields {
  #values: Map<string, unknown> | undefined
  /** Text that each chunk repeats, such as a channel's name, rather than streams. */
  #labels: Set<string> | undefined

  constructor(private readonly known: ReadonlySet<string>) {}

  get fields(): JsonObject | undefined {
    return this.#values && Object.fromEntries(this.#values)
  }

  /** Gives roughly how many bytes more are now held. */
  add(fragment: JsonObject): number {
    let bytes = 0
    for (const name in fragment) {
      const value = fragment[name]
      if (this.known.has(name) || !isFilled(value) || nestsTooDeeply(value)) continue
      const values = (this.#values ??= new Map())
      const before: unknown = values.get(name)
      if (before === value) (this.#labels ??= new Set()).add(name)
      else if (Array.isArray(before) && Array.isArray(value)) bytes += append(before, value)
      else {
        const isStreamed = typeof before === "string" && typeof value === "string" && !this.#labels?.has(name)
        values.set(name, isStreamed ? before + value : deepMerge(before, value))
        bytes += (before === undefined ? name.length : 0) + JSON.stringify(value).length
      }
    }
    return bytes
  }
}

const append = (list: Array<unknown>, entries: ReadonlyArray<unknown>): number => {
  let bytes = 0
  for (const entry of entries) {
    const next = asObject(entry)
    const joined = continued(asObject(list.at(-1)), next)
    if (joined === undefined) list.push(entry)
    else list[list.length - 1] = joined
    bytes += JSON.stringify(joined === undefined ? entry : (next["text"] ?? next["summary"] ?? "")).length
  }
  return bytes
}
