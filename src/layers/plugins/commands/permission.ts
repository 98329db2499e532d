import * as fs from "node:fs/promises"
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { requireAdmin } from "../../../services/ActingUser.js"
import type { Command } from "../../../services/Command.js"
import {
  ApprovalPolicy,
  GitMode,
  InvalidPermission,
  NetworkMode,
  type PermissionChange,
  type PermissionState,
  SandboxMode
} from "../../../services/Permissions.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import { Settings, type SettingsService } from "../../../services/Settings.js"
import { widens } from "../../shared/permissions/widens.js"
import { gitChoiceFile } from "../../shared/process/workspaceState.js"
import { choices, type TableRow } from "./table.js"

const knobs = { sandbox: SandboxMode, approval: ApprovalPolicy, network: NetworkMode, git: GitMode }
const ruleKinds = ["deny", "ask", "allow"] as const
const decodeKnob = Schema.decodeUnknown(Schema.partial(Schema.Struct(knobs)), { onExcessProperty: "error" })

const forms = [
  "NAME",
  ...Object.entries(knobs).map(([name, { literals }]) => `${name} ${literals.join("|")}`),
  "add-dir DIR",
  "allow-domain HOST[:PORT]…|any",
  `${ruleKinds.join("|")} RULE`
].map((form) => `/permission ${form}`)

const changeOf = (
  args: string,
  { permissionPresets, userHome = os.homedir() }: SettingsService,
  { workspace, permissions }: SessionHandle
): Effect.Effect<PermissionChange, InvalidPermission> => {
  const [, word = "", rest = ""] = /^(\S+)\s*([^]*)$/.exec(args) ?? []
  const isRule = ruleKinds.some((kind) => kind === word)
  if (
    Object.hasOwn(permissionPresets, args) ||
    (rest === "" && !isRule && word !== "add-dir" && word !== "allow-domain" && !Object.hasOwn(knobs, word))
  ) {
    return Effect.succeed({ permission: args })
  }
  if (word === "add-dir" && rest !== "") {
    const folder = rest.replace(/^(["'])(.*)\1$/, "$2").replace(/^~(?=\/|$)/, () => userHome)
    return Effect.succeed({ addDirs: [path.resolve(workspace, folder)] })
  }
  if (word === "allow-domain" && rest !== "") {
    const hosts = [...(permissions.allowDomains ?? []), ...rest.split(/[\s,]+/)]
    return Effect.succeed({ allowDomains: rest === "any" ? rest : hosts })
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
    `Permission: ${state.preset} (sandbox ${state.sandbox}, approval ${state.approval}, network ${state.network}, git ${state.git ?? "read"})`,
    ...listed("only reaches", state.allowDomains?.length === 0 ? ["no host yet"] : (state.allowDomains ?? [])),
    ...listed("writable", state.addDirs ?? []),
    ...ruleKinds.flatMap((kind) =>
      listed(
        kind,
        sets.flatMap((rules) => rules[kind] ?? [])
      )
    ),
    ...listed("granted", state.grants)
  ].join("\n")
}

/** Takes back the answer "always in this workspace". */
const forgetGitChoice = (
  { header, workspace }: SessionHandle,
  { home }: SettingsService
): Effect.Effect<void, unknown> =>
  home === undefined
    ? Effect.void
    : Effect.tryPromise({
        try: () => fs.rm(gitChoiceFile(home, workspace, header.owner), { force: true }),
        catch: (cause) => cause
      })

export const permissionCommand: Command<Session | Settings> = {
  name: "permission",
  description: "Show or change what this session may do.",
  hint: "[name]",
  handler: (args) =>
    Effect.gen(function* () {
      const session = yield* Session
      const settings = yield* Settings
      if (args !== "") {
        const change = yield* changeOf(args, settings, session)
        if (widens(settings, session.permissions, change)) yield* requireAdmin("widen a session's permissions")
        yield* session.setPermissions(change)
        if (change.git === "ask" || change.git === "read") yield* forgetGitChoice(session, settings)
        return describe(session.permissions, settings)
      }
      const presets = Object.entries(settings.permissionPresets).map(
        ([name, { description, sandbox, approval }]): TableRow => [
          name,
          description ?? `sandbox ${sandbox}, approval ${approval}`
        ]
      )
      return `${describe(session.permissions, settings)}\n\n${choices(presets, session.permissions.preset)}`
    })
}
