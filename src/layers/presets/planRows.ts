import * as path from "node:path"
import * as Effect from "effect/Effect"
import { ConfigError } from "../../services/ConfigError.js"
import type { Row } from "../../services/Presets.js"
import { type FieldPath, JsExpression } from "../shared/config/yamlFile.js"
import { dshPrefix } from "./dshNames.js"
import { interpret } from "./expression.js"
import type { Findings } from "./Findings.js"
import { findSource, type Lookup, type PluginSource } from "./pluginSource.js"
import { isMap, type WrittenRow } from "./writtenRows.js"

/** An enabled row whose plugin has been found but not loaded. */
export interface PlannedRow extends Omit<Row, "plugin" | "mustIsolate"> {
  readonly source: PluginSource
  /** Texts in its config that came from the environment, each with what messages should show instead. */
  readonly secrets: ReadonlyMap<string, string>
}

export interface Plan {
  readonly rows: ReadonlyArray<PlannedRow>
  /** The names of rows for dsh built-ins that Bridle lacks, and of those for plumbing that it does not need. */
  readonly lacking: ReadonlyArray<string>
  readonly plumbing: ReadonlyArray<string>
}

const directoryOf = (row: WrittenRow): string => path.dirname(path.resolve(row.document.file))

/** A value with each `!!js` in it interpreted. A key whose expression gives `undefined` is left out. */
const fill = (
  row: WrittenRow,
  value: unknown,
  at: FieldPath,
  secrets: Map<string, string>
): Effect.Effect<unknown, ConfigError> =>
  Effect.gen(function* () {
    if (Array.isArray(value)) return yield* Effect.forEach(value, (item, n) => fill(row, item, [...at, n], secrets))
    if (isMap(value)) {
      const entries = yield* Effect.forEach(Object.entries(value), ([key, item]) =>
        Effect.map(fill(row, item, [...at, key], secrets), (filled) => [key, filled] as const)
      )
      return Object.fromEntries(entries.filter(([, filled]) => filled !== undefined))
    }
    if (!(value instanceof JsExpression)) return value
    const read: Array<string> = []
    const variable = (name: string): string | undefined => {
      const text = Object.hasOwn(process.env, name) ? process.env[name] : undefined
      if (text) read.push(text)
      return text
    }
    const result = yield* Effect.mapError(
      interpret(value.source, { directory: directoryOf(row), variable }),
      (problem) => row.document.errorAt([...row.at, ...at], problem)
    )
    if (read.length > 0 && typeof result === "string" && result !== "") {
      for (const text of [result, ...read]) secrets.set(text, `<${value.source}>`)
    }
    return result
  })

type Enclosing = Pick<Row, "realms" | "inject">

/** The row's own names come first, since the mount takes the first that matches a service. */
const within = (outer: Enclosing, row: WrittenRow): Enclosing => {
  const own = Object.entries(row.isolate).map(([service, label]) => [
    service,
    label === true ? `row ${row.document.file} ${row.at.join(".")}` : `label ${label}`
  ])
  const inherited = Object.entries(outer.realms).filter(([service]) => !Object.hasOwn(row.isolate, service))
  return { realms: Object.fromEntries([...own, ...inherited]), inject: [...outer.inject, ...row.inject] }
}

/** Flattens groups, interprets `!!js` and finds each plugin. It runs no code. A row at fault goes to `findings`. */
export const planRows = (written: ReadonlyArray<WrittenRow>, lookup: Lookup, findings: Findings): Effect.Effect<Plan> =>
  Effect.suspend(() => {
    const plan = { rows: new Array<PlannedRow>(), lacking: new Array<string>(), plumbing: new Array<string>() }

    const visitAll = (rows: ReadonlyArray<WrittenRow>, outer: Enclosing): Effect.Effect<void> =>
      Effect.forEach(rows, (row) => findings.attempt(visit(row, within(outer, row))), { discard: true })

    const visit = Effect.fnUntraced(function* (row: WrittenRow, enclosing: Enclosing) {
      const { id, name, document } = row
      if (name === undefined)
        return yield* document.errorAt(
          row.at,
          'This row has no "name". Only a preset that "extends" another can name a row by its id.'
        )
      if (yield* fill(row, row.disabled, ["disabled"], new Map())) return
      if (row.children) return yield* visitAll(row.children, enclosing)

      const directory = directoryOf(row)
      const place = { file: document.file, line: document.lineOf(row.at) }
      const shortName = name.replace(dshPrefix, "")
      const title = id === undefined || id === shortName ? shortName : `${id} (${shortName})`
      const source = yield* Effect.mapError(
        findSource({ name, config: row.config, directory }, lookup),
        ({ message }) => new ConfigError({ ...place, line: document.lineOf([...row.at, "name"]), problem: message })
      )
      if (typeof source === "string") return void plan[source].push(title)
      const secrets = new Map<string, string>()
      const config = yield* fill(row, row.config, ["config"], secrets)
      plan.rows.push({
        ...enclosing,
        label: `${place.file}:${place.line}: ${title}`,
        config,
        directory,
        source,
        secrets
      })
    })

    return Effect.as(visitAll(written, { realms: {}, inject: [] }), plan)
  })

/** What the person should hear about the rows that were passed over, a line for each kind. */
export const describeOmissions = (owner: string, { lacking, plumbing }: Plan): Array<string> => [
  ...(lacking.length > 0 ? [`${owner}: left out, since Bridle lacks these dsh plugins: ${lacking.join(", ")}.`] : []),
  ...(plumbing.length > 0
    ? [`${owner}: not used, since Bridle's tools get this from the host, in its sandbox: ${plumbing.join(", ")}.`]
    : [])
]
