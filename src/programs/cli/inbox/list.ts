import * as Effect from "effect/Effect"
import { ConfigError } from "../../../services/ConfigError.js"
import { Sessions } from "../../../services/Sessions.js"
import type { StoreError } from "../../../services/SessionStore.js"
import { noExpiry, type Waiting } from "../../../services/Waiting.js"
import * as Host from "../../host/Host.js"
import { type DatabaseFlags, databaseLayer, databaseUrl } from "../database.js"
import type { HostFlags } from "../flags.js"
import { storageLayer } from "../hostLayer.js"
import { printAside, printJson, printLine, printTable } from "../output.js"
import type { CliHandler } from "../parsing/command.js"
import { loadSetup } from "../setup.js"
import { describeInFull, kindOf, summaryOf } from "./describe.js"

type InboxInput = HostFlags & DatabaseFlags & { readonly json: boolean }

const stored = <A, E>(input: InboxInput, read: Effect.Effect<A, E, Sessions>): Effect.Effect<A, unknown> =>
  Effect.flatMap(loadSetup(input), (setup) => {
    const url = databaseUrl(input)
    return Effect.provide(
      read,
      url ? Host.layer({ home: setup.home, overrides: databaseLayer(url) }) : storageLayer(setup)
    )
  })

/** The open request whose id is, or starts with, `id`. */
export const findRequest = (
  id: string,
  hint: string = 'See "bridle inbox list".'
): Effect.Effect<Waiting, ConfigError | StoreError, Sessions> =>
  Effect.flatMap(Sessions.waiting(), (all) => {
    const [found, other] = all.filter((waiting) => id !== "" && waiting.id.startsWith(id))
    if (found !== undefined && other === undefined) return Effect.succeed(found)
    const problem = found
      ? `Several requests start with "${id}".`
      : `No request "${id}" is open. It may have been answered, or have expired.`
    return new ConfigError({ problem: `${problem} ${hint}` })
  })

const toJson = (waiting: Waiting): object => ({
  ...waiting,
  askedAt: new Date(waiting.askedAt).toISOString(),
  expiresAt: waiting.expiresAt < noExpiry ? new Date(waiting.expiresAt).toISOString() : undefined
})

const toRow = (waiting: Waiting): Array<string> => [
  waiting.id,
  new Date(waiting.askedAt).toISOString().slice(0, 19).replace("T", " "),
  waiting.sessionId,
  kindOf(waiting),
  summaryOf(waiting)
]

export const list: CliHandler<InboxInput> = (input) =>
  Effect.flatMap(stored(input, Sessions.waiting()), (all) => {
    if (input.json) return printJson(all.map(toJson))
    if (all.length === 0) return printAside("Nothing waits for an answer.")
    return printTable(["ID", "ASKED (UTC)", "SESSION", "KIND", "ABOUT"], all.map(toRow))
  })

export const show: CliHandler<InboxInput & { readonly id: string }> = (input) =>
  Effect.flatMap(stored(input, findRequest(input.id)), (waiting) =>
    input.json ? printJson(toJson(waiting)) : printLine(describeInFull(waiting))
  )
