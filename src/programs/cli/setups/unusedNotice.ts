import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Notices } from "../../../services/Notices.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import { Session } from "../../../services/Session.js"
import type { Setup } from "../setup.js"
import { describeUnused, findUnused } from "./findUnused.js"

const tell = Effect.fnUntraced(function* (setup: Setup, told: Set<string>) {
  const session = yield* Session
  if (session.parent !== undefined || told.has(session.workspace)) return
  told.add(session.workspace)
  const found = yield* findUnused(setup, session.workspace)
  if (found.length === 0) return
  // A row of the preset or the profile may have loaded a file without any flag.
  const { Engines } = yield* Effect.promise(() => import("../../../layers/hooks/session/Engines.js"))
  const sets = (yield* Engines).find(session)?.setsOf(session) ?? []
  const unused = found.filter(
    ({ file, isOfHooks }) => !(isOfHooks && sets.some(({ loaded }) => loaded.texts.has(file)))
  )
  if (unused.length === 0) return
  const lines = unused.map((each) => `\n  ${describeUnused(each)}`).join("")
  yield* Notices.warn(
    `Found and not used:${lines}\n  To stop this notice, list a file under ignoreUnused in the profile.`
  )
})

/** Says once for each workspace what of a Claude Code or Codex set-up is not in force. */
export const unusedNotice = (setup: Setup): Plugin.Any =>
  Plugin.make({
    name: "unused-setups",
    standing: Layer.scopedDiscard(
      Effect.suspend(() => {
        const told = new Set<string>()
        return Registry.on("agent/session-start", () => tell(setup, told))
      })
    )
  })
