// The choices that an editor offers beside its prompt box.
import type * as Acp from "@agentclientprotocol/sdk"
import type { SessionHandle } from "../../services/Session.js"
import type { SettingsService } from "../../services/Settings.js"

export interface SessionOptionLists {
  readonly configOptions: Array<Acp.SessionConfigOption>
  /** The permissions again, for an editor that knows no config options. */
  readonly modes: Acp.SessionModeState
}

export const optionsOf = (
  { model = "", permissions }: SessionHandle,
  { permissionPresets }: SettingsService,
  models: ReadonlyArray<string>
): SessionOptionLists => {
  const { preset, sandbox, approval } = permissions
  const presets = { ...permissionPresets, [preset]: permissionPresets[preset] ?? { sandbox, approval } }
  const availableModes = Object.entries(presets).map(([id, each]) => ({
    id,
    name: id,
    description: each.description ?? `Sandbox ${each.sandbox}, approval ${each.approval}.`
  }))
  return {
    modes: { currentModeId: preset, availableModes },
    configOptions: [
      {
        id: "permission",
        name: "Permission",
        category: "mode",
        type: "select",
        currentValue: preset,
        options: availableModes.map(({ id, ...rest }) => ({ value: id, ...rest }))
      },
      {
        id: "model",
        name: "Model",
        category: "model",
        type: "select",
        currentValue: model,
        options: [...new Set([...models, model])].map((value) => ({ value, name: value }))
      }
    ]
  }
}
