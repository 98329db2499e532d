import * as Schema from "effect/Schema"
import { type ReactNode, useState } from "react"
import { StateFilter } from "../server/api/schemas.js"
import { useServer } from "./state/connection.js"
import type { KeptSlot } from "./state/Kept.js"
import { useKept } from "./state/useKept.js"
import { Icon } from "./ui/Icon.js"

const Filters = Schema.partial(
  Schema.Struct({ q: Schema.String, workspace: Schema.String, origin: Schema.String, state: StateFilter })
)
export type Filters = typeof Filters.Type

export const filters: KeptSlot<Filters> = { key: "sessions", schema: Filters, empty: {} }

interface FilterSelectProps {
  readonly name: string
  readonly value: string | undefined
  readonly options: ReadonlyArray<string>
  readonly choose: (value: string | undefined) => void
}

const FilterSelect = ({ name, value, options, choose }: FilterSelectProps): ReactNode => (
  <select
    aria-label={`Filter by ${name}`}
    value={value ?? ""}
    onChange={({ target }) => choose(target.value || undefined)}
  >
    <option value="">Any {name}</option>
    {[...new Set([...options, ...(value ? [value] : [])])].map((option) => (
      <option key={option}>{option}</option>
    ))}
  </select>
)

/** `workspaces` and `origins` are those of the sessions in the list, which may not be this server's own. */
export const SessionFilters = ({
  workspaces,
  origins
}: Readonly<Record<"workspaces" | "origins", ReadonlyArray<string>>>): ReactNode => {
  const { host } = useServer()
  const [{ q = "", workspace, origin, state }, change] = useKept(filters)
  const chosen = [workspace, origin, state].filter((each) => each !== undefined).length
  const [open, setOpen] = useState(chosen > 0)
  return (
    <div className="filters" role="search">
      <div className="row">
        <input
          type="search"
          aria-label="Search sessions"
          placeholder="Search sessions"
          maxLength={1_000}
          value={q}
          onChange={({ target }) => change({ q: target.value || undefined })}
        />
        <button
          className="quiet"
          aria-label="Filters"
          title="Filters"
          aria-expanded={open}
          onClick={() => setOpen(!open)}
        >
          <Icon name="filter" /> {chosen > 0 && chosen}
        </button>
      </div>
      {open && (
        <>
          <FilterSelect
            name="workspace"
            value={workspace}
            options={[...host.workspaces, ...workspaces]}
            choose={(value) => change({ workspace: value })}
          />
          <FilterSelect
            name="origin"
            value={origin}
            options={["person", "webhook", "subagent", ...origins]}
            choose={(value) => change({ origin: value })}
          />
          <FilterSelect
            name="state"
            value={state}
            options={StateFilter.literals}
            choose={(value) => change({ state: StateFilter.literals.find((known) => known === value) })}
          />
        </>
      )}
    </div>
  )
}
