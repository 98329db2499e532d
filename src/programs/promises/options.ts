// Checks for callers that no compiler checks. An option that was dropped could be the one that asks for approval.
import { didYouMean } from "../../layers/shared/text/suggest.js"
import { Limits, TurnLimits } from "../../services/Limits.js"
import type { PermissionOptions } from "./data.js"

export const permissionKeys: ReadonlyArray<keyof PermissionOptions> = [
  "permission",
  "sandbox",
  "approval",
  "network",
  "allowDomains",
  "git",
  "addDirs",
  "rules"
]

export const checkKeys = (given: object, known: ReadonlyArray<string>, where: string): void => {
  if (typeof given !== "object" || given === null) throw new TypeError(`${where} needs an object of options.`)
  const stray = Object.keys(given).find((key) => !known.includes(key))
  if (stray !== undefined) throw new TypeError(`${where} has no option "${stray}".${didYouMean(stray, known)}`)
}

/** The options that hold options of their own. A host takes more limits than a session does. */
export const checkNested = (
  { rules, limits }: { readonly rules?: object | undefined; readonly limits?: object | undefined },
  of: "host" | "session"
): void => {
  if (rules !== undefined) checkKeys(rules, ["allow", "ask", "deny"], '"rules"')
  if (limits !== undefined) checkKeys(limits, Object.keys((of === "host" ? Limits : TurnLimits).fields), '"limits"')
}
