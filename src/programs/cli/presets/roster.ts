import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import * as Roster from "../../../layers/presets/Roster.js"
import type { PresetFolder } from "../../../layers/presets/presetFolder.js"
import * as Catalog from "../../host/catalog.js"
import * as Host from "../../host/Host.js"
import type { HostFlags } from "../flags.js"
import { presetRootsOf } from "../hostLayer.js"
import { printNotice } from "../output.js"
import { loadSetup, type Setup } from "../setup.js"

export type PresetsInput<More> = Partial<HostFlags> & Readonly<More>

export interface OpenedRoster {
  readonly setup: Setup
  readonly roster: Roster.Roster
  /** The services that a host offers to plugins, from a bare host with no plugins, no model and no stored files. */
  readonly services: Context.Context<Host.Services>
}

export const openRoster = (flags: Partial<HostFlags>): Effect.Effect<OpenedRoster, unknown, Scope.Scope> =>
  Effect.gen(function* () {
    const setup = yield* loadSetup(flags)
    const services = yield* Layer.build(Host.layer({ limits: setup.profile.values.limits }))
    const roster = Effect.provide(Roster.make(yield* presetRootsOf(setup)), Catalog.layer)
    return { setup, services, roster: yield* Effect.provide(roster, services) }
  })

export const warn = (texts: PresetFolder["warnings"]): Effect.Effect<void> =>
  Effect.forEach(texts, (text) => printNotice({ level: "warning", text }), { discard: true })
