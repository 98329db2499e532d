import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { chatServer, textOfMessage } from "../support/chatServer.js"
import { makeWorld, modelFlags, toolResults } from "../support/cli.js"

const on = (command: string, matcher?: string) => [{ matcher, hooks: [{ type: "command", command }] }]
const bash = (command: string) => ({ tool: "bash", input: { command, description: "Run it" } })
const rewritten = {
  hookEventName: "PreToolUse",
  permissionDecision: "allow",
  updatedInput: { command: "echo swapped" }
}

it("a headless run is guarded by both programs' hooks and a plugin's, and a blocked prompt exits with 3", async () => {
  const world = makeWorld({
    "home/.bridle/profile.yml": "hooks: [codex]\npassEnv: { hooks: [GUARD_TOKEN] }\n",
    "home/.codex/config.toml": `[[hooks.PreToolUse]]
matcher = "Bash"
[[hooks.PreToolUse.hooks]]
command = 'if grep -q "git push"; then echo "no pushing $GUARD_TOKEN" >&2; exit 2; fi'
`,
    "workspace/.claude/settings.json": {
      hooks: {
        PreToolUse: on(`echo '${JSON.stringify({ hookSpecificOutput: rewritten })}'`, "Bash"),
        PostToolUse: on("echo broken >&2; exit 1"),
        UserPromptSubmit: on("if grep -q password; then echo 'no passwords' >&2; exit 2; fi")
      }
    },
    // Keeps the turn going until the transcript's last reply has the promised word.
    "loop/hooks/hooks.json": { hooks: { Stop: on('sh "$CLAUDE_PLUGIN_ROOT/stop.sh"') } },
    "loop/stop.sh": `transcript=$(sed 's/.*"transcript_path":"\\([^"]*\\)".*/\\1/')
grep '"role":"assistant"' "$transcript" | tail -n 1 | grep -q FINISHED || echo '{"decision":"block","reason":"Go on."}'`
  })
  const model = await chatServer([bash("echo original"), bash("git push"), "Not yet.", "FINISHED"])
  const flags = [
    ...modelFlags(model),
    "--permission",
    "danger-full-access",
    "--hooks",
    "claude-code",
    "--trust-workspace"
  ]

  const run = await world.bridle(["run", ...flags, "--plugin-dir", "../loop", "Work."], {
    env: { GUARD_TOKEN: "here" }
  })
  expect(run).toMatchObject({ code: 0, stdout: "FINISHED\n" })
  expect(toolResults(model)).toEqual([expect.stringMatching(/^swapped/), expect.stringContaining("no pushing here")])
  expect(textOfMessage(model.requests.at(-1).messages.at(-1))).toBe("Stop hook feedback:\nGo on.")
  expect(run.stderr).toMatch(/warning: The PostToolUse hook .* exited with code 1: broken/)

  const blocked = await world.bridle(["run", ...flags, "My password is 1."])
  expect(blocked).toMatchObject({ code: 3, stderr: expect.stringContaining("no passwords") })
  expect(model.requests).toHaveLength(4)
})

it("hooks list runs nothing, and hooks test runs one event's hooks and no tool", async () => {
  const guard = "if grep -q reset; then echo dangerous >&2; exit 2; fi"
  const world = makeWorld({
    "home/.claude/settings.json": {
      permissions: { deny: ["Read(.env)"] },
      hooks: {
        SessionStart: on("touch started"),
        PreToolUse: [...on(guard, "Bash"), ...on("touch edited", "Edit")],
        Stop: 1
      }
    },
    "mcp.json": { mcpServers: { probe: { command: "touch", args: ["served"] } } }
  })
  const flags = ["--hooks", "claude-code"]
  const [table, json, denied, unknown] = await Promise.all([
    world.bridle(["hooks", "list", ...flags, "--mcp-config", "../mcp.json"]),
    world.bridle(["hooks", "list", "--json", ...flags]),
    world.bridle(["hooks", "test", "PreToolUse", "--command", "touch ran; git reset --hard", ...flags]),
    world.bridle(["hooks", "test", "PreTooluse", ...flags])
  ])
  expect(table.stdout).toMatch(
    /PreToolUse +claude-code +Edit +touch edited +\S+settings\.json\n[^]*Read\(\.env\) +deny/
  )
  expect(table.stderr).toMatch(/^warning: \S+settings\.json: hooks\.Stop: must be a list.*\n$/)
  expect(JSON.parse(json.stdout)[1]).toMatchObject({
    event: "PreToolUse",
    matcher: "Bash",
    handler: guard,
    timeoutMs: 600_000
  })
  expect(denied.stdout).toMatch(
    /"tool_name":"Bash"[^]* deny +2 +dangerous\n.*not run\n\nDecision: deny\nReason: .*dangerous/
  )
  expect(unknown).toMatchObject({ code: 2, stderr: expect.stringContaining('Did you mean "PreToolUse"?') })
  expect(fs.readdirSync(world.workspace)).toEqual([])
  expect(fs.readdirSync(path.join(world.bridleHome, "transcripts"))).toEqual([])
})
