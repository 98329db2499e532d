import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Plugin from "../../services/Plugin.js"
import { PluginCatalog } from "../../services/PluginCatalog.js"

const hooks = (row: "claudeCode" | "codex" | "skills") => async () => ({
  plugin: (await import("../../layers/hooks/plugins.js"))[row]
})

const builtIns: Readonly<Record<string, () => Promise<{ readonly plugin: Plugin.Any }>>> = {
  "agent-instructions": () => import("../../layers/instructions/Instructions.js"),
  "skill-filesystem": () => import("../../layers/skills/SkillFiles.js"),
  "tool-skill": () => import("../../layers/skills/SkillTool.js"),
  "tool-todo": () => import("../../layers/todo/TodoTool.js"),
  "plan-mode": () => import("../../layers/plan/PlanMode.js"),
  "compaction-basic": () => import("../../layers/compaction/AutoCompaction.js"),
  "command-compact": () => import("../../layers/compaction/CompactCommand.js"),
  "compaction-tool-result-pruner": () => import("../../layers/compaction/ResultPruner.js"),
  "tool-ask-user": () => import("../../layers/questions/AskUser.js"),
  "tool-subagent": () => import("../../layers/subagents/Subagent.js"),
  commands: () => import("../../layers/commands/Commands.js"),
  "hooks-claude-code": hooks("claudeCode"),
  "hooks-codex": hooks("codex"),
  "hooks-skills": hooks("skills"),
  "mcp-client": () => import("../../layers/mcp/McpClient.js"),
  "mcp-config": () => import("../../layers/mcp/McpConfig.js"),
  "mcp-resources": () => import("../../layers/mcp/McpResources.js"),
  persona: () => import("../../layers/persona/Persona.js"),
  "tool-bash": () => import("../../layers/tools/Bash.js"),
  "tool-bash-persistent": () => import("../../layers/tools/PersistentBash.js"),
  "tool-cordis": () => import("../../layers/dynamic/tools/ToolCordis.js"),
  "tool-fs": () => import("../../layers/tools/Files.js"),
  "tool-fs-search": () => import("../../layers/tools/Search.js"),
  "tool-jobs": () => import("../../layers/jobs/JobTools.js"),
  "tool-str-replace-editor": () => import("../../layers/tools/Editor.js")
}

export const layer: Layer.Layer<PluginCatalog> = Layer.sync(PluginCatalog, () => ({
  builtIns: new Map(
    Object.entries(builtIns).map(([name, load]) => [name, Effect.map(Effect.promise(load), ({ plugin }) => plugin)])
  )
}))
