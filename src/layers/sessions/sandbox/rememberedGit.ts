import * as fs from "node:fs"
import type { PermissionChange } from "../../../services/Permissions.js"
import type { SessionHeader } from "../../../services/SessionEvent.js"
import type { SettingsService } from "../../../services/Settings.js"
import { gitChoiceFile } from "../../shared/process/workspaceState.js"
import type { Knobs } from "../permissionChanges.js"

/**
 * The file that remembers an "always" answer about git, by workspace and owner. Only sessions that a person opened use
 * it.
 */
export const choiceFileOf = (
  { home }: SettingsService,
  header: SessionHeader,
  workspace: string = header.cwd
): string | undefined =>
  home === undefined || header.origin !== undefined ? undefined : gitChoiceFile(home, workspace, header.owner)

/**
 * Turns a new session's `git: ask` into `write` if the person once answered "always" here. An explicit `git` option
 * wins.
 */
export const withRememberedGit = (
  settings: SettingsService,
  header: SessionHeader,
  knobs: Knobs,
  named: PermissionChange
): Knobs => {
  const file = knobs.git === "ask" && named.git === undefined ? choiceFileOf(settings, header) : undefined
  return file !== undefined && fs.existsSync(file) ? { ...knobs, git: "write" } : knobs
}
