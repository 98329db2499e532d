// The flags that several commands share.
import {
  choiceFlag,
  dollarsFlag,
  type FlagValues,
  integerFlag,
  repeatedChoiceFlag,
  repeatedTextFlag,
  switchFlag,
  textFlag
} from "./parsing/options.js"

export const jsonFlag = switchFlag("json", "Print JSON.")

export const database = textFlag(
  "database",
  "URL",
  "Use this PostgreSQL database, which several machines can share. Default: $BRIDLE_DATABASE_URL."
)

export const placeFlags = {
  cwd: textFlag("cwd", "DIR", "The workspace. Default: the current folder."),
  profile: textFlag("profile", "FILE", "The profile. Default: $BRIDLE_HOME/profile.yml.")
}

export const trustFlags = {
  trustWorkspace: switchFlag(
    "trust-workspace",
    "For this run, load the workspace's hooks, MCP servers and presets as they are now."
  )
}

export const presetRootFlags = {
  presetRoots: repeatedTextFlag("preset-root", "DIR", "Also look for presets in this folder.")
}

export const extensionFlags = {
  mcpConfig: repeatedTextFlag("mcp-config", "FILE", "Load the MCP servers of this file."),
  hooks: repeatedChoiceFlag("hooks", ["claude-code", "codex"], "Load the hooks of claude-code or of codex.", "PROGRAM"),
  pluginDirs: repeatedTextFlag(
    "plugin-dir",
    "DIR",
    "Load a Claude Code or Codex plugin: its folder, or NAME@MARKETPLACE if it is installed."
  )
}

/** For every command that runs sessions. */
export const hostFlags = {
  model: textFlag(
    "model",
    "PROVIDER/NAME",
    "Providers: anthropic, openai, google, deepseek, openrouter, ollama, openai-compatible. Default: $BRIDLE_MODEL."
  ),
  baseUrl: textFlag("base-url", "URL", "The provider's address."),
  preset: textFlag("preset", "ID", "Default: standard."),
  ...presetRootFlags,
  permission: textFlag("permission", "NAME", "read-only, workspace-write (the default) or danger-full-access."),
  sandbox: choiceFlag(
    "sandbox",
    ["read-only", "workspace-write", "danger-full-access"],
    "The sandbox alone, with the same three names.",
    "MODE"
  ),
  approval: choiceFlag("approval", ["ask", "never"], "With never, whatever would ask is refused."),
  network: choiceFlag("network", ["on", "off"], "Whether sandboxed commands reach the network."),
  allowDomains: repeatedTextFlag(
    "allow-domain",
    "HOST[:PORT]",
    'Limit commands and the web tools to hosts such as "*.example.com".'
  ),
  git: choiceFlag("git", ["read", "ask", "write"], "Whether sandboxed commands may write to git. Default: ask."),
  addDirs: repeatedTextFlag("add-dir", "DIR", "Let sandboxed commands and the file tools write in this folder too."),
  allow: repeatedTextFlag("allow", "RULE", 'Run matching calls unasked, such as "mcp__docs__*".'),
  ask: repeatedTextFlag("ask", "RULE", 'Ask about matching calls, such as "edit(src/**)".'),
  deny: repeatedTextFlag("deny", "RULE", 'Refuse matching calls, such as "bash(git push*)".'),
  ...extensionFlags,
  ...trustFlags,
  maxSteps: integerFlag("max-steps", [1, Infinity], "The most steps in a turn."),
  maxCost: dollarsFlag("max-cost", "The most that a session may cost, over its whole life."),
  ...placeFlags
}

export type HostFlags = FlagValues<typeof hostFlags>

export const resumeFlags = {
  resume: textFlag("resume", "ID", "Go on with that session. If its folder has moved, add --cwd."),
  continue: switchFlag("continue", "Go on with this workspace's latest session.")
}

export type ResumeFlags = FlagValues<typeof resumeFlags>
