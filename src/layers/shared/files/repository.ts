import * as path from "node:path"
import type { SettingsService } from "../../../services/Settings.js"
import { realPathOf, selfAndAncestors, statOf } from "./fileTree.js"
import { hidePatterns } from "./hidePatterns.js"
import { isInside } from "./realPath.js"

/** The nearest folder that has a `.git`, else the workspace itself. */
export const repositoryOf = (workspace: string): string =>
  selfAndAncestors(workspace).find((folder) => statOf(path.join(folder, ".git")) !== undefined) ?? workspace

/** Why a file may not be shown to the model, if it may not. */
export type LinkGuard = (file: string) => string | undefined

/** A link in a checkout must not get the person's files sent to a provider. `workspace` is a real path. */
export const linkGuard = (
  workspace: string,
  { hide, home, userHome }: Pick<SettingsService, "hide" | "home" | "userHome">
): LinkGuard => {
  const root = repositoryOf(workspace)
  // If the repository holds the whole home, as for dotfiles, it holds keys too. Then keep to the workspace.
  const boundary = userHome !== undefined && isInside(root, realPathOf(userHome)) ? workspace : root
  const hidden = [path.join(root, ".git"), ...hide, ...(home === undefined ? [] : [home])]
    .map((each) =>
      realPathOf(
        path.resolve(
          workspace,
          each.replace(/^~(?=\/)/, () => userHome ?? "~")
        )
      )
    )
    .filter((each) => !isInside(each, root))
  const patterns = hidePatterns(hide, [workspace], userHome ?? "~")
  return (file) => {
    const real = realPathOf(file)
    if (real !== file && !isInside(boundary, real)) {
      return `it links to ${real}, which is outside the ${boundary === root ? "repository" : "workspace"}`
    }
    const matched = patterns.some(({ matches }) => selfAndAncestors(real).some(matches))
    return matched || hidden.some((each) => isInside(each, real)) ? `${real} is hidden from the model` : undefined
  }
}
