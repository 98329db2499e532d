import { GitMode, isWider, type PermissionChange, type PermissionState } from "../../../services/Permissions.js"
import type { SettingsService } from "../../../services/Settings.js"

export type Ceiling = Pick<PermissionState, "sandbox" | "approval" | "network" | "allowDomains" | "git">

const gitRank = (git: GitMode = "read"): number => GitMode.literals.indexOf(git)

/** The knobs after a change. A preset that does not exist changes none, and is refused when it is applied. */
export const knobsAfter = (
  { permissionPresets }: SettingsService,
  from: Ceiling,
  change: PermissionChange
): Ceiling => {
  const { permission = "" } = change
  const named = Object.hasOwn(permissionPresets, permission) ? permissionPresets[permission] : undefined
  return {
    sandbox: change.sandbox ?? named?.sandbox ?? from.sandbox,
    approval: change.approval ?? named?.approval ?? from.approval,
    network: change.network ?? from.network,
    allowDomains: change.allowDomains === "any" ? undefined : (change.allowDomains ?? from.allowDomains),
    git: change.git ?? from.git ?? "read"
  }
}

/** Each knob at the narrower of the two. `never` is narrower than `ask`, since it refuses whatever would ask. */
export const narrowest = (a: Ceiling, b: Ceiling): Ceiling => ({
  sandbox: isWider(a.sandbox, b.sandbox) ? b.sandbox : a.sandbox,
  approval: b.approval === "never" ? b.approval : a.approval,
  network: b.network === "off" ? b.network : a.network,
  allowDomains: b.allowDomains?.filter((host) => a.allowDomains?.includes(host) ?? true) ?? a.allowDomains,
  git: (gitRank(a.git) > gitRank(b.git) ? b.git : a.git) ?? "read"
})

const reachesMore = ({ allowDomains: hosts }: Ceiling, { allowDomains: limit }: Ceiling): boolean =>
  limit !== undefined && (hosts === undefined || hosts.some((host) => !limit.includes(host)))

export const exceeds = (knobs: Ceiling, ceiling: Ceiling): boolean =>
  isWider(knobs.sandbox, ceiling.sandbox) ||
  (knobs.approval === "ask" && ceiling.approval === "never") ||
  (knobs.network === "on" && ceiling.network === "off") ||
  reachesMore(knobs, ceiling) ||
  gitRank(knobs.git) > gitRank(ceiling.git)

/** Whether a change would allow anything that is not allowed now. */
export const widens = (settings: SettingsService, from: Ceiling, change: PermissionChange): boolean =>
  Boolean(change.addDirs?.length || change.rules?.allow?.length) || exceeds(knobsAfter(settings, from, change), from)
