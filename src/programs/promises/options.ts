// Checks for callers that no compiler checks. An option that was dropped could be the one that asks for approval.
import { didYouMean } from "../../layers/shared/text/suggest.js"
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
