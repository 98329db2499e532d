import * as Predicate from "effect/Predicate"
import type { WebhookEvent } from "../../../services/WebhookDelivery.js"
import type { PromptPart } from "../../../services/Webhooks.js"
import { toText } from "../../shared/text/json.js"

export type Scalar = string | number | boolean | null

/** `event` is the event's name, and every other key a payload path. A list means any one of its values. */
export type Conditions = Readonly<Record<string, Scalar | ReadonlyArray<Scalar>>>

export const pathPattern = /^[^\s.{}[\]|*]+(?:\.[^\s.{}[\]|*]+)*$/

const placeholder = /\{\{((?:(?!\{\{).)*?)\}\}/s

/** A number picks one item of a list, and any other step is taken in each of them: `issue.labels.name`. */
const step = (value: unknown, key: string): unknown => {
  if (!Array.isArray(value)) return Predicate.isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined
  return /^\d+$/.test(key) ? value[Number(key)] : value.flatMap((item) => step(item, key) ?? [])
}

export const valueAt = (payload: unknown, path: string): unknown => path.split(".").reduce(step, payload)

/** Compares as text, so that `7` and `"7"` in YAML mean the same. `null` also matches a missing field. */
const equal = (wanted: Scalar, found: unknown): boolean =>
  found === undefined || found === null
    ? wanted === null
    : wanted !== null && !Predicate.isObject(found) && String(found) === String(wanted)

export const matches = (conditions: Conditions, { name, payload }: WebhookEvent): boolean =>
  Object.entries(conditions).every(([key, wanted]) => {
    const found = [key === "event" ? name : valueAt(payload, key)].flat()
    return [wanted].flat().some((one) => found.some((value) => equal(one, value)))
  })

/** The template's own words at even places, and its paths at odd ones. */
const split = (template: string): Array<string> =>
  template.split(placeholder).map((part, index) => (index % 2 === 0 ? part : part.trim()))

export const pathsIn = (template: string): Array<string> => split(template).filter((_, index) => index % 2 === 1)

/** What is wrong with a template, if anything. */
export const templateFault = (template: string): string | undefined => {
  const bad = pathsIn(template).find((path) => !pathPattern.test(path))
  if (bad !== undefined)
    return `"{{${bad}}}" is not a payload path. Write one like {{issue.title}} or {{commits.0.id}}.`
  const unclosed = split(template).some((part, index) => index % 2 === 0 && part.includes("{{"))
  return unclosed ? 'A "{{" has no "}}".' : undefined
}

/** A number or a boolean cannot carry an instruction, so it is not marked. */
export const partOf = (value: unknown): PromptPart => {
  if (value === undefined || value === null) return ""
  if (typeof value === "number" || typeof value === "boolean") return String(value)
  return { outside: toText(value) }
}

/** For a title or a thread, which no model takes for a prompt. */
export const fillPlain = (template: string, payload: unknown): string =>
  fill(template, payload)
    .map((part) => (typeof part === "string" ? part : part.outside))
    .join("")

/** The template's value, if the payload has each of its fields. */
export const threadOf = (template: string, payload: unknown): string | undefined => {
  const isBlank = (path: string): boolean =>
    [valueAt(payload, path)].flat().every((value) => toText(value ?? "").trim() === "")
  return pathsIn(template).some(isBlank) ? undefined : fillPlain(template, payload)
}

/** One pass: what the payload holds is never read as a template. */
export const fill = (template: string, payload: unknown): Array<PromptPart> =>
  split(template).map((part, index) => (index % 2 === 0 ? part : partOf(valueAt(payload, part))))
