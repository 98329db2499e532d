import type { Confinement, Location } from "../../../services/Shell.js"
import { ToolError } from "../../../services/Tool.js"

const marker = ({ mode }: Confinement): string => `[sandbox: file access denied under ${mode} mode]`

const retryHint = (wider: string): string =>
  `If the task needs this, call again once with sandbox_permissions (${wider}) and a justification. The person decides.`

const widerModes = ({ mode }: Confinement): string =>
  mode === "read-only" ? "workspace-write for the workspace, else danger-full-access" : "danger-full-access"

const cannotEscalate = "If the task needs this, tell the person."

const reasons = {
  hidden: "is hidden by the sandbox",
  protected: "is protected, since it holds code or settings that run later",
  read: "is not in a folder that this session may write"
} as const

/** A file tool's refusal. `escalates` says whether the tool takes `sandbox_permissions`. */
export const denied = (
  { path, access }: Pick<Location, "path"> & { readonly access: keyof typeof reasons },
  confinement: Confinement,
  escalates: boolean
): ToolError =>
  new ToolError({
    code: "SANDBOX_DENIED",
    message: `${marker(confinement)} ${path} ${reasons[access]}. ${escalates ? retryHint(widerModes(confinement)) : cannotEscalate}`
  })

const writeRefused =
  process.platform === "darwin" ? /operation not permitted|\bEPERM\b/i : /read-only file system|\bEROFS\b/i

const networkRefused = /could not resolve|name resolution|network is unreachable|EAI_AGAIN|ENETUNREACH|ENOTFOUND/i

/** What to add when a command's complaints look like the sandbox's doing. */
export const sandboxNotes = (complaints: string, confinement: Confinement, escalates: boolean): Array<string> => [
  ...(confinement.mode !== "danger-full-access" && writeRefused.test(complaints)
    ? [`${marker(confinement)} ${escalates ? retryHint(widerModes(confinement)) : cannotEscalate}`]
    : []),
  ...(confinement.network === "off" && networkRefused.test(complaints)
    ? ["[sandbox: the network is off for this session]"]
    : [])
]
