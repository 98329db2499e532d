// What a caller may start a session with.
import * as Effect from "effect/Effect"
import { resolveLinks } from "../../../layers/shared/files/realPath.js"
import { foldPermissions, leastPermissions } from "../../../layers/shared/log/foldPermissions.js"
import { tidyList } from "../../../layers/shared/network/allowList.js"
import { type Ceiling, exceeds, knobsAfter, narrowest } from "../../../layers/shared/permissions/widens.js"
import { defaultKnobs } from "../../../layers/sessions/permissionChanges.js"
import { mayUsePreset } from "../../../services/ActingUser.js"
import { isBuiltIn, is } from "../../../services/SessionEvent.js"
import { SessionGateway } from "../../../services/SessionGateway.js"
import type { Input } from "../../../services/SessionOperations.js"
import type { StoredSession } from "../../../services/SessionStore.js"
import { Settings, type SettingsService } from "../../../services/Settings.js"
import { workspaceOf } from "../../../services/workspaceMoves.js"
import { type Caller, currentCaller } from "./Caller.js"
import { Forbidden } from "./errors.js"
import type { HostInfo } from "./schemas.js"

/** A caller's limits with their defaults filled in. `undefined` is no limit. */
export interface Allowance {
  readonly workspaces: ReadonlyArray<string> | undefined
  readonly presets: ReadonlyArray<string> | undefined
  readonly ceiling: Ceiling | undefined
}

type Needs = Settings | SessionGateway

const hostKnobs = (settings: SettingsService): Ceiling => {
  const knobs = knobsAfter(settings, defaultKnobs, settings.permissions)
  // Tidy the allow-list into the form that it has in a session's log.
  return { ...knobs, allowDomains: knobs.allowDomains && tidyList(knobs.allowDomains) }
}

export const presetsOf = ({ admin, presets }: Caller, { preset }: SettingsService): Allowance["presets"] =>
  presets ?? (admin ? undefined : [preset])

export const allowance: Effect.Effect<Allowance, never, Needs> = Effect.map(
  Effect.all([currentCaller, Settings, SessionGateway]),
  ([caller, settings, gateway]) => {
    const { admin, workspaces, permissions } = caller
    return {
      workspaces:
        workspaces?.map((folder) => resolveLinks(folder)) ?? (admin ? undefined : gateway.workspaces.slice(0, 1)),
      presets: presetsOf(caller, settings),
      ceiling: admin && !permissions ? undefined : knobsAfter(settings, hostKnobs(settings), permissions ?? {})
    }
  }
)

const check = (
  allowed: Allowance,
  wanted: { readonly workspace: string | undefined; readonly preset: string; readonly knobs: Ceiling }
): Effect.Effect<void, Forbidden> => {
  const refuse = (what: string): Forbidden => new Forbidden({ message: `You may not start a session ${what}.` })
  const { workspace = "", preset, knobs } = wanted
  if (allowed.workspaces?.includes(workspace) === false) return refuse("in that workspace")
  if (!mayUsePreset(allowed, preset)) return refuse(`on the preset "${preset}"`)
  return allowed.ceiling && exceeds(knobs, allowed.ceiling) ? refuse("with permissions as wide as those") : Effect.void
}

const defaultPreset = (allowed: Allowance, { preset }: SettingsService): string =>
  mayUsePreset(allowed, preset) ? preset : (allowed.presets?.[0] ?? preset)

/** What the caller asked for, with their own defaults for the rest. */
export const allowedCreate = (asked: Input<"create">): Effect.Effect<Input<"create">, Forbidden, Needs> =>
  Effect.gen(function* () {
    const [caller, allowed, settings] = yield* Effect.all([currentCaller, allowance, Settings])
    const owner = caller.owner ?? asked.owner
    if (asked.owner !== undefined && asked.owner !== owner) {
      return yield* new Forbidden({ message: "You may not start a session for another owner." })
    }
    const { workspaces, ceiling } = allowed
    const workspace =
      workspaces && asked.workspace ? resolveLinks(asked.workspace) : (asked.workspace ?? workspaces?.[0])
    const preset = asked.preset ?? defaultPreset(allowed, settings)
    const start = ceiling ? narrowest(hostKnobs(settings), ceiling) : hostKnobs(settings)
    const knobs = knobsAfter(settings, start, asked)
    yield* check(allowed, { workspace, preset, knobs })
    return { ...asked, owner, workspace, ...(allowed.presets && { preset }), ...(ceiling && { knobs }) }
  })

/** A fork starts with its source's workspace, preset and permissions. */
export const checkFork = (source: StoredSession): Effect.Effect<void, Forbidden, Needs> =>
  Effect.flatMap(allowance, (allowed) =>
    check(allowed, {
      workspace: workspaceOf(source),
      preset: source.events.findLast(is("agent-preset/selected"))?.data.agentPreset ?? source.header.agentPreset,
      knobs: source.events.filter(isBuiltIn).reduce(foldPermissions, leastPermissions)
    })
  )

/** The choices that `allowedCreate` would take. */
export const choices: Effect.Effect<Omit<HostInfo, "model">, never, Needs> = Effect.map(
  Effect.all([currentCaller, allowance, Settings, SessionGateway]),
  ([{ admin }, allowed, settings, { workspaces: served }]) => {
    const { workspaces, ceiling } = allowed
    const fits = ([permission]: readonly [string, unknown]): boolean =>
      ceiling === undefined || !exceeds(knobsAfter(settings, ceiling, { permission }), ceiling)
    return {
      workspaces: workspaces?.filter((folder) => served.includes(folder)) ?? served,
      preset: defaultPreset(allowed, settings),
      permissionPresets: Object.fromEntries(Object.entries(settings.permissionPresets).filter(fits)),
      admin: admin === true
    }
  }
)
