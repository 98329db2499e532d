import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { PointInput } from "../../../services/ExtensionPoints.js"
import { HookInvoked, HookResult, SkillHooksLoaded } from "../../../services/HookRunner.js"
import { Notices } from "../../../services/Notices.js"
import { Registry } from "../../../services/Registry.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import { describeUntrusted } from "../config/load.js"
import { placeOf } from "../protocol.js"
import { addSet, type AttachNeeds } from "./attach.js"
import { Engines } from "./Engines.js"

const loggedSkills = ({ log }: SessionHandle): Set<string> =>
  new Set(log.filter(SkillHooksLoaded.is).map(({ data }) => data.path))

/** The config location of each hook that has run to its end in this session. */
const placesRun = ({ log }: SessionHandle): Set<string> => {
  const results = log.filter(HookResult.is).filter(({ data }) => !["error", "cancelled"].includes(data.decision))
  const ended = new Set(results.map(({ data }) => data.handlerId))
  return new Set(log.filter(HookInvoked.is).flatMap(({ data }) => (ended.has(data.handlerId) ? [data.source] : [])))
}

/** Loads the hooks in a skill's frontmatter, once. They last until the session ends. */
export const attachSkill = (skill: PointInput<"skill/invoked">): Effect.Effect<void, unknown, AttachNeeds> =>
  Effect.gen(function* () {
    const { path: file, frontmatter, trusted } = skill
    if (!trusted) return yield* Notices.warn(describeUntrusted(`the hooks in ${file}`))
    const session = yield* Session
    const engine = yield* (yield* Engines).of(session)
    const beside = engine.setsOf(session)
    if (beside.some(({ loaded }) => loaded.applied.some((had) => had.file === file))) return
    const { pluginDirs } = yield* Settings
    const root = pluginDirs.find((folder) => file.startsWith(folder + path.sep)) ?? path.dirname(file)
    const source = { kind: "skill", root, env: { CLAUDE_PLUGIN_ROOT: root } } as const
    const given = [{ dialect: "claude-code", source, file, hooks: { hooks: frontmatter["hooks"] } } as const]
    const set = yield* addSet(engine, { name: "hooks-skills", plan: { usual: [], plugins: [], given } }, beside)
    set.started.add(session)
    if (!loggedSkills(session).has(file)) return yield* session.append(SkillHooksLoaded, { path: file })
    const run = placesRun(session)
    for (const hook of set.loaded.hooks) if (hook.handler.once && run.has(placeOf(hook))) set.spent.add(hook)
  })

/** Loads the hooks of the skills that the log names, from the files as they are now, and under the trust of today. */
export const restoreSkills: Effect.Effect<void, never, AttachNeeds> = Effect.gen(function* () {
  const session = yield* Session
  const missing = loggedSkills(session)
  yield* Registry.on("skill/scanned", () =>
    Effect.gen(function* () {
      for (const file of missing) {
        const [skill] = yield* session.emit("skill/recall", { path: file })
        if (!skill?.frontmatter["hooks"]) continue
        yield* attachSkill(skill)
        missing.delete(file)
      }
    })
  )
  yield* Registry.on("agent/pre-step", () =>
    Effect.gen(function* () {
      for (const file of missing) {
        yield* Notices.warn(
          `The hooks that this session had from ${file} are off: that skill is gone, or has none now.`
        )
      }
      missing.clear()
    })
  )
})
