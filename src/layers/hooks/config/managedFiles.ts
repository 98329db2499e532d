import type { HookDialect } from "../../../services/HookRunner.js"

const claudeCode = process.platform === "darwin" ? "/Library/Application Support/ClaudeCode" : "/etc/claude-code"

/** Where an administrator puts each program's policy. It is a module of its own so that tests can replace it. */
export const managedFiles: Readonly<Record<HookDialect, ReadonlyArray<string>>> = {
  "claude-code": [`${claudeCode}/managed-settings.json`, `${claudeCode}/managed-settings.d`],
  codex: ["/etc/codex/requirements.toml"]
}
