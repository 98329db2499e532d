import * as Effect from "effect/Effect"
import { defaultLimits, type Limits } from "../../../services/Limits.js"
import { realPathOf } from "../../shared/files/fileTree.js"
import { discover } from "./discover.js"
import { workspaceShelves } from "./shelves.js"

/** The workspace's skill and command files whose frontmatter has hooks. They are the only ones that need trust. */
export const skillFilesWithHooks = (
  workspace: string,
  limits: Limits = defaultLimits
): Effect.Effect<ReadonlyArray<string>> =>
  Effect.suspend(() => {
    const shelves = workspaceShelves(realPathOf(workspace), { hide: [], home: undefined, userHome: undefined })
    return Effect.map(discover(shelves, limits), ({ entries }) =>
      entries.filter(({ hasHooks }) => hasHooks).map(({ file }) => file)
    )
  })
