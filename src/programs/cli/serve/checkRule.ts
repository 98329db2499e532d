import * as Effect from "effect/Effect"
import { checkRows } from "../../../layers/sessions/mount/startOrder.js"
import { applyChange, defaultKnobs } from "../../../layers/sessions/permissionChanges.js"
import type { ConfigError } from "../../../services/ConfigError.js"
import { Models } from "../../../services/Models.js"
import { Permissions } from "../../../services/Permissions.js"
import { PresetError, Presets } from "../../../services/Presets.js"
import { Settings } from "../../../services/Settings.js"
import { noModelHelp } from "../models.js"
import { existingFolder } from "../paths.js"
import type { ProfileRule } from "./profileRules.js"

/** Finds, before any delivery is taken, what would keep a rule's sessions from opening. It starts none. */
export const checkRule = ({
  rule,
  fault
}: ProfileRule): Effect.Effect<void, ConfigError, Settings | Presets | Permissions | Models> =>
  Effect.gen(function* () {
    if (rule.declares === undefined) return
    const host = { settings: yield* Settings, permissions: yield* Permissions }
    const models = yield* Models
    const { workspace, preset = host.settings.preset, permission = "read-only", rules, model } = rule.declares
    const blame =
      (key: string) =>
      <A>(check: Effect.Effect<A, { readonly message: string }>): Effect.Effect<A, ConfigError> =>
        Effect.mapError(check, ({ message }) => fault(["session", key], message))

    yield* blame("workspace")(existingFolder(workspace, ""))
    yield* blame("permission")(applyChange(host, defaultKnobs, { permission }))
    yield* blame("rules")(host.permissions.validate(rules ?? {}))
    const resolved = yield* blame("preset")((yield* Presets).resolve(preset))
    const rows = yield* blame("preset")(resolved.rows)
    // Which services the host's plugins provide shows only at mount, so every need counts as met.
    const needs = rows.flatMap(({ plugin, inject }) => [...plugin.needs.map(({ key }) => key), ...inject])
    const { problems } = yield* checkRows(rows, needs)
    if (problems.length > 0) yield* blame("preset")(new PresetError({ reason: "invalid", preset, problems }))

    const name = model ?? resolved.model ?? models.defaultModel
    if (name === undefined) yield* Effect.logWarning(`The sessions of rule "${rule.id}" will fail. ${noModelHelp}`)
    else yield* blame("model")(models.get(name))
  })
