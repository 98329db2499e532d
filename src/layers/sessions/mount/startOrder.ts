import * as Effect from "effect/Effect"
import { isSessionKey, serviceName } from "../../../services/Lifetime.js"
import type { Parts } from "../../../services/Plugin.js"
import type { Row } from "../../../services/Presets.js"
import { provisionFault } from "./guards.js"
import { namesService, type Provided, realmOf, visibleIn } from "./Realms.js"

export interface ConfiguredRow extends Row {
  readonly parts: Parts
}

/** A part that asked for a service which it had not declared, and which was not there yet. */
export interface TooEarly {
  /** The service's key. */
  readonly missing: string
  /** What to say if nothing ever provides it. */
  readonly problem: string
}

/** dsh's names for the services that `Registry` replaces. A row that injects one of them need not wait for it. */
const registryNames = ["tools", "systemPrompt", "commands", "Registry"]

export const configureRows = (
  rows: ReadonlyArray<Row>
): { rows: Array<ConfiguredRow>; problems: Array<string>; warnings: Array<string> } => {
  const result: ReturnType<typeof configureRows> = { rows: [], problems: [], warnings: [] }
  for (const row of rows) {
    const parts = row.plugin.configure(row.config)
    if (parts._tag === "Left") {
      result.problems.push(...parts.left.split("\n").map((fault) => `${row.label}: config: ${fault}`))
      continue
    }
    result.rows.push({ ...row, parts: parts.right })
    result.warnings.push(...parts.right.warnings.map((warning) => `${row.label}: ${warning}`))
  }
  return result
}

/** The names of the services that a row waits for and that are not among these keys. */
export const unmetNeeds = (row: Row, keys: ReadonlyArray<string>): Array<string> => [
  ...row.plugin.needs.filter(({ key }) => !keys.includes(key)).map(({ key }) => serviceName(key)),
  ...row.inject.filter((name) => !registryNames.includes(name) && !keys.some((key) => namesService(name, key)))
]

/**
 * Starts each row once what it needs is there, in list order where that leaves a choice. `start` gives the keys that
 * the row really provided. The result has a problem for every row that is left waiting.
 */
export const startInOrder = <E, R>(
  rows: ReadonlyArray<ConfiguredRow>,
  hostKeys: ReadonlyArray<string>,
  start: (row: ConfiguredRow) => Effect.Effect<ReadonlyArray<string> | TooEarly, E, R>
): Effect.Effect<{ readonly order: Array<ConfiguredRow>; readonly problems: Array<string> }, E, R> =>
  Effect.gen(function* () {
    const available: Array<Pick<Provided, "realm" | "key">> = []
    /** The services that standing parts have really provided. `available` also has those that are only declared. */
    const provided: typeof available = []
    const declared = (row: Row): Array<string> => row.plugin.provides.map(({ key }) => key)
    const waitingFor = (row: Row): Array<string> => {
      const fromOpener = row.plugin.needs
        .map(({ key }) => key)
        .filter((key) => isSessionKey(key) && !rows.some((other) => other !== row && declared(other).includes(key)))
      return unmetNeeds(row, [...hostKeys, ...fromOpener, ...visibleIn(row.realms, available).map(({ key }) => key)])
    }

    const early = new Map<Row, TooEarly>()
    const stillEarly = (row: Row): string | undefined => {
      const found = early.get(row)
      return provided.some(({ key, realm }) => key === found?.missing && realm === realmOf(row.realms, key))
        ? undefined
        : found?.problem
    }

    const waiting = new Set(rows)
    const order: Array<ConfiguredRow> = []
    for (;;) {
      const row = [...waiting].find((candidate) => waitingFor(candidate).length === 0 && !stillEarly(candidate))
      if (row === undefined) break
      const started = yield* start(row)
      if ("missing" in started) {
        early.set(row, started)
        // The missing service has been provided, so waiting would not help. The row may be using a Context of its own.
        if (!stillEarly(row)) return { order, problems: [started.problem] }
        continue
      }
      waiting.delete(row)
      order.push(row)
      const placed = (key: string): (typeof available)[number] => ({ realm: realmOf(row.realms, key), key })
      provided.push(...started.map(placed))
      available.push(...[...started, ...declared(row)].map(placed))
    }
    return {
      order,
      problems: [...waiting].map((row) => stillEarly(row) ?? `${row.label}: waiting for ${waitingFor(row).join(", ")}.`)
    }
  })

/** Every fault that shows in the rows' configs and declarations. No Layer is built. */
export const checkRows = (
  given: ReadonlyArray<Row>,
  hostKeys: ReadonlyArray<string>
): Effect.Effect<{ readonly problems: Array<string>; readonly warnings: Array<string> }> =>
  Effect.gen(function* () {
    const { rows, problems, warnings } = configureRows(given)
    const declared: Array<Provided> = []
    for (const row of rows) {
      for (const { key } of row.plugin.provides) {
        const fault = provisionFault(row, key, row.parts.session === undefined ? "standing" : undefined, declared)
        if (fault !== undefined) problems.push(fault)
        declared.push({ realm: realmOf(row.realms, key), key, service: undefined, by: row.label })
      }
    }
    const started = yield* startInOrder(rows, hostKeys, () => Effect.succeed([]))
    return { problems: [...problems, ...started.problems], warnings }
  })
