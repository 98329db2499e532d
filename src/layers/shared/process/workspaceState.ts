import { createHash } from "node:crypto"
import * as path from "node:path"

/** Names what Bridle keeps for one workspace, given by its real path, and one owner. */
export const workspaceKey = (workspace: string, owner: string | undefined): string =>
  createHash("sha256")
    .update(JSON.stringify([workspace, owner ?? null]))
    .digest("hex")
    .slice(0, 32)

/** While this file exists, git may always be written in the workspace. Its text only tells a person which one that is. */
export const gitChoiceFile = (home: string, workspace: string, owner: string | undefined): string =>
  path.join(home, "git-allowed", workspaceKey(workspace, owner))
