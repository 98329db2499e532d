import { type ReactNode, useState } from "react"
import { type DeliveryRecord, DeliveryStatus } from "../../../services/WebhookDelivery.js"
import { count } from "../../cli/render/describe.js"
import { sessionLink } from "../state/browser.js"
import { useAction, useResource } from "../state/requests.js"
import { Ago, Badge, Empty, Fold, Page, type Tone, Trouble } from "../ui/parts.js"
import { Json } from "../ui/text.js"

const tones: Readonly<Record<DeliveryStatus, Tone>> = {
  queued: "warn",
  running: "busy",
  completed: "good",
  failed: "bad",
  ignored: "plain"
}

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
  const { id, event, status, source, receivedAt, duplicates, reason, runs } = delivery
  const { run, busy, problem } = useAction()
  return (
    <section className="card" aria-label={`Delivery ${id}`}>
      <header>
        <h2>{event || "An event"}</h2>
        <Badge tone={tones[status]}>{status}</Badge>
        <span className="spacer" />
        {runs.some((each) => each.status === "failed") && (
          <button disabled={busy} onClick={() => run((api) => api.deliveries.retry({ path: { key: id } }), changed)}>
            Retry
          </button>
        )}
      </header>
      <p className="facts">
        <span>{source}</span>
        <span>
          <Ago time={receivedAt} />
        </span>
        {duplicates > 0 && <span>{count(duplicates, "duplicate")}</span>}
        <span>{id}</span>
      </p>
      {runs
        .filter((each) => each.status !== "ignored")
        .map(({ rule, session, status }) => (
          <p key={rule} className="row">
            <span>
              Rule <code>{rule}</code>
              {runs.length > 1 && `: ${status}`}
            </span>
            {session && <a href={sessionLink(session)}>Open session</a>}
          </p>
        ))}
      {reason && <p className={status === "failed" ? "callout bad" : "muted"}>{reason}</p>}
      <Trouble problem={problem} />
      <Fold className="aside" summary="Payload">
        <Payload id={id} />
      </Fold>
    </section>
  )
}

export const DeliveriesScreen = (): ReactNode => {
  const [status, setStatus] = useState<DeliveryStatus>()
  /** Where each page that was turned to starts. */
  const [offsets, setOffsets] = useState<ReadonlyArray<number>>([])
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
      onChange={({ target }) => {
        setStatus(DeliveryStatus.literals.find((known) => known === target.value))
        setOffsets([])
      }}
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
        {offset !== undefined && <button onClick={() => setOffsets(offsets.slice(0, -1))}>Newer</button>}
        {next !== undefined && next !== offset && <button onClick={() => setOffsets([...offsets, next])}>Older</button>}
      </div>
    </Page>
  )
}
