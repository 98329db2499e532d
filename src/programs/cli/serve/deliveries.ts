import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import type * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { oneLine } from "../../../layers/shared/text/clip.js"
import * as SqlInbox from "../../../layers/webhooks/inbox/SqlInbox.js"
import * as SqliteInbox from "../../../layers/webhooks/inbox/SqliteInbox.js"
import type { DeliveryQuery, DeliveryRecord, RunRecord } from "../../../services/WebhookDelivery.js"
import { WebhookInbox, type WebhookInboxService } from "../../../services/WebhookInbox.js"
import type { DeliveryHistory } from "../../../services/Webhooks.js"
import { type DatabaseFlags, databaseUrl } from "../database.js"
import type { HostFlags } from "../flags.js"
import { printAside, printJson, printLine, printTable } from "../output.js"
import type { CliHandler } from "../parsing/command.js"
import { loadSetup } from "../setup.js"

type DeliveriesInput<More> = Partial<HostFlags> & DatabaseFlags & { readonly json: boolean } & Readonly<More>

export const onPostgres = (url: Redacted.Redacted): Effect.Effect<WebhookInboxService, unknown, Scope.Scope> =>
  Effect.promise(() => import("../../../layers/cluster/postgres.js")).pipe(
    Effect.flatMap(({ connect }) => Effect.provideServiceEffect(SqlInbox.make, SqlClient, connect(url)))
  )

export const withHistory = (
  input: Partial<HostFlags> & DatabaseFlags,
  use: (history: DeliveryHistory) => Effect.Effect<void, unknown>
): Effect.Effect<void, unknown, Scope.Scope> =>
  Effect.flatMap(loadSetup(input), ({ home }) => {
    const url = databaseUrl(input)
    if (url !== undefined) return Effect.flatMap(onPostgres(url), use)
    return Effect.provide(Effect.flatMap(WebhookInbox, use), SqliteInbox.layerVisitor(SqliteInbox.fileIn(home)))
  })

const isoTime = ({ receivedAt }: DeliveryRecord): string => new Date(receivedAt).toISOString()

const toJson = (record: DeliveryRecord): object => ({ ...record, receivedAt: isoTime(record) })

const stateOf = ({ status, waiting, expired }: Pick<RunRecord, "status" | "waiting" | "expired">): string =>
  `${status}${waiting ? " (waits for a person)" : expired && status === "failed" ? " (expired)" : ""}`

const toRow = (record: DeliveryRecord): Array<string> => [
  record.id,
  isoTime(record).slice(0, 19).replace("T", " "),
  record.source,
  record.event,
  stateOf(record),
  record.reason === undefined ? record.sessions.join(" ") : oneLine(record.reason, 80)
]

export const list: CliHandler<DeliveriesInput<DeliveryQuery>> = (input) =>
  withHistory(input, (history) =>
    Effect.flatMap(history.list({ status: input.status, limit: input.limit }), (found) => {
      if (input.json) return printJson(found.map(toJson))
      if (found.length === 0) return printAside(`There are no ${input.status ? `${input.status} ` : ""}deliveries.`)
      return printTable(["ID", "RECEIVED (UTC)", "SOURCE", "EVENT", "STATUS", "SESSIONS OR REASON"], found.map(toRow))
    })
  )

const describe = (record: DeliveryRecord): string =>
  [
    `delivery  ${record.id}`,
    `status    ${stateOf(record)}${record.status === "ignored" ? `: ${record.reason}` : ""}`,
    `event     ${record.event}`,
    `source    ${record.source} (${record.kind})`,
    `received  ${isoTime(record)}${record.duplicates > 0 ? `, and ${record.duplicates} more since` : ""}`,
    ...record.runs.flatMap(({ rule, status, session, retries, reason, waiting, expired, thread }) => [
      `\nrule ${rule}: ${status === "ignored" ? "no match" : stateOf({ status, waiting, expired })}`,
      ...(thread === undefined ? [] : [`  thread   ${thread}`]),
      ...(session === undefined ? [] : [`  session  ${session}`]),
      ...(waiting ?? []).map(({ id }) => `  request  ${id}`),
      ...(retries === 0 ? [] : [`  retries  ${retries}`]),
      ...(reason === undefined ? [] : [`  reason   ${reason}`])
    ])
  ].join("\n")

export const show: CliHandler<DeliveriesInput<{ id: string }>> = (input) =>
  withHistory(input, (history) =>
    Effect.flatMap(history.get(input.id), (found) =>
      input.json ? printJson(toJson(found)) : printLine(describe(found))
    )
  )

export const retry: CliHandler<DeliveriesInput<{ id: string }>> = (input) =>
  withHistory(input, (history) =>
    Effect.flatMap(history.retry(input.id), (record) =>
      input.json ? printJson(toJson(record)) : printAside(`Queued ${record.id} again, for "bridle serve" to run.`)
    )
  )
