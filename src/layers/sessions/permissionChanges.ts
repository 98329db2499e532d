import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { describeParseError } from "../../services/decoding.js"
import {
  ApprovalPolicy,
  GitMode,
  InvalidPermission,
  isWider,
  NetworkMode,
  type PermissionChange,
  type PermissionState,
  type Rules,
  SandboxMode
} from "../../services/Permissions.js"
import type { CoreEventData } from "../../services/SessionEvent.js"
import type { SettingsService } from "../../services/Settings.js"
import { resolveLinks, statOf } from "../shared/files/realPath.js"
import { didYouMean } from "../shared/text/suggest.js"
import type { LiveLog } from "./log/LiveLog.js"
import type { SessionHost } from "./SessionRuntime.js"
import { AllowDomains, describeNetwork, tidyList } from "../shared/network/allowList.js"

export type Knobs = Pick<
  PermissionState,
  "preset" | "sandbox" | "approval" | "network" | "allowDomains" | "git" | "addDirs"
>

export const defaultKnobs: Knobs = {
  preset: "workspace-write",
  sandbox: "workspace-write",
  approval: "ask",
  network: "on"
}

const checkKnobs = Schema.validateEither(
  Schema.Struct({
    sandbox: SandboxMode,
    approval: ApprovalPolicy,
    network: NetworkMode,
    git: GitMode,
    allowDomains: Schema.optional(AllowDomains)
  })
)

/**
 * The permission preset to show: the given one if it still matches the sandbox and policy, else the first that does.
 */
const presetName = (settings: SettingsService, { preset, sandbox, approval }: Knobs): string => {
  const matching = Object.entries(settings.permissionPresets)
    .filter(([, pair]) => pair.sandbox === sandbox && pair.approval === approval)
    .map(([name]) => name)
  return matching.includes(preset) ? preset : (matching[0] ?? "custom")
}

/** The knobs after a change. Its rules are checked too. */
export const applyChange = (
  { settings, permissions }: Pick<SessionHost, "settings" | "permissions">,
  from: Knobs,
  change: PermissionChange
): Effect.Effect<Knobs, InvalidPermission> => {
  const presets = settings.permissionPresets
  const { permission } = change
  if (permission !== undefined && !Object.hasOwn(presets, permission)) {
    const names = Object.keys(presets)
    const message = `Unknown permission preset "${permission}".${didYouMean(permission, names)} There are: ${names.join(", ")}.`
    return new InvalidPermission({ message })
  }
  const named = permission === undefined ? from : (presets[permission] ?? from)
  const knobs = {
    preset: permission ?? from.preset,
    sandbox: change.sandbox ?? named.sandbox,
    approval: change.approval ?? named.approval,
    network: change.network ?? from.network,
    allowDomains: change.allowDomains === "any" ? undefined : (change.allowDomains ?? from.allowDomains),
    git: change.git ?? from.git ?? "read"
  }
  const checked = checkKnobs(knobs)
  if (checked._tag === "Left") return new InvalidPermission({ message: describeParseError(checked.left) })
  const added = (change.addDirs ?? []).map((folder) => resolveLinks(path.resolve(folder)))
  const missing = added.find((folder) => !statOf(folder)?.isDirectory())
  if (missing !== undefined) return new InvalidPermission({ message: `There is no folder ${missing} to open.` })
  const next = {
    ...knobs,
    allowDomains: knobs.allowDomains && tidyList(knobs.allowDomains),
    addDirs: [...new Set([...(from.addDirs ?? []), ...added])],
    preset: presetName(settings, knobs)
  }
  return change.rules === undefined ? Effect.succeed(next) : Effect.as(permissions.validate(change.rules), next)
}

/** Those of the rules that the state does not have yet, if any. */
const freshRules = ({ rules: sets }: PermissionState, rules: Rules): Rules | undefined => {
  const added: { -readonly [Kind in keyof Rules]: Rules[Kind] } = {}
  for (const kind of ["allow", "ask", "deny"] as const) {
    const fresh = rules[kind]?.filter((rule) => !sets.some((known) => known[kind]?.includes(rule))) ?? []
    if (fresh.length > 0) added[kind] = fresh
  }
  return Object.keys(added).length > 0 ? added : undefined
}

const gitRank = ({ git = "read" }: Knobs): number => GitMode.literals.indexOf(git)

/** Narrows a subagent's permissions to its parent's present ones. It cannot ask for approval unless `mayAsk`. */
export const withinParent = (
  settings: SettingsService,
  own: PermissionState,
  parent: PermissionState,
  mayAsk = false
): PermissionState => {
  const knobs: PermissionState = {
    ...own,
    rules: [...own.rules, ...parent.rules.flatMap((rules) => freshRules(own, rules) ?? [])],
    sandbox: isWider(own.sandbox, parent.sandbox) ? parent.sandbox : own.sandbox,
    approval: mayAsk ? parent.approval : "never",
    network: parent.network === "off" ? "off" : own.network,
    ...(parent.allowDomains && {
      allowDomains: parent.allowDomains.filter((entry) => own.allowDomains?.includes(entry) ?? true)
    }),
    ...(gitRank(parent) < gitRank(own) && { git: parent.git ?? "read" })
  }
  return { ...knobs, preset: presetName(settings, knobs) }
}

/** The data of a `sandbox/mode` event. `git` and `addDirs` are left out when they have their default values. */
const sandboxEventOf = ({
  sandbox = "read-only",
  git = "read",
  addDirs = []
}: Partial<Knobs>): CoreEventData<"sandbox/mode"> => ({
  mode: sandbox,
  ...(git !== "read" && { git }),
  ...(addDirs.length > 0 && { addDirs })
})

const networkEventOf = ({ network = "off", allowDomains }: Partial<Knobs>): CoreEventData<"network/mode"> =>
  allowDomains === undefined ? { mode: network } : { mode: "off", allowDomains, open: network === "on" }

/** Logs the permission settings that changed, or all of them for a new session. Returns whether it logged any. */
export const logKnobs = (log: LiveLog, next: Knobs, mode: "pin" | "delegation" | "change"): boolean => {
  const before = log.events.length
  const current: Partial<Knobs> = mode === "change" ? log.state.permissions : {}
  const source = mode === "delegation" ? { source: mode } : {}
  if (next.preset !== current.preset) log.append("permission/preset", { preset: next.preset })
  const sandbox = sandboxEventOf(next)
  if (mode !== "change" || JSON.stringify(sandbox) !== JSON.stringify(sandboxEventOf(current))) {
    log.append("sandbox/mode", { ...sandbox, ...source })
  }
  if (next.approval !== current.approval) log.append("approval/policy", { policy: next.approval, ...source })
  const network = networkEventOf(next)
  if (mode !== "change" || JSON.stringify(network) !== JSON.stringify(networkEventOf(current))) {
    log.append("network/mode", { ...network, ...source })
  }
  return log.events.length > before
}

/** What the model is told when the knobs change. */
export const describeChange = ({ sandbox, approval, git = "read", addDirs = [], ...rest }: Knobs): string =>
  `Permissions have changed. Sandbox: ${sandbox}. Approval policy: ${approval}. Network: ${describeNetwork(rest)}. Git: ${git}.` +
  (addDirs.length > 0 ? ` Also writable under workspace-write: ${addDirs.join(", ")}.` : "")

/** Logs the rules that the session does not have yet. */
export const logRules = (log: LiveLog, rules: Rules | undefined, source?: "delegation"): void => {
  const added = rules && freshRules(log.state.permissions, rules)
  if (added !== undefined) log.append("permission/rules", { rules: added, ...(source && { source }) })
}
