import * as Effect from "effect/Effect"
import { defaultLimits, type Limits } from "../../../services/Limits.js"
import { realPathOf } from "../../shared/files/fileTree.js"
import { discover } from "./discover.js"
import { isUnderFirstDigest, workspaceShelves } from "./shelves.js"

export interface FilesToTrust {
  /** Skills and commands with hooks, in the workspace's own folders. */
  readonly skills: ReadonlyArray<string>
  /** Those with inline shell, those with hooks in the folders above, and agents with hooks. */
  readonly prompts: ReadonlyArray<string>
}

/** The Markdown files of a workspace that run code. No other skill, command or agent needs trust. */
export const filesToTrust = (workspace: string, limits: Limits = defaultLimits): Effect.Effect<FilesToTrust> =>
  Effect.suspend(() => {
    const shelves = workspaceShelves(realPathOf(workspace), { hide: [], home: undefined, userHome: undefined })
    return Effect.map(discover(shelves, limits), ({ entries }) => ({
      skills: entries.filter(({ hasHooks, shelf }) => hasHooks && isUnderFirstDigest(shelf)).map(({ file }) => file),
      prompts: entries
        .filter(({ hasHooks, hasInlineShell, shelf }) => hasInlineShell || (hasHooks && !isUnderFirstDigest(shelf)))
        .map(({ file }) => file)
    }))
  })
