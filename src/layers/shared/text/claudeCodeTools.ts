const subagents = ["subagent", "subagent_*"]

/** Claude Code's tool names, each with the names or globs of the tools that do its work here. The first is the nearest. */
export const claudeCodeTools: ReadonlyMap<string, ReadonlyArray<string>> = new Map(
  Object.entries({
    Bash: ["bash"],
    BashOutput: ["job_output", "job_list"],
    KillShell: ["job_kill"],
    Read: ["read", "read_image"],
    Edit: ["edit"],
    MultiEdit: ["edit"],
    Write: ["write"],
    Glob: ["glob"],
    Grep: ["grep"],
    Agent: subagents,
    Task: subagents,
    Skill: ["skill"],
    TodoWrite: ["todo_write"],
    AskUserQuestion: ["ask_user_question"],
    ExitPlanMode: ["exit_plan_mode"],
    WebFetch: ["web_fetch"],
    WebSearch: ["web_search"],
    ListMcpResourcesTool: ["list_mcp_resources"],
    ReadMcpResourceTool: ["read_mcp_resource"]
  })
)

/** A sentence for a model that has called a tool by Claude Code's name, with its leading space. */
export const pointToOwnTool = (name: string, offered: ReadonlyArray<string>): string | undefined => {
  const own = claudeCodeTools.get(name)?.find((each) => offered.includes(each))
  return own && ` Here it is called "${own}".`
}
