import * as Effect from "effect/Effect"
import type { Escalation, SandboxMode } from "../../../services/Permissions.js"
import type { Confinement } from "../../../services/Shell.js"
import type { SessionRuntime } from "../SessionRuntime.js"
import { listInForce } from "../../shared/network/allowList.js"

/** The sandbox of one call: the session's as it is now, under `mode`, with whatever the call's escalation opens. */
export const confinementOf = (
  { handle, composition, host }: SessionRuntime,
  mode: SandboxMode,
  escalation: Escalation | undefined,
  caller?: string
): Effect.Effect<Confinement> =>
  Effect.map(handle.tempDir, (tempDir) => {
    const paths = composition.values("sandboxPaths").filter((each) => (each.caller ?? caller) === caller)
    const state = paths.flatMap((each) => (each.caller && each.state) || [])
    const { sandbox, network, git = "read", addDirs = [] } = handle.permissions
    const list = listInForce(handle.permissions)
    return {
      mode,
      tempDir,
      network: list === undefined ? network : "off",
      ...(list && { allowDomains: escalation?.host === undefined ? list : [...list, escalation.host] }),
      workspace: handle.workspace,
      readable: paths.flatMap(({ readable }) => readable ?? []),
      protect: [...host.settings.protect, ...paths.flatMap(({ protect }) => protect ?? [])],
      hide: paths.flatMap(({ hide }) => hide ?? []),
      ...(state.length > 0 && { state }),
      git: git === "ask" && escalation?.git === true ? "write" : git,
      addDirs: [...new Set([...addDirs, ...(escalation?.folder === undefined ? [] : [escalation.folder])])],
      owner: handle.header.owner,
      privateCaches: mode === "workspace-write" && network === "on",
      escalated: mode === "danger-full-access" && sandbox !== mode
    }
  })
