import * as Schema from "effect/Schema"
import type { FormEvent, ReactNode } from "react"
import type { ViewState } from "../../../layers/shared/view/state.js"
import { useServer } from "../state/connection.js"
import type { KeptSlot } from "../state/Kept.js"
import { useAction } from "../state/requests.js"
import { useKept } from "../state/useKept.js"
import { Trouble } from "../ui/parts.js"

/** Only what the person has touched, so that the rest follows the server and is not sent back to it. */
const SettingChanges = Schema.partial(
  Schema.Struct({ title: Schema.String, model: Schema.String, permission: Schema.String })
)

const changesOf = (sessionId: string): KeptSlot<typeof SettingChanges.Type> => ({
  key: `settings:${sessionId}`,
  schema: SettingChanges,
  empty: {}
})

export const SessionSettings = ({
  state,
  close
}: {
  readonly state: ViewState
  readonly close: () => void
}): ReactNode => {
  const { host, connection } = useServer()
  const { id } = state.header
  const [changes, change] = useKept(changesOf(id))
  const { title = state.title ?? "", model = state.model ?? "", permission = state.permissions.preset } = changes
  const { run, busy, problem } = useAction()
  const done = (): void => {
    connection.kept.clear(changesOf(id))
    close()
  }
  const save = (event: FormEvent): void => {
    event.preventDefault()
    const payload = { title: changes.title?.trim(), model: changes.model?.trim(), permission: changes.permission }
    run((api) => api.sessions.configure({ path: { id }, payload }), done)
  }
  return (
    <form
      className="settings"
      aria-label="Session settings"
      onSubmit={save}
      onKeyDown={({ key }) => key === "Escape" && close()}
    >
      <div className="fields">
        <label>
          Title
          <input
            autoFocus
            required={changes.title !== undefined}
            pattern=".*\S.*"
            maxLength={200}
            value={title}
            onChange={({ target }) => change({ title: target.value })}
          />
        </label>
        <label>
          Model
          <input
            required={changes.model !== undefined}
            placeholder="provider/name"
            spellCheck={false}
            value={model}
            onChange={({ target }) => change({ model: target.value })}
          />
        </label>
        <label>
          Permissions
          <select value={permission} onChange={({ target }) => change({ permission: target.value })}>
            {[...new Set([...Object.keys(host.permissionPresets), permission])].map((name) => (
              <option key={name} disabled={!Object.hasOwn(host.permissionPresets, name)}>
                {name}
              </option>
            ))}
          </select>
        </label>
      </div>
      <div className="row">
        <button className="primary" disabled={busy}>
          Save
        </button>
        <button type="button" onClick={done}>
          Cancel
        </button>
      </div>
      <Trouble problem={problem} />
    </form>
  )
}
