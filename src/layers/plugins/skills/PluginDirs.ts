import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import type { WhenCalled } from "../../../services/Lifetime.js"
import { Notices } from "../../../services/Notices.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import { Session } from "../../../services/Session.js"
import type { Settings } from "../../../services/Settings.js"

const onStart = Effect.fnUntraced(function* (warnedOf: Set<string>) {
  const session = yield* Session
  if ((yield* session.emit("skill/plugin-dirs", undefined)).length > 0) return
  const { offer, shelvesOfPlugins } = yield* Effect.promise(() => import("./load.js"))
  const shelves = yield* shelvesOfPlugins
  const rescan = yield* offer(() => shelves)
  yield* Registry.on("skill/reload", () => rescan)

  const hasSkills = (yield* session.emit("skill/list", undefined)).flat().length > 0
  if (!hasSkills || session.tools.some(({ name }) => name === "skill") || warnedOf.has(session.preset)) return
  warnedOf.add(session.preset)
  yield* Notices.warn(
    `Preset "${session.preset}" has no tool-skill row, so the model cannot load the plugins' skills. They work as commands.`
  )
})

/** Gives the skills and commands in the host's `pluginDirs` to sessions whose preset has no `skill-filesystem` row. */
export const plugin: Plugin.Plugin<never, Registry | Settings | Notices | WhenCalled<Scope.Scope>> = Plugin.make({
  name: "plugin-dirs",
  standing: Layer.scopedDiscard(
    Effect.suspend(() => {
      const warnedOf = new Set<string>()
      // Last, so that it sees every other command.
      return Registry.on("agent/session-start", () => onStart(warnedOf), { last: true })
    })
  )
})
