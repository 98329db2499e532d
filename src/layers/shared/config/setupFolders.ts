/** The folders in which a person, a repository and a plugin keep instructions, skills, commands and agents. */
import { realPathOf, selfAndAncestors } from "../files/fileTree.js"
import { isInside } from "../files/realPath.js"
import { repositoryOf } from "../files/repository.js"

/** From the workspace to its repository's root. */
export const foldersUpToRoot = (workspace: string): Array<string> => {
  const root = repositoryOf(workspace)
  return selfAndAncestors(workspace).filter((folder) => isInside(root, folder))
}

/** The project's folder: the repository's root, or the workspace if the repository holds the whole home (dotfiles). */
export const projectOf = (workspace: string, userHome: string | undefined): string => {
  const root = repositoryOf(workspace)
  return userHome !== undefined && isInside(root, realPathOf(userHome)) ? workspace : root
}

/** The instruction files that a folder may have. Only one of `AGENTS.md` and `CLAUDE.md` is used. */
export const instructionNames = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"] as const
