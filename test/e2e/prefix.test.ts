// Providers cache a request's prefix, and Claude signs its thinking together with it.
import * as path from "node:path"
import { expect, it } from "vitest"
import { anthropicServer } from "../support/anthropicServer.js"
import { makeWorld } from "../support/cli.js"
import { projectRoot } from "../support/files.js"
import type { Body, Reply } from "../support/modelServer.js"
import { png } from "../layers/models/harness.js"

const plain = (value: unknown) => JSON.stringify(value, (key, each) => (key === "cache_control" ? undefined : each))

/** Messages of one role are joined on the wire, so they are compared block by block. */
const blocksOf = ({ messages }: Body) =>
  messages.flatMap(({ role, content }: Body) => content.map((block: Body) => plain([role, block])))

const changesBetween = (before: Body, after: Body) => {
  const later = blocksOf(after)
  return [
    ...["model", "system", "tools"].filter((part) => plain(before[part]) !== plain(after[part])),
    ...(blocksOf(before).every((block: string, index: number) => block === later[index]) ? [] : ["messages"])
  ]
}

const skill = (name: string) => `---\nname: ${name}\ndescription: How to ${name}.\n---\nDo it well.`
const host = `const tool = harness.defineTool({ name: 'shout', description: 'd', execute: () => 'HI' })
return { apply(ctx) { ctx.tools.register(tool) } }`
const hook = [{ hooks: [{ type: "command", command: "echo From a hook: $$" }] }]

it("a long session on Claude changes its prefix only for new tools, a summary or another model", async () => {
  const world = makeWorld({
    "workspace/.git/HEAD": "",
    "workspace/AGENTS.md": "Be kind.",
    "workspace/lib/AGENTS.md": "Use tabs here.",
    "workspace/lib/a.txt": "one",
    "workspace/dot.png": png,
    "home/.claude/skills/deploy/SKILL.md": skill("deploy"),
    "home/.claude/settings.json": { hooks: { SessionStart: hook, UserPromptSubmit: hook } },
    "mcp.json": {
      mcpServers: {
        docs: { command: process.execPath, args: [path.join(projectRoot, "node_modules/.bin/mcp-server-everything")] }
      }
    }
  })
  let scene = ""
  let script: Array<Reply> = []
  let last: Body
  const changes: Array<string> = []
  const server = await anthropicServer((body) => {
    // A summary and a subagent are conversations of their own.
    if (/Summarise all of the above|You are now a subagent/.test(plain(body.messages))) return "A report."
    const changed = last === undefined ? [] : changesBetween(last, body)
    if (changed.length > 0) changes.push(`${scene}: ${changed.join(", ")}`)
    last = body
    return script.shift() ?? "Done."
  })
  const common = [
    "--base-url",
    server.baseUrl,
    "--hooks",
    "claude-code",
    "--mcp-config",
    path.join(world.root, "mcp.json")
  ]
  const allowed = ["--allow", "cordis_run", "--allow", "mcp__docs__*"]
  /** Each scene is a new process, so each but the first is a resume as well. */
  const play = async (name: string, args: Array<string>, ...replies: Array<Reply>) => {
    ;[scene, script] = [name, replies]
    const run = await world.bridle(["run", ...common, ...allowed, ...(last ? ["--continue"] : []), ...args], {
      env: { BRIDLE_API_KEY: "k" }
    })
    expect([name, run.code, run.stderr.match(/^ *(✗|error).*/gm), script]).toEqual([name, 0, null, []])
  }
  const call = (tool: string, input: object = {}) => ({ tool, input })

  await play(
    "tools",
    ["--model", "anthropic/claude-sonnet-5-6", "--preset", "cordis", "--permission", "danger-full-access", "Go."],
    [call("read", { file_path: "lib/a.txt" }), call("read", { file_path: "dot.png" })],
    call("write", { file_path: "lib/a.txt", content: "two" }),
    call("todo_write", { todos: [{ content: "Ship", status: "in_progress" }] }),
    call("skill", { name: "deploy" }),
    call("mcp__docs__echo", { message: "hi" }),
    call("bash", { command: "echo 'Be brief.' >> AGENTS.md", description: "Edit", run_in_background: true }),
    call("subagent", { description: "Look", prompt: "Look." })
  )
  world.put({ "workspace/AGENTS.md": "Be quick.", "home/.claude/skills/release/SKILL.md": skill("release") })
  await play("new instructions, skills and permissions", ["--permission", "read-only", "Go."])
  for (const told of ["Be quick.", "How to release.", "Sandbox: read-only", "From a hook"])
    expect(plain(last.messages)).toContain(told)
  await play("plan mode", ["/plan the release"])
  expect(plain(last.messages)).toContain("# Plan mode")
  await play("", ["/plan off"])
  await play(
    "self-modification",
    ["Go."],
    call("cordis_define", {
      plugin: { kind: "new", idPrefix: "loud" },
      name: "Loud",
      purpose: "Shouts.",
      code: { host }
    }),
    call("cordis_run", { pluginId: "loud-1", packageId: "pkg-1", mode: "run" }),
    call("shout")
  )
  await play("the plugin is gone", ["Go."])
  await play("", ["/compact"])
  await play("compaction", ["Go."])
  await play("another model", ["--model", "anthropic/claude-opus-5-6", "Go."])

  expect(changes).toEqual([
    "self-modification: tools",
    "the plugin is gone: tools",
    "compaction: system, messages",
    "another model: model"
  ])
  expect(server.refusals).toEqual([])
}, 120_000)
