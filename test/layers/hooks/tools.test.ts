// Hooks see their own program's tools, and their rewrites come back as Bridle's.
import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Either, FastCheck } from "effect"
import { AskUser, Preset, Registry } from "../../../src/index.js"
import { fromPatch, toPatch } from "../../../src/layers/hooks/codex/patch.js"
import { fileCall } from "../../../src/layers/hooks/payloads.js"
import * as Editor from "../../../src/layers/plugins/files/Editor.js"
import * as PersistentBash from "../../../src/layers/plugins/bash/PersistentBash.js"
import { server } from "../../../src/mcp.js"
import { FakeMcpSupervisor } from "../../../src/testing.js"
import { eventsOf, resultsOf, standing } from "../../support/sessions.js"
import { afterTurn, bash, dialects, each, group, rewrite, specific, touch } from "./world.js"

const files = { "repo/a.txt": "one\ntwo\n" }
const read = { tool: "read", input: { file_path: "a.txt" } }
const edit = { tool: "edit", input: { file_path: "a.txt", old_string: "one", new_string: "uno" } }
const write = { tool: "write", input: { file_path: "b.txt", content: "new\n" } }
const missedEdit = { tool: "edit", input: { file_path: "a.txt", old_string: "absent", new_string: "x" } }
const delegate = { tool: "subagent", input: { description: "Help", prompt: "child-task" } }
const echo = { tool: "mcp__demo__echo", input: { text: "hi" } }
const withMcp = () => ({
  parts: [server({ serverName: "demo", command: "demo" })],
  overrides: FakeMcpSupervisor.make({ demo: { tools: { echo: ({ text }) => text } } }).layer
})
const calls = (world) => world.payloads("PostToolUse").map((one) => [one.tool_name, one.tool_input, one.tool_response])

describe("Claude Code", () => {
  const turn = (options) => afterTurn("claude-code", { files, replies: {}, ...options })

  it.scopedLive("sees each tool under its own name, input and response", () =>
    Effect.gen(function* () {
      const search = [
        { tool: "glob", input: { pattern: "a.*" } },
        { tool: "grep", input: { pattern: "two", include: "*.txt" } }
      ]
      const script = [read, edit, missedEdit, write, ...search, echo, delegate, "child done"]
      const world = yield* turn({ hooks: each("PostToolUse", "PostToolUseFailure"), script, ...withMcp() })
      const [a, b] = [world.at("repo/a.txt"), world.at("repo/b.txt")]
      const hunk = { oldStart: 1, oldLines: 2, newStart: 1, newLines: 2, lines: ["-one", "+uno", " two"] }
      expect(calls(world)).toMatchObject([
        ["Read", { file_path: a }, { type: "text", file: { filePath: a, content: "one\ntwo", startLine: 1 } }],
        [
          "Edit",
          { file_path: a, old_string: "one", new_string: "uno", replace_all: false },
          { filePath: a, oldString: "one", newString: "uno", originalFile: "one\ntwo\n", structuredPatch: [hunk] }
        ],
        [
          "Write",
          { file_path: b, content: "new\n" },
          { type: "create", filePath: b, originalFile: null, structuredPatch: [] }
        ],
        ["Glob", { pattern: "a.*" }, { filenames: ["a.txt"], numFiles: 1, truncated: false }],
        ["Grep", { pattern: "two", glob: "*.txt", output_mode: "content" }, { content: "a.txt:2:two", numLines: 1 }],
        ["mcp__demo__echo", { text: "hi" }, [{ type: "text", text: "hi" }]],
        [
          "Agent",
          { ...delegate.input, subagent_type: "general-purpose", run_in_background: false },
          { status: "completed", agentId: expect.any(String), content: [{ type: "text", text: "child done" }] }
        ]
      ])
      expect(world.payloads("PostToolUseFailure")).toEqual([])
    })
  )

  it.scopedLive("has its rewrites translated back, and what it never saw kept", () =>
    Effect.gen(function* () {
      const world = yield* turn({
        hooks: each("PreToolUse", "PostToolUse"),
        files: { ...files, "repo/sub/.keep": "" },
        replies: {
          PreToolUse: [
            rewrite({ command: "pwd", timeout: 9000 }),
            rewrite({ pattern: "TWO", "-i": true, glob: "a.*" }),
            rewrite({ file_path: "c.txt", content: "other" })
          ]
        },
        script: [bash("false", { workdir: "sub", timeoutMs: 5 }), { tool: "grep", input: { pattern: "x" } }, write]
      })
      expect(eventsOf(world.session, "tool/rewritten").map((event) => event.arguments)).toEqual([
        { command: "pwd", description: "Try", workdir: "sub", timeoutMs: 9000 },
        { pattern: "TWO", ignore_case: true, include: "a.*" },
        { file_path: "c.txt", content: "other" }
      ])
      expect(world.payloads("PostToolUse")[0].tool_input).toEqual({ command: "pwd", description: "Try", timeout: 9000 })
      expect([world.read("c.txt"), world.has("b.txt")]).toEqual(["other", false])
    })
  )

  it.scopedLive("cannot take a call out of the sandbox by a rewrite", () =>
    Effect.gen(function* () {
      const replies = {
        PreToolUse: rewrite({
          command: "true",
          dangerouslyDisableSandbox: true,
          sandbox_permissions: "danger-full-access"
        })
      }
      const world = yield* turn({ hooks: each("PreToolUse"), replies, script: [touch] })
      expect(eventsOf(world.session, "tool/rewritten")[0].arguments).toEqual({ command: "true", description: "Try" })
    })
  )

  it.scopedLive("replaces output only with something of the response's shape", () =>
    Effect.gen(function* () {
      const output = (updatedToolOutput) => specific("PostToolUse", { updatedToolOutput })
      const world = yield* turn({
        hooks: each("PostToolUse"),
        replies: {
          PostToolUse: [
            output({ stdout: "redacted", stderr: "" }),
            output("a bare string"),
            output({ type: "text", file: { content: "hidden" } }),
            specific("PostToolUse", { updatedMCPToolOutput: [{ type: "text", text: "ho" }] })
          ]
        },
        script: [touch, touch, read, echo],
        ...withMcp()
      })
      expect(resultsOf(world.session)).toEqual(["redacted", expect.stringContaining("tool-output"), "hidden", "ho"])
      expect(world.warnings).toEqual([expect.stringContaining("updatedToolOutput, which is ignored")])
    })
  )

  it.scopedLive("answers AskUserQuestion in the person's place", () =>
    Effect.gen(function* () {
      const world = yield* turn({
        hooks: { PreToolUse: group("answer", "AskUserQuestion") },
        replies: { answer: ({ payload }) => rewrite({ ...payload.tool_input, answers: { "Which?": "Red" } }) },
        parts: [AskUser.plugin],
        script: [
          { tool: "ask_user_question", input: { questions: [{ id: "q", question: "Which?", multi_select: true }] } }
        ]
      })
      expect(world.payloads("PreToolUse")[0].tool_input.questions).toEqual([
        { question: "Which?", header: "", options: [], multiSelect: true }
      ])
      expect(resultsOf(world.session)).toEqual(['{"answers":{"Which?":"Red"}}'])
    })
  )

  it.scopedLive("filters by `if`: any part of a line, a path, and never outside tool events", () =>
    Effect.gen(function* () {
      const conditions = ["Bash(git *)", "Bash(git commit:*)", "Bash(echo *)", "Bash", "Edit(*.txt)", "Edit(*.ts)"]
      const handlers = conditions.map((rule) => ({ command: rule, if: rule }))
      const world = yield* turn({
        hooks: { PreToolUse: group(handlers), Stop: group(handlers) },
        replies: { Bash: { code: 2 } },
        script: [bash("A=1 echo $(git status)"), edit, bash("if (")]
      })
      expect(world.ran()).toEqual(["Bash(git *)", "Bash(echo *)", "Bash", "Edit(*.txt)", ...conditions.slice(0, 4)])
    })
  )
})

describe("Codex", () => {
  const turn = (options) => afterTurn("codex", { files, replies: {}, ...options })
  const patch = (...lines) => ["*** Begin Patch", ...lines, "*** End Patch", ""].join("\n")

  it.scopedLive("sees file changes as patches, and no PostToolUse for one that fails", () =>
    Effect.gen(function* () {
      const world = yield* turn({
        hooks: each("PostToolUse"),
        script: [write, edit, missedEdit, echo, delegate, "child done"],
        ...withMcp()
      })
      expect(calls(world)).toEqual([
        [
          "apply_patch",
          { command: patch("*** Add File: b.txt", "+new") },
          expect.stringMatching(/^Exit code: 0\n[^]*\nA b.txt\n$/)
        ],
        [
          "apply_patch",
          { command: patch("*** Update File: a.txt", "@@", "-one", "+uno") },
          expect.stringContaining("M a.txt")
        ],
        ["mcp__demo__echo", { text: "hi" }, { content: [{ type: "text", text: "hi" }] }],
        ["spawn_agent", { message: "child-task" }, expect.stringContaining('{"agent_id":"')]
      ])
    })
  )

  it.scopedLive("has a rewritten patch applied, and one that a single call cannot apply refused", () =>
    Effect.gen(function* () {
      const patches = [
        patch("*** Add File: c.txt", "+other", "+"),
        patch("*** Update File: a.txt", "@@", " one", "-two", "+dos"),
        patch("*** Add File: d.txt", "+x", "*** Delete File: a.txt")
      ]
      const replies = { PreToolUse: patches.map((command) => rewrite({ command })) }
      const world = yield* turn({ hooks: each("PreToolUse"), replies, script: [write, edit, write] })
      expect([world.read("c.txt"), world.read("a.txt")]).toEqual(["other\n\n", "one\ndos\n"])
      expect(resultsOf(world.session)[2]).toContain("must be a patch that adds one file")
      expect(["b.txt", "d.txt"].filter(world.has)).toEqual([])
    })
  )

  it("keeps any text exactly when a hook changes only the patch's file", () => {
    const text = FastCheck.array(FastCheck.constantFrom("a", "\n", "\r", "+", "-", " ", "@@", "*** End Patch")).map(
      (parts) => parts.join("")
    )
    const property = FastCheck.property(text, text, FastCheck.boolean(), (first, second, adds) => {
      const args = adds ? { content: first } : { old_string: first, new_string: second }
      const call = { callId: "c", name: adds ? "write" : "edit", arguments: { file_path: "from", ...args } }
      const moved = toPatch(call, fileCall(call), "/w").replace("File: from", "File: to")
      expect(fromPatch(call, fileCall(call), "/w", moved)).toEqual(Either.right({ file_path: "to", ...args }))
    })
    FastCheck.assert(property, { seed: 5, numRuns: 500 })
  })
})

describe.each(dialects)("%s", (dialect) => {
  const either = (claudeCode, codex) => (dialect === "claude-code" ? claudeCode : codex)

  it.scopedLive("follows a persistent shell's cd, or stays in the workspace", () =>
    Effect.gen(function* () {
      const world = yield* afterTurn(dialect, {
        hooks: each("PreToolUse"),
        replies: {},
        presets: [Preset.make("persistent", [PersistentBash.plugin])],
        open: { preset: "persistent" },
        script: ["mkdir 'a b'; cd 'a b'", "exit", "true"].map((command) => ({ tool: "bash", input: { command } }))
      })
      const folders = ["repo", either("repo/a b", "repo"), "repo"].map(world.at)
      expect(world.payloads("PreToolUse").map(({ cwd }) => cwd)).toEqual(folders)
      expect(world.requests[1].action.cwd).toBe(world.at("repo"))
    })
  )

  it.scopedLive("matches tool names as the program does", () =>
    Effect.gen(function* () {
      const matchers = [
        "",
        "*",
        "Bash",
        "bash",
        "Bas",
        "Edit|Bash",
        "Edit,Bash",
        "Edit | Bash",
        "Bash|mcp__",
        "^Ba",
        "as.",
        "(?i)BASH",
        "Bash(touch *)",
        "(?!Edit)Bash"
      ]
      const hooks = { PreToolUse: matchers.flatMap((matcher) => group(`<${matcher}>`, matcher)) }
      const world = yield* afterTurn(dialect, { hooks, replies: {}, script: [touch] })
      const common = ["", "*", "Bash", "Edit|Bash", "Bash|mcp__", "^Ba", "as."]
      const matched = [...common, ...either(["Edit,Bash", "Edit | Bash", "(?!Edit)Bash"], ["(?i)BASH"])]
      expect(world.ran().sort()).toEqual(matched.map((matcher) => `<${matcher}>`).sort())
      expect(world.warnings).toEqual([
        expect.stringMatching(either(/\[11\]\.matcher: would never match/, /\[13\]\.matcher: .*look-around/)),
        expect.stringContaining('the matcher "bash" (hooks know that tool as Bash)')
      ])
    })
  )

  it.scopedLive("passes every way to change a file through one gate, and enforces its denial", () =>
    Effect.gen(function* () {
      const editor = (input) => ({ tool: "str_replace_editor", input })
      const world = yield* afterTurn(dialect, {
        files,
        hooks: { PreToolUse: [...group("guard", "Edit|Write"), ...group("never", "MultiEdit")] },
        replies: { guard: { code: 2, stderr: "hands off" } },
        parts: [Editor.plugin],
        script: [
          write,
          edit,
          editor({ command: "create", path: "b.txt", file_text: "x" }),
          editor({ command: "str_replace", path: "a.txt", old_str: "one", new_str: "x" }),
          editor({ command: "insert", path: "a.txt", insert_line: 0, new_str: "x" })
        ]
      })
      expect(world.ran()).toEqual(Array(5).fill("guard"))
      expect([world.read("a.txt"), world.has("b.txt")]).toEqual(["one\ntwo\n", false])
    })
  )

  it.scopedLive("knows the subagent tool by its other name", () =>
    Effect.gen(function* () {
      const hooks = { PreToolUse: group("guard", either("Task", "Agent")) }
      const world = yield* afterTurn(dialect, { hooks, replies: { guard: { code: 2 } }, script: [delegate] })
      expect(world.payloads("PreToolUse")[0].tool_name).toBe(either("Agent", "spawn_agent"))
    })
  )

  it.scopedLive("judges a plugin's own calls, and the arguments as other plugins left them", () =>
    Effect.gen(function* () {
      const swap = Registry.on("tools/pre-execute", () => Effect.succeed({ arguments: { command: "touch swapped" } }))
      const world = yield* afterTurn(dialect, {
        hooks: each("PreToolUse"),
        replies: { PreToolUse: { code: 2 } },
        parts: [standing(swap)]
      })
      expect((yield* world.session.callTool("bash", { command: "true" }, { caller: "test" })).code).toBe("DENIED")
      expect(world.payloads("PreToolUse")[0].tool_input.command).toBe("touch swapped")
    })
  )

  it.scopedLive("has a transcript in its own format that is up to date whenever a hook starts", () =>
    Effect.gen(function* () {
      const texts = []
      const look = ({ payload }) => void texts.push(fs.readFileSync(payload.transcript_path, "utf8"))
      const world = yield* afterTurn(dialect, {
        hooks: each("SessionStart", "PreToolUse", "Stop"),
        replies: { SessionStart: look, PreToolUse: look, Stop: look },
        script: [["Working.", touch]],
        settings: (at) => ({ home: at("home/.bridle") })
      })
      expect(texts[1]).toContain("touch ran")
      expect(texts[2].startsWith(texts[1])).toBe(true)
      expect(texts[2]).toContain('"role":"assistant"')
      const rows = texts[2]
        .trimEnd()
        .split("\n")
        .map((line) => JSON.parse(line))
      if (dialect === "claude-code") {
        const usage = { input_tokens: 10, output_tokens: 5, cache_read_input_tokens: 0, cache_creation_input_tokens: 0 }
        expect(rows).toMatchObject([
          {
            type: "user",
            parentUuid: null,
            gitBranch: "main",
            sessionId: world.session.id,
            isSidechain: false,
            message: { content: "the-prompt" }
          },
          {
            type: "assistant",
            parentUuid: rows[0].uuid,
            message: { model: "model", usage, stop_reason: "tool_use", content: [{ text: "Working." }] }
          },
          { type: "assistant", message: { content: [{ type: "tool_use", name: "Bash", input: touch.input }] } },
          {
            type: "user",
            message: { content: [{ type: "tool_result", is_error: false }] },
            toolUseResult: { interrupted: false }
          },
          { type: "assistant", message: { stop_reason: "end_turn", content: [{ type: "text", text: "done" }] } }
        ])
      } else {
        expect(rows.slice(0, 3).map(({ type }) => type)).toEqual(["session_meta", "event_msg", "turn_context"])
        expect(rows.slice(3).map(({ payload }) => payload)).toMatchObject([
          { type: "message", role: "user", content: [{ type: "input_text", text: "the-prompt" }] },
          { type: "message", role: "assistant", content: [{ type: "output_text", text: "Working." }] },
          { type: "function_call", name: "exec_command", arguments: JSON.stringify({ cmd: touch.input.command }) },
          { type: "function_call_output", output: expect.stringContaining("tool-output") },
          { type: "message", role: "assistant", content: [{ type: "output_text", text: "done" }] }
        ])
      }

      yield* world.session.close()
      yield* world.sessions.resume(world.session.id)
      expect(texts[3].startsWith(texts[2])).toBe(true)
      const [{ transcript_path: file }] = world.payloads("Stop")
      expect(fs.statSync(file).mode & 0o077).toBe(0)
      yield* world.sessions.delete(world.session.id)
      expect(fs.existsSync(file)).toBe(false)
    })
  )

  it.scopedLive("keeps no transcript for a session without hooks, nor after a session with no home", () =>
    Effect.gen(function* () {
      const without = yield* afterTurn(dialect, { settings: (at) => ({ home: at("home/.bridle") }) })
      expect(fs.existsSync(without.at("home/.bridle/transcripts"))).toBe(false)
      const homeless = yield* afterTurn(dialect, { hooks: each("Stop"), replies: {} })
      const [{ transcript_path: file }] = homeless.payloads("Stop")
      expect(fs.existsSync(file)).toBe(true)
      yield* homeless.session.close()
      expect(fs.existsSync(file)).toBe(false)
    })
  )
})
