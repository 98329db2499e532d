import * as path from "node:path"
import type { SettingsService } from "../../services/Settings.js"
import { realPathOf, selfAndAncestors, statOf } from "./fileTree.js"

const holds = (folder: string, file: string): boolean => selfAndAncestors(file).includes(folder)

/** The nearest folder that has a `.git`, else the workspace itself. */
export const repositoryOf = (workspace: string): string =>
  selfAndAncestors(workspace).find((folder) => statOf(path.join(folder, ".git")) !== undefined) ?? workspace

/** Why a file may not be shown to the model, if it may not. */
export type LinkGuard = (file: string) => string | undefined

/** A checkout must not get one of the person's files sent to a provider by linking to it. */
export const linkGuard = (workspace: string, { hide, home }: Pick<SettingsService, "hide" | "home">): LinkGuard => {
  const root = repositoryOf(realPathOf(workspace))
  const hidden = [path.join(root, ".git"), ...hide, ...(home === undefined ? [] : [home])]
    .map((each) => realPathOf(path.resolve(workspace, each)))
    .filter((each) => !holds(each, root))
  return (file) => {
    const real = realPathOf(file)
    if (!holds(root, real)) return `it links to ${real}, which is outside the repository`
    return hidden.some((each) => holds(each, real)) ? `${real} is hidden from the model` : undefined
  }
}
