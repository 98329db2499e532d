import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Command } from "../../../services/Command.js"
import {
  ApprovalPolicy,
  InvalidPermission,
  NetworkMode,
  type PermissionChange,
  type PermissionState,
  SandboxMode
} from "../../../services/Permissions.js"
import { Session } from "../../../services/Session.js"
import { Settings, type SettingsService } from "../../../services/Settings.js"
import { choices, type Row } from "./table.js"

const knobs = { sandbox: SandboxMode, approval: ApprovalPolicy, network: NetworkMode }
const ruleKinds = ["deny", "ask", "allow"] as const
const decodeKnob = Schema.decodeUnknown(Schema.partial(Schema.Struct(knobs)), { onExcessProperty: "error" })

const forms = [
  "NAME",
  ...Object.entries(knobs).map(([name, { literals }]) => `${name} ${literals.join("|")}`),
  `${ruleKinds.join("|")} RULE`
].map((form) => `/permission ${form}`)

const changeOf = (
  args: string,
  { permissionPresets }: SettingsService
): Effect.Effect<PermissionChange, InvalidPermission> => {
  const [, word = "", rest = ""] = /^(\S+)\s*([^]*)$/.exec(args) ?? []
  const isRule = ruleKinds.some((kind) => kind === word)
  if (Object.hasOwn(permissionPresets, args) || (rest === "" && !isRule && !Object.hasOwn(knobs, word))) {
    return Effect.succeed({ permission: args })
  }
  if (isRule && rest !== "") return Effect.succeed({ rules: { [word]: [rest] } })
  return Effect.mapError(
    decodeKnob({ [word]: rest }),
    () => new InvalidPermission({ message: ["Write one of:", ...forms].join("\n  ") })
  )
}

const describe = (state: PermissionState, { permissions }: SettingsService): string => {
  const sets = [permissions.rules ?? {}, ...state.rules]
  const listed = (label: string, rules: ReadonlyArray<string>): Array<string> =>
    [...new Set(rules)].map((rule) => `  ${label} ${rule}`)
  return [
    `Permission: ${state.preset} (sandbox ${state.sandbox}, approval ${state.approval}, network ${state.network})`,
    ...ruleKinds.flatMap((kind) =>
      listed(
        kind,
        sets.flatMap((rules) => rules[kind] ?? [])
      )
    ),
    ...listed("granted", state.grants)
  ].join("\n")
}

export const permissionCommand: Command<Session | Settings> = {
  name: "permission",
  description: "Show or change what this session may do.",
  hint: "[name]",
  handler: (args) =>
    Effect.gen(function* () {
      const session = yield* Session
      const settings = yield* Settings
      if (args !== "") {
        yield* session.setPermissions(yield* changeOf(args, settings))
        return describe(session.permissions, settings)
      }
      const presets = Object.entries(settings.permissionPresets).map(
        ([name, { description, sandbox, approval }]): Row => [
          name,
          description ?? `sandbox ${sandbox}, approval ${approval}`
        ]
      )
      return `${describe(session.permissions, settings)}\n\n${choices(presets, session.permissions.preset)}`
    })
}
