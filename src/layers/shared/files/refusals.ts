import * as os from "node:os"
import * as path from "node:path"
import type { Confinement, Location } from "../../../services/Shell.js"
import { ToolError } from "../../../services/Tool.js"
import { isInside, resolveLinks, statOf } from "./realPath.js"

export const marker = ({ mode }: Confinement): string => `[sandbox: file access denied under ${mode} mode]`

/** `escalates` says whether the tool has the arguments that ask for more, and its session may ask. */
const remedy = (escalates: boolean, asking: string, otherwise = ""): string =>
  escalates
    ? `If the task needs this, call again once with ${asking} and a justification. The person decides.`
    : `If the task needs this, do not work around it: say so in your answer.${otherwise}`

export const outsideRemedy = (escalates: boolean): string =>
  remedy(escalates, "sandbox_permissions (danger-full-access)")

/** What to tell the model to do when the sandbox refused something and the path is unknown. */
export const widerRemedy = ({ mode }: Confinement, escalates: boolean): string =>
  remedy(
    escalates,
    mode === "read-only"
      ? "sandbox_permissions (workspace-write) for the workspace, else add_dir for the one folder,"
      : "add_dir for the one folder, or else sandbox_permissions (danger-full-access),"
  )

export const gitRemedy = ({ mode, git = "read" }: Confinement, escalates: boolean): string => {
  const what = "The git folder is read-only."
  if (git === "read")
    return `${what} The person can open it with --git write or /permission git write. ${outsideRemedy(escalates)}`
  if (git === "write" && mode === "read-only")
    return `${what} ${remedy(escalates, "sandbox_permissions (workspace-write)")}`
  return `${what} ${remedy(escalates, "git_write: true", " The person can open it with /permission git write.")} Leave out the commands that have already run.`
}

/** The nearest existing folder to suggest opening. Never the home or a folder above it, which holds shell profiles. */
const folderToOpen = (file: string): string | undefined => {
  let folder = file
  while (folder !== "/" && !statOf(folder)?.isDirectory()) folder = path.dirname(folder)
  return isInside(folder, resolveLinks(os.homedir())) ? undefined : folder
}

const reasons = {
  hidden: "is hidden by the sandbox",
  protected: "is protected, since it holds code or settings that run later",
  read: "is not in a folder that this session may write"
} as const

type Refused = Pick<Location, "path"> & { readonly access: keyof typeof reasons }

const narrowestRemedy = ({ path: file, access }: Refused, confinement: Confinement, escalates: boolean): string => {
  if (access !== "read") return outsideRemedy(escalates)
  if ([confinement.workspace, ...(confinement.addDirs ?? [])].some((open) => isInside(open, file))) {
    return remedy(escalates, "sandbox_permissions (workspace-write)")
  }
  const folder = folderToOpen(file)
  return folder === undefined
    ? outsideRemedy(escalates)
    : remedy(escalates, `add_dir (${folder})`, ` The person can open that folder with /permission add-dir ${folder}.`)
}

export const refusalText = (refused: Refused, confinement: Confinement, escalates: boolean): string =>
  `${marker(confinement)} ${refused.path} ${reasons[refused.access]}. ${narrowestRemedy(refused, confinement, escalates)}`

/** A file tool's refusal. */
export const denied = (refused: Refused, confinement: Confinement, escalates: boolean): ToolError =>
  new ToolError({ code: "SANDBOX_DENIED", message: refusalText(refused, confinement, escalates) })

export const writeRefused: RegExp =
  process.platform === "darwin" ? /operation not permitted|\bEPERM\b/i : /read-only file system|\bEROFS\b/i

export const networkRefused: RegExp =
  /could not resolve|name resolution|network is unreachable|EAI_AGAIN|ENETUNREACH|ENOTFOUND/i

export const networkNotes = (complaints: string, { network, allowDomains }: Confinement): Array<string> => {
  if (network === "on" || !networkRefused.test(complaints)) return []
  const why =
    allowDomains === undefined
      ? "for this session"
      : "for commands, since this host's Shell cannot enforce an allow-list"
  return [`[sandbox: the network is off ${why}]`]
}

/** Notes to add when a command's errors look like sandbox refusals and its `Shell` gives no explanation. */
export const sandboxNotes = (complaints: string, confinement: Confinement, escalates: boolean): Array<string> => [
  ...(confinement.mode !== "danger-full-access" && writeRefused.test(complaints)
    ? [`${marker(confinement)} ${widerRemedy(confinement, escalates)}`]
    : []),
  ...networkNotes(complaints, confinement)
]
