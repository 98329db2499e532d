import type { CommandReport } from "../../../services/Shell.js"
import { outsideRemedy } from "../../shared/files/refusals.js"

const runs = (command: string, names: string): boolean =>
  new RegExp(`\\bgit\\b[^;&|\\n]*\\s(${names})(\\s|$)`).test(command)

/** Explains a failure to write git's config. A branch command loses only its upstream setting, so work can go on. */
export const configRefusal = ({ command, complaints, escalates }: CommandReport): string => {
  const cause = "Git's config and hooks are read-only"
  const isBranchWork =
    runs(command, "branch|switch|checkout|push|worktree") && !runs(command, "config|remote|submodule")
  if (!isBranchWork || !/could not (write|lock) config file/.test(complaints)) {
    return `${cause}, so that change was not saved. The rest of the command may have worked. ${outsideRemedy(escalates)}`
  }
  const made = /branch is (renamed|copied), but/i.exec(complaints)?.[1]
  return [
    ...(made === undefined ? [] : [`The branch was ${made}, despite git's exit code: do not run that again.`]),
    `${cause}, so no branch's upstream was saved, moved or removed, whatever git printed.`,
    "No approval is needed to go on: name the remote and the branch where they matter, as in `git pull origin NAME`,",
    "and give --no-track when you start a branch from a remote's."
  ].join(" ")
}
