import * as path from "node:path"
import * as Predicate from "effect/Predicate"
import { resolvePath } from "../paths.js"
import type { Profile } from "../profile.js"

const fields = (value: unknown, key: string): Array<unknown> =>
  [value].flat().flatMap((each) => (Predicate.hasProperty(each, key) ? each[key] : []))

/**
 * What the profile's `webhooks` section names that sessions must not read or change. It holds for every command, so it
 * is read loosely and loads nothing: `serve` is what reports a fault in that section.
 */
export const webhookSecrets = ({
  file,
  values
}: Profile): Readonly<Record<"secretEnv" | "hide" | "protect", ReadonlyArray<string>>> => {
  const named = (list: string, key: string): Array<string> =>
    fields(fields(values.webhooks, list), key).filter(Predicate.isString)
  const absolute = (given: string): string => resolvePath(given, path.dirname(file))
  return {
    secretEnv: named("sources", "secretEnv"),
    hide: named("sources", "secretFile").map(absolute),
    protect: named("rules", "module").map(absolute)
  }
}
