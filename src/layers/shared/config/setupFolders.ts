/** The folders in which a person, a repository and a plugin keep instructions, skills, commands and agents. */
import { realPathOf, selfAndAncestors } from "../files/fileTree.js"
import { isInside } from "../files/realPath.js"
import { repositoryOf } from "../files/repository.js"

/** From the workspace to its repository's root. */
export const foldersUpToRoot = (workspace: string): Array<string> => {
  const root = repositoryOf(workspace)
  return selfAndAncestors(workspace).filter((folder) => isInside(root, folder))
}

/** What counts as the project. A repository of dotfiles holds the whole home, so there it is the workspace alone. */
export const projectOf = (workspace: string, userHome: string | undefined): string => {
  const root = repositoryOf(workspace)
  return userHome !== undefined && isInside(root, realPathOf(userHome)) ? workspace : root
}

/** In one folder. Of the first two, only one is used. */
export const instructionNames = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"] as const
