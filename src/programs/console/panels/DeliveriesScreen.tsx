import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { ReactNode } from "react"
import { type DeliveryRecord, DeliveryStatus, type RunRecord } from "../../../services/WebhookDelivery.js"
import { count } from "../../cli/render/describe.js"
import { restoreFocus, sessionLink } from "../state/browser.js"
import type { Problem, ApiCall } from "../state/connection.js"
import type { KeptSlot } from "../state/Kept.js"
import { useAction, useResource } from "../state/requests.js"
import { useKept } from "../state/useKept.js"
import { Ago, Badge, Empty, Fold, Page, type Tone, Trouble } from "../ui/parts.js"
import { Json } from "../ui/text.js"
import { ScheduleCards } from "./ScheduleCards.js"

const tones: Readonly<Record<DeliveryStatus, Tone>> = {
  queued: "warn",
  running: "busy",
  completed: "good",
  failed: "bad",
  ignored: "plain"
}

const deliveryStateOf = ({
  status,
  waiting,
  expired,
  nextTryAt
}: DeliveryRecord | RunRecord): readonly [Tone, string] => {
  if (status === "running" && waiting?.length) return ["warn", "waiting for a person"]
  if (status === "queued" && nextTryAt !== undefined) return ["warn", "waiting for its next try"]
  return status === "failed" && expired ? ["warn", "expired"] : [tones[status], status]
}

const isRetried = ({ status, nextTryAt }: RunRecord): boolean => status === "failed" || nextTryAt !== undefined

const startsOver =
  "Its session was deleted, so a retry starts from the beginning, and may repeat what was already done. Retry?"

const retry =
  ({ id, runs }: DeliveryRecord): ApiCall<unknown> =>
  (api) =>
    Effect.gen(function* () {
      const isDeleted = (session: string): Effect.Effect<boolean, Problem> =>
        Effect.catchTag(Effect.as(api.sessions.get({ path: { id: session } }), false), "NotFound", () =>
          Effect.succeed(true)
        )
      const sessions = runs.filter(isRetried).flatMap(({ session }) => session ?? [])
      if ((yield* Effect.exists(sessions, isDeleted)) && !confirm(startsOver)) return
      yield* api.deliveries.retry({ path: { key: id } })
    })

const Payload = ({ id }: { readonly id: string }): ReactNode => {
  const { value, problem } = useResource((api) => api.deliveries.get({ path: { key: id } }))
  return value ? <Json value={value.payload} /> : <Trouble problem={problem} />
}

const DeliveryCard = ({
  delivery,
  changed
}: {
  readonly delivery: DeliveryRecord
  readonly changed: () => void
}): ReactNode => {
  const { id, event, status, source, receivedAt, duplicates, reason, runs, repository, title, nextTryAt } = delivery
  const [tone, word] = deliveryStateOf(delivery)
  const { run, busy, problem } = useAction()
  return (
    <section className="card" aria-label={`Delivery ${id}`}>
      <header>
        <h2>{title ?? (event || "An event")}</h2>
        <Badge tone={tone}>{word}</Badge>
        <span className="spacer" />
        {delivery.waiting && <a href="#/inbox">Answer in the inbox</a>}
        {runs.some(isRetried) && (
          <button disabled={busy} onClick={() => run(retry(delivery), () => (changed(), restoreFocus()))}>
            {nextTryAt === undefined ? "Retry" : "Retry now"}
          </button>
        )}
      </header>
      <p className="facts">
        {repository && <span>{repository}</span>}
        {title && <span>{event}</span>}
        <span>{source}</span>
        <span>
          <Ago time={receivedAt} />
        </span>
        {duplicates > 0 && <span>{count(duplicates, "duplicate")}</span>}
        <span>{id}</span>
      </p>
      {runs
        .filter((each) => each.status !== "ignored")
        .map((each) => (
          <p key={each.rule} className="row">
            <span>
              Rule <code>{each.rule}</code>
              {runs.length > 1 && `: ${deliveryStateOf(each)[1]}`}
            </span>
            {each.session && <a href={sessionLink(each.session)}>Open session</a>}
          </p>
        ))}
      {nextTryAt !== undefined && <p>Next try at {new Date(nextTryAt).toLocaleString()}.</p>}
      {reason && <p className={status === "failed" ? "callout bad" : "muted"}>{reason}</p>}
      <Trouble problem={runs.some(isRetried) ? problem : undefined} />
      <Fold className="aside" summary="Payload">
        <Payload id={id} />
      </Fold>
    </section>
  )
}

/** `offsets` are where each page that was turned to starts. */
const Place = Schema.Struct({ status: Schema.optional(DeliveryStatus), offsets: Schema.Array(Schema.Number) })
const place: KeptSlot<typeof Place.Type> = { key: "deliveries", schema: Place, empty: { offsets: [] } }

export const DeliveriesScreen = (): ReactNode => {
  const [{ status, offsets }, change] = useKept(place)
  const offset = offsets.at(-1)
  const { value, problem, reload } = useResource((api) => api.deliveries.list({ urlParams: { status, offset } }), {
    revision: `${status} ${offset}`,
    everyMs: 2_000
  })
  const next = value?.nextOffset
  const filter = (
    <select
      aria-label="Status"
      value={status ?? ""}
      onChange={({ target }) =>
        change({ status: DeliveryStatus.literals.find((known) => known === target.value), offsets: [] })
      }
    >
      <option value="">All statuses</option>
      {DeliveryStatus.literals.map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  )
  return (
    <Page title="Deliveries" tools={filter}>
      <Trouble problem={problem} />
      <ScheduleCards fired={reload} />
      {value?.deliveries.length === 0 && (
        <Empty icon="bolt" title={status ? `No delivery is ${status}` : "No webhook has arrived"}>
          {status ? (
            "Choose another status to see the rest."
          ) : (
            <>
              Add a source and a rule under <code>webhooks</code> in the profile, then point the sender at the URL that{" "}
              <code>bridle serve</code> prints.
            </>
          )}
        </Empty>
      )}
      {value?.deliveries.map((delivery) => (
        <DeliveryCard key={delivery.id} delivery={delivery} changed={reload} />
      ))}
      <div className="row">
        {offset !== undefined && <button onClick={() => change({ offsets: offsets.slice(0, -1) })}>Newer</button>}
        {next !== undefined && next !== offset && (
          <button onClick={() => change({ offsets: [...offsets, next] })}>Older</button>
        )}
      </div>
    </Page>
  )
}
