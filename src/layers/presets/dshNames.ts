import * as Predicate from "effect/Predicate"

export const dshPrefix = "@deepseek-ai/dsh-"

/** dsh's built-ins that Bridle has no counterpart of. */
const lacking: ReadonlySet<string> = new Set([
  "agent-tool-presentation",
  "command-goal",
  "goal",
  "goal-round-driver",
  "pwsh-local",
  "pwsh-sandbox",
  "schedule",
  "session-reference",
  "time-context",
  "tmux-context",
  "tool-goal",
  "tool-pwsh",
  "tool-pwsh-persistent",
  "tool-ralph",
  "tool-workflow",
  "web-search-deepseek",
  "web-search-perplexity",
  "workflow-worker-thread"
])

/** Rows that give dsh's tools a terminal, a file system or a registry. Bridle's tools get these from the host. */
const plumbing: ReadonlySet<string> = new Set([
  "fs-local",
  "jobs-local",
  "skill",
  "subagent",
  "terminal",
  "terminal-bash",
  "token-meter",
  "web",
  "web-fetch-http"
])

export const isPlumbing = (name: string): boolean => plumbing.has(name)

export const isLacking = (name: string): boolean => lacking.has(name)

/** A subagent that is another vendor's program. */
export const isForeignSubagent = (name: string, config: unknown): boolean =>
  name === "tool-subagent" &&
  Predicate.hasProperty(config, "provider") &&
  (config.provider === "codex" || config.provider === "claude-code")

export const writtenForCordis =
  "This is a Cordis plugin, written for dsh, and Bridle cannot run it. " +
  'To port it, see "Porting a Cordis plugin" in Bridle\'s docs/coming-from-dsh.md.'
