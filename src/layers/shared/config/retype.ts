import * as Predicate from "effect/Predicate"

const readAs = (kind: string | undefined, text: string): unknown => {
  if (kind === "number" && /^-?\d+(\.\d+)?$/.test(text) && !/^[1-9]\d{0,2}\.\d{3}$/.test(text)) return Number(text)
  return kind === "boolean" && /^(true|yes|false|no)$/i.test(text) ? /^[ty]/i.test(text) : text
}

/**
 * People put numbers and flags in quotes, and a variable is always text. This reads such text as what the Schema wanted,
 * at the fields that `problems` (from `describeParseError`) names. `1.000` stays text, since it may be a thousand.
 */
export const retype = (value: unknown, problems: string): unknown => {
  const faults = problems.matchAll(/^(.*): Expected (number|boolean), actual "/gm)
  const wanted = new Map([...faults].map(([, field, kind]) => [field, kind]))
  const visit = (each: unknown, at: ReadonlyArray<string | number>): unknown => {
    if (typeof each === "string") return readAs(wanted.get(at.join(".")), each)
    if (Array.isArray(each)) return each.map((item, index) => visit(item, [...at, index]))
    if (!Predicate.isRecord(each) || each.constructor !== Object) return each
    return Object.fromEntries(Object.entries(each).map(([key, item]) => [key, visit(item, [...at, key])]))
  }
  return visit(value, [])
}
