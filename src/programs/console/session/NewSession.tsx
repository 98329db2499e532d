import * as Effect from "effect/Effect"
import { type ReactNode, useState } from "react"
import type { SessionInfo } from "../../../services/SessionOperations.js"
import { type Request, useServer } from "../state/connection.js"
import { Page } from "../ui/parts.js"
import { Composer } from "./Composer.js"
import { openWithDraft } from "./drafts.js"
import { PresetPicker } from "./PresetPicker.js"

/** No session exists until a preset is picked or a message is sent. */
export const NewSession = (): ReactNode => {
  const { host } = useServer()
  const [workspace, setWorkspace] = useState(host.workspaces[0])
  const [permission, setPermission] = useState("")
  const create =
    (preset?: string): Request<SessionInfo> =>
    (api) =>
      api.sessions.create({ payload: { workspace, preset, permission: permission || undefined } })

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
            <select value={workspace} onChange={(event) => setWorkspace(event.target.value)}>
              {host.workspaces.map((folder) => (
                <option key={folder}>{folder}</option>
              ))}
            </select>
          </label>
          <label>
            Permissions
            <select value={permission} onChange={(event) => setPermission(event.target.value)}>
              <option value="">The server’s default</option>
              {Object.keys(host.permissionPresets).map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </label>
        </div>
        <PresetPicker
          chosen={host.preset}
          choose={(preset) => (api) =>
            Effect.map(create(preset)(api), ({ header }) => openWithDraft(header.id, "keep"))
          }
        />
      </Page>
      <footer className="column dock">
        <Composer to={create()} />
      </footer>
    </>
  )
}
