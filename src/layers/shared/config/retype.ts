import type { ParseError } from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import { parseFaults } from "../../../services/effect/parseFaults.js"

const readAs = (kind: string | undefined, text: string): unknown => {
  if (kind === "number" && /^-?\d+(\.\d+)?$/.test(text) && !/^[1-9]\d{0,2}\.\d{3}$/.test(text)) return Number(text)
  return kind === "boolean" && /^(true|yes|false|no)$/i.test(text) ? /^[ty]/i.test(text) : text
}

/** The fields where a Schema wanted a number or a boolean, by dotted path, each with that type. */
export const typesWantedBy = (error: ParseError): ReadonlyMap<string, string> =>
  new Map(
    parseFaults(error).flatMap((fault) =>
      fault._tag === "Mismatch" && ["number", "boolean"].includes(fault.expected)
        ? [[fault.path.join("."), fault.expected]]
        : []
    )
  )

/**
 * People put numbers and flags in quotes, and a variable is always text. This reads such text as the type that is
 * `wanted` at its field. `1.000` stays text, since it may be a thousand.
 */
export const retype = (value: unknown, wanted: ReadonlyMap<string, string>): unknown => {
  const visit = (each: unknown, at: ReadonlyArray<string | number>): unknown => {
    if (typeof each === "string") return readAs(wanted.get(at.join(".")), each)
    if (Array.isArray(each)) return each.map((item, index) => visit(item, [...at, index]))
    if (!Predicate.isRecord(each) || each.constructor !== Object) return each
    return Object.fromEntries(Object.entries(each).map(([key, item]) => [key, visit(item, [...at, key])]))
  }
  return visit(value, [])
}
