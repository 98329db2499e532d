import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { didYouMean } from "../shared/text/suggest.js"
import { type FieldPath, JsExpression, type YamlDocument } from "../shared/config/yamlFile.js"
import type { Findings } from "./Findings.js"

/** A row as its file has it: the shape is checked, and nothing is interpreted or looked up. */
export interface WrittenRow {
  readonly document: YamlDocument
  readonly at: FieldPath
  readonly id: string | undefined
  /** Absent only in a row that switches off an inherited one. */
  readonly name: string | undefined
  readonly disabled: boolean | JsExpression
  readonly isolate: Readonly<Record<string, true | string>>
  readonly inject: ReadonlyArray<string>
  readonly config: unknown
  /** Present in a group. */
  readonly children: ReadonlyArray<WrittenRow> | undefined
}

const groupName = "cordis:group"

export const isMap = (value: unknown): value is Record<string, unknown> =>
  Predicate.isRecord(value) && !(value instanceof JsExpression)

const Name = Schema.NonEmptyTrimmedString
const isName = Schema.is(Name)
const isNames = Schema.is(Schema.Array(Name))

const isIsolation = (value: unknown): value is Record<string, true | string> =>
  isMap(value) && Object.values(value).every((realm) => realm === true || isName(realm))

const rowKeys = ["id", "name", "config", "group", "isolate", "disabled", "inject", "intercept"]

interface Reading {
  readonly document: YamlDocument
  readonly findings: Findings
  readonly maxDepth: number
}

const readRow = (reading: Reading, row: unknown, at: FieldPath, depth: number): WrittenRow | undefined => {
  const { document, findings, maxDepth } = reading
  const refuse = (key: FieldPath, problem: string): undefined =>
    findings.fault(document.errorAt([...at, ...key], problem))
  if (!isMap(row)) return refuse([], 'A row must be a map with a "name", such as "- name: tool-bash".')

  /** A key with nothing after it counts as absent. */
  const field = <A>(key: string, is: (value: unknown) => value is A, expected: string): A | undefined => {
    const value = row[key]
    if (Predicate.isNullable(value)) return undefined
    return is(value) ? value : refuse([key], `Expected ${expected}.`)
  }
  const ignore = (key: string, why: string): void =>
    void findings.warnings.push(document.errorAt([...at, key], why).message)

  const faultsBefore = findings.problems.length
  // An unknown key is an error, not a warning: if a typo such as "disable: true" were ignored, the row would run.
  for (const key of Object.keys(row).filter((each) => !rowKeys.includes(each))) {
    refuse([key], `A row has no such key.${didYouMean(key, rowKeys) || ' A plugin\'s own settings go under "config".'}`)
  }
  const id = field("id", Predicate.or(isName, Predicate.isNumber), "a name")?.toString()
  const name = field("name", isName, "a built-in plugin, a package or the path of a module")
  const group = field("group", Predicate.isBoolean, "true or false") ?? name === groupName
  const disabled = field(
    "disabled",
    (value) => typeof value === "boolean" || value instanceof JsExpression,
    "true, false or a !!js expression"
  )
  const isolate = field("isolate", isIsolation, "a map from service names to true or a label")
  const inject = field("inject", (value) => isNames(value) || isMap(value), "a list of service names") ?? []

  if (!Predicate.isNullable(row["intercept"])) ignore("intercept", "Not used: services take no config from a row.")
  if (isMap(inject) && Object.values(inject).some(isMap)) ignore("inject", "Only the names are used.")
  if (findings.problems.length > faultsBefore) return undefined

  if (name === undefined && !group && !(id !== undefined && disabled === true)) {
    const hint = disabled instanceof JsExpression ? ' Only "disabled: true" can do without it.' : ""
    return refuse([], `This row has no "name".${hint}`)
  }
  if (name !== undefined && group !== (name === groupName)) {
    return refuse(["group"], `A group is named "${groupName}", and no other row is. Change "name" or "group".`)
  }
  if (group && depth >= maxDepth) return refuse([], `Groups nest more than ${maxDepth} deep (limits.groupDepth).`)
  return {
    document,
    at,
    id,
    name: group ? groupName : name,
    disabled: disabled ?? false,
    isolate: isolate ?? {},
    inject: isNames(inject) ? inject : Object.keys(inject),
    config: group ? undefined : row["config"],
    children: group ? readList(reading, row["config"], [...at, "config"], depth + 1) : undefined
  }
}

const readList = (reading: Reading, list: unknown, at: FieldPath, depth: number): Array<WrittenRow> => {
  const { document, findings } = reading
  if (Predicate.isNullable(list)) return []
  if (!Array.isArray(list)) {
    findings.fault(document.errorAt(at, 'Expected a list of rows, each starting with "- ".'))
    return []
  }
  const rows = list.flatMap((row, index) => readRow(reading, row, [...at, index], depth) ?? [])
  const byId = new Map<string, WrittenRow>()
  for (const row of rows) {
    if (row.id === undefined) continue
    const first = byId.get(row.id)
    if (first === undefined) byId.set(row.id, row)
    else {
      const problem = `The row on line ${document.lineOf(first.at)} already has the id "${row.id}".`
      findings.fault(document.errorAt([...row.at, "id"], problem))
    }
  }
  return rows
}

/** The sound rows of the list at `at`. The others go to `findings`. */
export const readRows = (
  document: YamlDocument,
  at: FieldPath,
  maxDepth: number,
  findings: Findings
): Array<WrittenRow> => {
  const list = at.reduce((value, key) => (Predicate.hasProperty(value, key) ? value[key] : undefined), document.value)
  return readList({ document, findings, maxDepth }, list, at, 0)
}

const everyRow = (rows: ReadonlyArray<WrittenRow>): Array<WrittenRow> =>
  rows.flatMap((row) => [row, ...everyRow(row.children ?? [])])

/** A row takes the place of the inherited one with its id, even inside a group. The others come after. */
export const overlay = (
  inherited: ReadonlyArray<WrittenRow>,
  own: ReadonlyArray<WrittenRow>,
  findings: Findings
): Array<WrittenRow> => {
  const all = everyRow(inherited)
  const replacements = new Map<WrittenRow, WrittenRow>()
  const added: Array<WrittenRow> = []
  for (const row of own) {
    const refuse = (problem: string): undefined => findings.fault(row.document.errorAt([...row.at, "id"], problem))
    const sameId = ({ id }: WrittenRow): boolean => id !== undefined && id === row.id
    const [target, rival] = (inherited.some(sameId) ? inherited : all).filter(sameId)
    if (rival) refuse(`Several inherited groups have a row "${row.id}". Replace the group that you mean.`)
    else if (target) replacements.set(target, { ...row, name: row.name ?? target.name })
    else if (row.name !== undefined) added.push(row)
    else {
      const ids = all.flatMap(({ id }) => id ?? [])
      refuse(`This row has no "name", and no inherited row has its id.${didYouMean(row.id ?? "", ids)}`)
    }
  }
  for (const [target, row] of replacements) {
    if (!everyRow(target.children ?? []).some((inner) => replacements.has(inner))) continue
    const problem = "This replaces a whole group, and another row replaces a row inside it. Move that row in here."
    findings.fault(row.document.errorAt([...row.at, "id"], problem))
  }
  const replace = (rows: ReadonlyArray<WrittenRow>): Array<WrittenRow> =>
    rows.map((row) => replacements.get(row) ?? { ...row, children: row.children && replace(row.children) })
  return [...replace(inherited), ...added]
}

/** The rows as data for a file, with each `!!js` as it was written. */
export const asWritten = (rows: ReadonlyArray<WrittenRow>): Array<Record<string, unknown>> =>
  rows.map(({ id, name, disabled, isolate, inject, config, children }) => ({
    id,
    name,
    ...(children && { group: true }),
    ...(disabled !== false && { disabled }),
    ...(Object.keys(isolate).length > 0 && { isolate }),
    ...(inject.length > 0 && { inject }),
    config: children ? asWritten(children) : config
  }))
