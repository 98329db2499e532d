import type { PermissionState } from "../../../services/Permissions.js"
import type { BuiltInEvent } from "../../../services/SessionEvent.js"

/** The permissions of a log that has no permission events. */
export const leastPermissions: PermissionState = {
  preset: "custom",
  sandbox: "read-only",
  approval: "ask",
  network: "off",
  rules: [],
  grants: []
}

export const foldPermissions = (state: PermissionState, event: BuiltInEvent): PermissionState => {
  switch (event.type) {
    case "permission/preset":
      return { ...state, preset: event.data.preset }
    case "sandbox/mode": {
      const { git: _git, addDirs: _addDirs, ...others } = state
      const { mode, git, addDirs } = event.data
      return { ...others, sandbox: mode, ...(git && { git }), ...(addDirs && { addDirs }) }
    }
    case "approval/policy":
      return { ...state, approval: event.data.policy }
    case "network/mode": {
      const { allowDomains: _allowDomains, ...others } = state
      const { mode, allowDomains, open } = event.data
      return { ...others, network: allowDomains && open ? "on" : mode, ...(allowDomains && { allowDomains }) }
    }
    case "permission/rules":
      return { ...state, rules: [...state.rules, event.data.rules] }
    case "permission/grant":
      return { ...state, grants: [...state.grants, ...event.data.rules] }
    default:
      return state
  }
}
