import * as path from "node:path"
import { type JsonObject, toContent } from "../../services/Message.js"
import type { Occurrence } from "./protocol.js"

export interface Sample {
  /** By Bridle's name for it, or a program's. */
  readonly tool?: string | undefined
  /** Laid over the tool's sample arguments. */
  readonly input?: JsonObject | undefined
  /** The prompt, the tool's output or the model's last words. */
  readonly text?: string | undefined
  /** What matchers see on an event that is not a tool's, such as `resume`. */
  readonly subject?: string | undefined
}

const tools: ReadonlyArray<readonly [names: ReadonlyArray<string>, args: JsonObject]> = [
  [["bash", "Bash"], { command: "echo hello", description: "A sample" }],
  [["read", "Read"], { file_path: "sample.txt" }],
  [["write", "Write", "apply_patch"], { file_path: "sample.txt", content: "hello\n" }],
  [["edit", "Edit"], { file_path: "sample.txt", old_string: "hello", new_string: "goodbye" }],
  [["glob", "Glob"], { pattern: "*.txt" }],
  [["grep", "Grep"], { pattern: "hello" }],
  [["subagent", "Agent", "Task", "spawn_agent"], { description: "A sample", prompt: "Say hello." }],
  [["skill", "Skill"], { name: "sample" }]
]

/** For each event that occurs in Bridle, something that would raise it. */
export const samplesOf = (
  { tool = "bash", input, text = "hello" }: Sample,
  workspace: string
): Map<string, Occurrence> => {
  const [[name = tool], args] = tools.find(([names]) => names.includes(tool)) ?? [[], {}]
  const call = { callId: "call_sample", name, arguments: { ...args, ...input }, access: undefined, caller: undefined }
  const result = { call, executed: true, durationMs: 0, outcome: { content: toContent(text), isError: false } }
  const start = { kind: "start", source: "startup" } as const
  const stop = { kind: "stop", text, active: false, idleBlocks: 0, runningJobs: [] } as const
  const samples: Record<string, Occurrence> = {
    SessionStart: start,
    SessionEnd: { kind: "end", reason: "other" },
    UserPromptSubmit: { kind: "prompt", text },
    UserPromptExpansion: { kind: "expansion", name: "sample", args: text, prompt: text },
    PreToolUse: { kind: "call", call },
    PermissionRequest: { kind: "approval", call },
    PostToolUse: { kind: "result", ...result },
    PostToolUseFailure: { kind: "result", ...result, outcome: { ...result.outcome, isError: true } },
    PostToolBatch: { kind: "batch", calls: [result] },
    Stop: stop,
    StopFailure: { kind: "failure", message: text, error: undefined },
    Interrupt: { kind: "interrupt", cause: "user" },
    SubagentStart: start,
    SubagentStop: stop,
    PreCompact: { kind: "compacting", trigger: "manual", instructions: "" },
    PostCompact: { kind: "compacted", trigger: "manual", summary: text },
    Notification: { kind: "notification", type: "permission_prompt", message: text },
    InstructionsLoaded: { kind: "instructions", path: path.join(workspace, "AGENTS.md"), owner: "project" },
    Elicitation: { kind: "elicitation", server: "sample", message: text, requestedSchema: { type: "object" } },
    ElicitationResult: { kind: "elicited", server: "sample", action: "accept", content: {} }
  }
  return new Map(Object.entries(samples))
}
