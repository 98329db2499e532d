import { acp } from "./commands/acp.js"
import { chat } from "./commands/chat.js"
import { completions } from "./commands/completions.js"
import { demo } from "./commands/demo.js"
import { doctor } from "./commands/doctor.js"
import { hooks } from "./commands/hooks.js"
import { inbox } from "./commands/inbox.js"
import { login } from "./commands/login.js"
import { mcp } from "./commands/mcp.js"
import { models } from "./commands/models.js"
import { presets } from "./commands/presets.js"
import { run } from "./commands/run.js"
import { schedules } from "./commands/schedules.js"
import { serve } from "./commands/serve.js"
import { sessions } from "./commands/sessions.js"
import { trust } from "./commands/trust.js"
import { webhooks } from "./commands/webhooks.js"
import { type Command, group } from "./parsing/command.js"

export const root: Command = group({
  name: "bridle",
  summary: "Bridle runs agent sessions, with a sandbox, approvals, MCP servers and hooks.",
  commands: [
    run,
    inbox,
    demo,
    login,
    models,
    presets,
    sessions,
    mcp,
    hooks,
    acp,
    serve,
    webhooks,
    schedules,
    trust,
    doctor,
    completions,
    chat
  ]
})

/** Runs when no command is named. */
export const fallback: Command = chat
