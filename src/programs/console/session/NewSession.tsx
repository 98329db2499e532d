import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { ReactNode } from "react"
import type { SessionInfo } from "../../../services/SessionOperations.js"
import { type ApiCall, useServer } from "../state/connection.js"
import type { KeptSlot } from "../state/Kept.js"
import { useKept } from "../state/useKept.js"
import { Page } from "../ui/parts.js"
import { Composer } from "./Composer.js"
import { PresetPicker } from "./PresetPicker.js"

const Choices = Schema.partial(
  Schema.Struct({ workspace: Schema.String, permission: Schema.String, preset: Schema.String })
)
const choices: KeptSlot<typeof Choices.Type> = { key: "choices", schema: Choices, empty: {} }

/** A choice that the server no longer offers stays in the list, and is refused. It never turns into another. */
const withChosen = (offered: ReadonlyArray<string>, chosen: string | undefined): Array<string> => [
  ...new Set([...offered, ...(chosen ? [chosen] : [])])
]

/** No session exists until a message is sent. */
export const NewSession = (): ReactNode => {
  const { host, connection } = useServer()
  const [{ workspace = host.workspaces[0], permission = "", preset }, choose] = useKept(choices)
  const create: ApiCall<SessionInfo> = (api) =>
    Effect.tap(api.sessions.create({ payload: { workspace, preset, permission: permission || undefined } }), () =>
      connection.kept.clear(choices)
    )

  return (
    <>
      <Page title="New session">
        {host.model === undefined && (
          <p className="callout warn">
            This server has no default model. Start it with <code>--model PROVIDER/NAME</code>, or pick a preset that
            names one.
          </p>
        )}
        <div className="fields">
          <label>
            Workspace
            <select value={workspace} onChange={(event) => choose({ workspace: event.target.value })}>
              {withChosen(host.workspaces, workspace).map((folder) => (
                <option key={folder}>{folder}</option>
              ))}
            </select>
          </label>
          <label>
            Permissions
            <select value={permission} onChange={(event) => choose({ permission: event.target.value })}>
              <option value="">The server’s default</option>
              {withChosen(Object.keys(host.permissionPresets), permission).map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </label>
        </div>
        <PresetPicker chosen={preset ?? host.preset} choose={(chosen) => choose({ preset: chosen })} />
      </Page>
      <footer className="column dock">
        <Composer
          to={create}
          commands={{
            key: `${workspace} ${preset}`,
            request: (api) => api.sessions.previewCommands({ payload: { workspace, preset } })
          }}
        />
      </footer>
    </>
  )
}
