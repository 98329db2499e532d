import * as os from "node:os"
import * as Effect from "effect/Effect"
import type { Confinement, Location } from "../../services/Shell.js"
import { selfAndAncestors } from "../shared/files/fileTree.js"
import { hidePatterns } from "../shared/files/hidePatterns.js"
import * as Policy from "./Policy.js"
import { zoneAt } from "./zones.js"

/** `Shell.accessTo`: the policy is worked out once, for any number of paths in the workspace. */
export const accessTo = (
  confinement: Confinement,
  settings: Policy.PolicySettings
): Effect.Effect<(file: string) => Location["access"]> =>
  Effect.map(Policy.make(confinement, settings, process.platform, { path: "." }), ({ zones }) => {
    const hide = confinement.mode === "danger-full-access" ? [] : settings.hide
    const patterns = hidePatterns(hide, [confinement.workspace], settings.userHome ?? os.homedir())
    return (file) => {
      const { access } = zoneAt(zones, file)
      const isMatched = patterns.some(({ matches }) => selfAndAncestors(file).some(matches))
      return isMatched || access === "temp" || access === "private" ? "hidden" : access
    }
  })
