import { type ReactNode, useState } from "react"
import type { Firing, ScheduleStatus } from "../../../services/Schedules.js"
import { useAction, useResource } from "../state/requests.js"
import { Trouble } from "../ui/parts.js"

interface ScheduleCardsProps {
  readonly fired: () => void
}

const ScheduleCard = ({ schedule, fired }: ScheduleCardsProps & { readonly schedule: ScheduleStatus }): ReactNode => {
  const { id, cron, timezone, next } = schedule
  const { run, busy, problem } = useAction()
  const [firing, setFiring] = useState<Firing>()
  const fire = (): void =>
    run(
      (api) => api.schedules.run({ path: { key: id } }),
      (result) => (setFiring(result), fired())
    )
  return (
    <section className="card" aria-label={`Schedule ${id}`}>
      <header>
        <h2>{id}</h2>
        <span className="spacer" />
        <button disabled={busy} onClick={fire}>
          Run now
        </button>
      </header>
      <p className="facts">
        <code>{cron}</code>
        <span>{timezone}</span>
        {next[0] !== undefined && (
          <span>Next: {new Date(next[0]).toLocaleString(undefined, { timeZone: timezone })}</span>
        )}
      </p>
      {firing?.outcome === "skipped" && <p className="muted">Skipped, since its last firing had not finished.</p>}
      <Trouble problem={problem} />
    </section>
  )
}

export const ScheduleCards = ({ fired }: ScheduleCardsProps): ReactNode =>
  useResource((api) => api.schedules.list(), { everyMs: 10_000 }).value?.map((schedule) => (
    <ScheduleCard key={schedule.id} schedule={schedule} fired={fired} />
  ))
