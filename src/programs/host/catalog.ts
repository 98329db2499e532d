import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Plugin from "../../services/Plugin.js"
import { PluginCatalog } from "../../services/PluginCatalog.js"

const hooks = (row: "claudeCode" | "codex" | "skills") => async () => ({
  plugin: (await import("../../layers/hooks/plugins.js"))[row]
})

const search = (row: "brave" | "exa" | "searxng") => async () => ({
  plugin: (await import("../../layers/plugins/web/searchProviders.js"))[row]
})

const builtIns: Readonly<Record<string, () => Promise<{ readonly plugin: Plugin.Any }>>> = {
  "agent-instructions": () => import("../../layers/plugins/instructions/Instructions.js"),
  "skill-filesystem": () => import("../../layers/plugins/skills/SkillFiles.js"),
  "tool-skill": () => import("../../layers/plugins/skills/SkillTool.js"),
  "tool-web": () => import("../../layers/plugins/web/WebTools.js"),
  "web-search-brave": search("brave"),
  "web-search-exa": search("exa"),
  "web-search-searxng": search("searxng"),
  "saved-plugin": () => import("../../layers/dynamic/tools/SavedPlugin.js"),
  "tool-todo": () => import("../../layers/plugins/todo/TodoTool.js"),
  "plan-mode": () => import("../../layers/plugins/plan/PlanMode.js"),
  "compaction-basic": () => import("../../layers/plugins/compaction/AutoCompaction.js"),
  "command-compact": () => import("../../layers/plugins/compaction/CompactCommand.js"),
  "compaction-tool-result-pruner": () => import("../../layers/plugins/compaction/ResultPruner.js"),
  "tool-ask-user": () => import("../../layers/plugins/questions/AskUser.js"),
  "tool-subagent": () => import("../../layers/plugins/subagents/Subagent.js"),
  "tool-subagent-control": () => import("../../layers/plugins/subagents/SubagentControl.js"),
  "tool-subagent-control/list-agents": async () => ({
    plugin: (await import("../../layers/plugins/subagents/SubagentControl.js")).listPlugin
  }),
  checkpoints: () => import("../../layers/plugins/checkpoints/Checkpoints.js"),
  commands: () => import("../../layers/plugins/commands/Commands.js"),
  "hooks-claude-code": hooks("claudeCode"),
  "hooks-codex": hooks("codex"),
  "hooks-skills": hooks("skills"),
  "mcp-client": () => import("../../layers/mcp/McpClient.js"),
  "mcp-config": () => import("../../layers/mcp/McpConfig.js"),
  "mcp-resources": () => import("../../layers/mcp/McpResources.js"),
  persona: () => import("../../layers/plugins/persona/Persona.js"),
  "tool-bash": () => import("../../layers/plugins/bash/Bash.js"),
  "tool-bash-persistent": () => import("../../layers/plugins/bash/PersistentBash.js"),
  "tool-cordis": () => import("../../layers/dynamic/tools/ToolCordis.js"),
  "tool-fs": () => import("../../layers/plugins/files/Files.js"),
  "tool-fs-search": () => import("../../layers/plugins/search/Search.js"),
  "tool-jobs": () => import("../../layers/plugins/jobs/JobTools.js"),
  "tool-str-replace-editor": () => import("../../layers/plugins/files/Editor.js")
}

export const layer: Layer.Layer<PluginCatalog> = Layer.sync(PluginCatalog, () => ({
  builtIns: new Map(
    Object.entries(builtIns).map(([name, load]) => [name, Effect.map(Effect.promise(load), ({ plugin }) => plugin)])
  )
}))
