import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { WhenCalled } from "../../../services/Lifetime.js"
import { Notices } from "../../../services/Notices.js"
import * as Plugin from "../../../services/Plugin.js"
import { Presets } from "../../../services/Presets.js"
import { Registry } from "../../../services/Registry.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import { statOf } from "../../shared/files/fileTree.js"
import type { Rescan } from "./load.js"
import { type Shelf, shelvesIn, userShelves, workspaceShelves } from "./shelves.js"

const Config = Schema.Struct({
  /** More folders of skills. A relative path starts at the preset's folder. */
  customSkillDirs: Schema.optionalWith(Schema.Array(Schema.String), { default: () => [] })
})

/** The shelves that are the same for every session: the person's, then the preset's. */
const standingShelves = Effect.fnUntraced(function* (customSkillDirs: ReadonlyArray<string>) {
  const settings = yield* Settings
  const { preset, directory } = (yield* Registry).origin
  const custom = customSkillDirs.map((each) => path.resolve(directory ?? "", each.replace(/^~(?=\/)/, os.homedir)))
  for (const missing of custom.filter((each) => !statOf(each)?.isDirectory())) {
    yield* Notices.warn(`skill-filesystem: customSkillDirs: there is no folder ${missing}.`)
  }
  const presetFolders = preset === undefined ? [] : ((yield* (yield* Presets).resolve(preset)).folders ?? [])
  return [
    ...userShelves(settings),
    ...custom.map((each): Shelf => ({ kind: "skills", path: each })),
    ...presetFolders.flatMap(shelvesIn)
  ]
})

type Needs = Registry | Settings | Notices | Presets | WhenCalled<Scope.Scope>

/** The `skill-filesystem` row: skills and Markdown commands from folders, found when a session starts or resumes. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Needs> = Plugin.make({
  name: "skill-filesystem",
  config: Config,
  standing: ({ customSkillDirs }) =>
    Layer.scopedDiscard(
      Effect.gen(function* () {
        const settings = yield* Settings
        const { offer, shelvesOfPlugins } = yield* Effect.promise(() => import("./load.js"))
        const standing = [...(yield* standingShelves(customSkillDirs)), ...(yield* shelvesOfPlugins)]
        // One listener serves all sessions, since a session with a listener of its own cannot share the cached tools
        // and prompt.
        const rescans = new WeakMap<SessionHandle, Rescan>()
        const load = Effect.flatMap(Session, (session) =>
          Effect.map(
            offer(() => [...workspaceShelves(session.workspace, settings), ...standing]),
            (rescan) => void rescans.set(session, rescan)
          )
        )
        yield* Registry.on("skill/reload", () =>
          Effect.flatMap(Session, (session) => rescans.get(session) ?? Effect.void)
        )
        yield* Registry.on("skill/plugin-dirs", () => Effect.succeed("loaded"))
        // Last, so that it sees every other command.
        yield* Registry.on("agent/session-start", () => load, { last: true })
      })
    )
})
