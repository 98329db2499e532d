import { headAndTail } from "../../shared/text/clip.js"
import { words } from "../config/words.js"
import { action } from "./action.js"
import { config } from "./config.js"
import { envelope, present } from "./payload.js"
import { read, rewake } from "./reply.js"
import { transcript } from "./transcript.js"
import type { LoadingDialect } from "../config/Loader.js"

const contextChars = 10_000
const previewBytes = 2048

export const claudeCode: LoadingDialect = {
  name: "claude-code",
  events: words(`
    SessionStart SessionEnd UserPromptSubmit UserPromptExpansion PreToolUse PermissionRequest PostToolUse
    PostToolUseFailure PostToolBatch Stop StopFailure Interrupt SubagentStart SubagentStop PreCompact PostCompact
    Notification InstructionsLoaded Elicitation ElicitationResult`),
  absentEvents: words(`
    Setup PermissionDenied ConfigChange CwdChanged FileChanged DirectoryAdded WorktreeCreate WorktreeRemove TaskCreated
    TaskCompleted TeammateIdle MessageDisplay PreModelSwitch PostModelSwitch PreSkillShellCommand`),
  unmatchedEvents: words("UserPromptSubmit PostToolBatch Stop Interrupt"),
  handlerFields: words(`
    type command args shell url headers allowedEnvVars prompt model continueOnBlock server tool input timeout if
    onFailure once async asyncRewake rewakeMessage rewakeSummary statusMessage`),
  ...config,
  loadUsual: (loader) => config.loadUsual(claudeCode, loader),
  addSettings: (loader, files, source) => config.addSettings(claudeCode, loader, files, source),
  present,
  envelope,
  action,
  transcript,
  read,
  rewake,
  shorten: (text) =>
    text.length <= contextChars
      ? undefined
      : (file) => `${headAndTail(text, 2 * previewBytes).head}\n[… The whole text is saved in ${file}]`,
  traits: {
    manifestAddsHooks: true,
    runsDuplicatesOnce: true,
    replyOrder: "finished",
    asyncHandshake: true,
    lateMessagesReachModel: true,
    maxBackground: 64
  }
}
