import * as Effect from "effect/Effect"
import type { Scene } from "./Scene.js"

const guard = [
  'import { readFileSync } from "node:fs"',
  'const { tool_name, tool_input } = JSON.parse(readFileSync(0, "utf8"))',
  'if (tool_input.file_path.endsWith(".env")) {',
  '  const verdict = { permissionDecision: "deny", permissionDecisionReason: `No ${tool_name} of .env. Use .env.example.` }',
  '  console.log(JSON.stringify({ hookSpecificOutput: { hookEventName: "PreToolUse", ...verdict } }))',
  "}\n"
].join("\n")

const handler = { type: "command", command: process.execPath, args: ["${CLAUDE_PROJECT_DIR}/.claude/hooks/guard.mjs"] }

export const hookGuard: Scene = {
  title: "Keep your Claude Code hooks",
  play: Effect.fnUntraced(function* (stage) {
    yield* stage.write({
      ".env": "DATABASE_PASSWORD=not-for-the-model\n",
      ".env.example": "DATABASE_PASSWORD=\n",
      ".claude/hooks/guard.mjs": guard,
      ".claude/settings.json": JSON.stringify({ hooks: { PreToolUse: [{ matcher: "Read|Edit", hooks: [handler] }] } })
    })
    yield* stage.say(
      "This project's .claude/settings.json has a guard for Read and Edit. --hooks claude-code loads it."
    )
    const session = yield* stage.open({
      flags: { hooks: ["claude-code"], trustWorkspace: true },
      script: [
        { tool: "read", input: { file_path: ".env" } },
        { tool: "read", input: { file_path: ".env.example" } },
        "The app needs one setting, DATABASE_PASSWORD. A hook kept me from reading its value."
      ]
    })
    yield* stage.ask(session, "Which settings does the app need?")
  })
}
