import { headAndTail } from "../../shared/text/clip.js"
import { words } from "../config/words.js"
import { config } from "./config.js"
import { action, envelope, present } from "./payload.js"
import { read } from "./reply.js"
import { transcript } from "./transcript.js"
import type { LoadingDialect } from "../config/Loader.js"

const usualContextTokens = 2500
const bytesPerToken = 4

export const codex: LoadingDialect = {
  name: "codex",
  events: words(`
    SessionStart SessionEnd UserPromptSubmit PreToolUse PermissionRequest PostToolUse Stop Interrupt SubagentStart
    SubagentStop PreCompact PostCompact`),
  absentEvents: [],
  unmatchedEvents: words("UserPromptSubmit Stop Interrupt"),
  handlerFields: words(`
    type command commandWindows server tool input timeout timeoutSec onFailure async statusMessage
    additionalContextLimit`),
  ...config,
  loadUsual: (loader) => config.loadUsual(codex, loader),
  addSettings: (loader, files, source) => config.addSettings(codex, loader, files, source),
  present,
  envelope,
  action,
  transcript,
  read,
  shorten: (text, { handler }) => {
    const limit = (handler.additionalContextLimit ?? usualContextTokens) * bytesPerToken
    const { head, tail, omittedBytes } = headAndTail(text, limit || Infinity)
    if (omittedBytes === 0) return undefined
    return (file) => `${head}\n[… ${omittedBytes} bytes left out …]\n${tail}\nThe whole text is saved in ${file}`
  },
  traits: {
    manifestAddsHooks: false,
    runsDuplicatesOnce: false,
    replyOrder: "config",
    asyncHandshake: false,
    lateMessagesReachModel: false,
    maxBackground: 8
  }
}
