import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import { describe, expect, it } from "vitest"
import { chatServer, textOfMessage } from "../support/chatServer.js"
import { jsonLines, makeWorld, modelFlags, toolResults } from "../support/cli.js"
import type { Body, Part } from "../support/modelServer.js"
import { systemProgram } from "../support/systemProgram.js"

const sandboxed = process.platform === "darwin" || systemProgram("bwrap", "apt install bubblewrap") !== undefined
const bash = (command: string) => ({ tool: "bash", input: { command, description: "Run it" } })
const toolsOf = ({ tools }: Body): Array<string> => tools.map((tool: Body) => tool.function.name)

describe.skipIf(!sandboxed)("the standard agent", () => {
  it("finishes a 300-step task in a small window, through compactions and a kill", async () => {
    const modules = Array.from({ length: 74 }, (_, n) => `src/m${n}.mjs`)
    const padding = "// A line of the kind that makes a source file long.\n".repeat(25)
    const world = makeWorld({
      "workspace/AGENTS.md": "Never touch the lockfile.",
      ...Object.fromEntries(modules.map((file) => [`workspace/${file}`, `${padding}export const oldName = 1\n`]))
    })
    const git = (...args: Array<string>) =>
      execFileSync("git", args, { cwd: world.workspace, env: world.env, encoding: "utf8" })
    git("init", "--quiet")
    git("add", ".")

    const todo = (status: string) => ({
      tool: "todo_write",
      input: { todos: [{ content: "Rename everywhere", status }] }
    })
    const steps: Array<Part | Array<Part>> = modules.flatMap((file_path, n) => [
      n % 8 === 0 ? { tool: "grep", input: { pattern: "oldName", path: file_path } } : todo("in_progress"),
      [
        { tool: "read", input: { file_path } },
        { tool: "read", input: { file_path: "AGENTS.md" } }
      ],
      { tool: "edit", input: { file_path, old_string: "oldName", new_string: "newName" } },
      n % 8 === 0 ? bash(`git diff -- ${file_path}`) : { tool: "read", input: { file_path } }
    ])
    steps.splice(160, 0, bash("echo once >> started; sleep 600"))
    steps.push(bash("! grep -r oldName src"), todo("completed"), "Renamed in 74 files.")
    expect(steps).toHaveLength(300)

    let played = 0
    const summary = "The task is to rename oldName to newName, and it is under way."
    const contextWindow = 16_000
    const server = await chatServer((body) => (body.tools ? steps[played++] : summary), { contextWindow })
    const first = world.start(["run", "Rename oldName to newName.", ...modelFlags(server)])
    await expect.poll(() => fs.existsSync(`${world.workspace}/started`), { timeout: 100_000 }).toBe(true)
    first.child.kill("SIGKILL")
    await first.done
    const second = await world.bridle(["run", "Go on.", "--continue", ...modelFlags(server)])
    expect(second).toMatchObject({ code: 0, stdout: "Renamed in 74 files.\n" })

    expect(server.refusals).toEqual([])
    expect(world.read("workspace/started")).toBe("once\n")
    expect(git("diff", "--shortstat")).toContain("74 files changed, 74 insertions(+), 74 deletions(-)")
    const requests = server.requests.filter(({ tools }) => tools)
    expect(requests).toHaveLength(300)
    for (const { messages } of requests) expect(textOfMessage(messages[0])).toContain("Never touch the lockfile.")
    for (const { messages } of requests.slice(0, 161))
      expect(JSON.stringify(messages)).toContain("Rename oldName to newName.")

    const [{ id }] = JSON.parse((await world.bridle(["sessions", "list", "--json"])).stdout)
    const log = jsonLines((await world.bridle(["sessions", "show", id, "--json"])).stdout)
    const ofType = (type: string) => log.filter((event) => event.type === type)
    const killedAt = ofType("turn/end")[0].seq
    expect(ofType("turn/end").map(({ data }) => data.reason.kind)).toEqual(["interrupted", "completed"])
    expect(ofType("compaction/done").filter(({ seq }) => seq < killedAt).length).toBeGreaterThanOrEqual(2)
    expect(ofType("compaction/done").filter(({ seq }) => seq > killedAt).length).toBeGreaterThanOrEqual(2)
    expect(ofType("assistant/message")).toHaveLength(300)
    expect(ofType("tool/result").filter(({ data }) => data.message.isError)).toHaveLength(1)
  })

  it("reads a skill's files in the sandbox, and writes nothing in plan mode even with full access", async () => {
    const world = makeWorld({
      "home/.bridle/skills/lint/SKILL.md": "---\ndescription: Lint\n---\nSee rules.txt",
      "home/.bridle/skills/lint/rules.txt": "the rules",
      "home/.bridle/private": "planted"
    })
    const rules = `${world.bridleHome}/skills/lint/rules.txt`
    const server = await chatServer([
      [
        { tool: "read", input: { file_path: rules } },
        bash(`cat ${rules} ${world.bridleHome}/private`),
        bash("touch by-shell"),
        { tool: "write", input: { file_path: "by-write", content: "" } },
        { tool: "subagent", input: { description: "Try", prompt: "Write a file." } }
      ],
      bash("touch by-subagent"),
      "I could not.",
      "Here is my plan.",
      bash("touch afterwards")
    ])
    const flags = ["--permission", "danger-full-access", ...modelFlags(server)]
    expect((await world.bridle(["run", "/plan Lint it.", ...flags])).stdout).toBe("Here is my plan.\n")
    const [read, cat] = toolResults(server)
    for (const result of [read, cat]) expect(result).toContain("the rules")
    expect(cat).not.toContain("planted")
    await world.bridle(["run", "/plan off", "--continue", ...flags])
    await world.bridle(["run", "Go.", "--continue", ...flags])
    expect(fs.readdirSync(world.workspace)).toEqual(["afterwards"])
  })
})

describe.skipIf(!sandboxed)("presets in dsh's style", () => {
  const row = (name: string, more: object = {}) => ({ id: name, name: `@deepseek-ai/dsh-${name}`, ...more })
  const group = (isolate: object, ...config: Array<object>) => ({ name: "cordis:group", group: true, isolate, config })

  it("runs a full one, with one warning for all that Bridle lacks", async () => {
    const rows = [
      row("persona", { config: { text: "You run on {{model}}." } }),
      ...["agent-instructions", "tool-bash", "tool-fs", "tool-jobs", "tool-skill", "tool-goal"].map((name) =>
        row(name)
      ),
      row("tool-fs-search", { config: { sampleOverCapGlobResults: false } }),
      group({ planMode: true }, row("plan-mode", { config: { section: "Plan." } })),
      group({ compaction: true, toolResultPruner: true }, row("command-compact"), row("compaction-basic")),
      group(
        { workflowEngine: true },
        row("tool-subagent-control"),
        row("tool-subagent-control/list-agents", { id: "list-agents" }),
        row("tool-subagent", { config: { provider: "spawn", toolName: "subagent", backgroundMode: "continuable" } }),
        row("tool-ralph", { config: { maxRounds: 2 } })
      ),
      row("tool-web", { config: { fetch: false } }),
      row("agent-tool-presentation", { config: { mode: "code" } })
    ]
    const world = makeWorld({ "theirs/standard/agent.cordis.yml": rows })
    const server = await chatServer([bash("echo hello")])
    const run = await world.bridle(["run", "Hello.", "--preset-root", "../theirs", ...modelFlags(server)])
    expect(run.code).toBe(0)
    expect(run.stderr.split("\n").filter((line) => line.startsWith("warning"))).toEqual([
      expect.stringMatching(/^(?!.*subagent).*tool-goal.*tool-ralph(?!.*tool-web).*agent-tool-presentation/)
    ])
    expect(textOfMessage(server.requests[0].messages[0])).toContain("You run on openai-compatible/scripted.")
    expect(toolResults(server)[0]).toContain("hello")
  })

  it("keeps a two-tool one's shell between calls, and its fs-local lifts no sandbox", async () => {
    const rows = [
      row("persona", { config: { text: "Help.", complete: true, includeRuntimeContext: false } }),
      group({ terminals: true }, row("terminal"), row("terminal-bash"), row("tool-bash-persistent")),
      group({ fs: true }, row("fs-local", { config: { cwd: "/" } }), row("tool-str-replace-editor"))
    ]
    const world = makeWorld({ "theirs/two/agent.cordis.yml": rows })
    const create = (path: string) => ({
      tool: "str_replace_editor",
      input: { command: "create", path, file_text: "x" }
    })
    const server = await chatServer([
      { tool: "bash", input: { command: "kept=yes" } },
      { tool: "bash", input: { command: 'echo "kept: $kept"' } },
      [create(`${world.workspace}/inside`), create(`${world.home}/outside`)]
    ])
    await world.bridle(["run", "Hello.", "--preset", "two", "--preset-root", "../theirs", ...modelFlags(server)])
    expect(toolsOf(server.requests[0])).toEqual(["bash", "str_replace_editor"])
    expect(textOfMessage(server.requests[0].messages[0])).toBe("Help.")
    expect(toolResults(server)[1]).toContain("kept: yes")
    expect([`${world.workspace}/inside`, `${world.home}/outside`].map(fs.existsSync)).toEqual([true, false])
  })
})
