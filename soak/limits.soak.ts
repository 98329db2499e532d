// Each default limit, just past it, through the CLI under a cap on memory and CPU time.
import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { defaultLimits as limits } from "../src/services/Limits.js"
import { chatServer, textOfMessage } from "../test/support/chatServer.js"
import { makeWorld, modelFlags } from "../test/support/cli.js"
import { projectRoot } from "../test/support/files.js"
import type { Body, Reply } from "../test/support/modelServer.js"
import { sendGitHub, startServe } from "../test/support/webhooks.js"
import { report } from "./support/run.js"
import { triageFiles } from "./support/triage.js"

const [maxDataBytes, maxCpuSeconds, maxResidentMb] = [2 ** 31, 60, 1_000]

/** Past either cap the kernel ends the process. The result gives the last figures seen. */
const cap = (pid: number) => {
  execFileSync("prlimit", [`--pid=${pid}`, `--data=${maxDataBytes}`, `--cpu=${maxCpuSeconds}`, "--core=0"])
  const used = { peakMb: 0, cpuSeconds: 0 }
  const timer = setInterval(() => {
    try {
      const [, kB] = /VmHWM:\s+(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))
      const [user, system] = fs.readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13, 15).map(Number)
      Object.assign(used, { peakMb: Math.round(Number(kB) / 1024), cpuSeconds: (user + system) / 100 })
    } catch {
      clearInterval(timer)
    }
  }, 20)
  return (name: string) => {
    report(`limit, ${name}`, used)
    expect(used.peakMb).toBeLessThan(maxResidentMb)
  }
}

interface Case {
  files?: Record<string, unknown>
  args?: Array<string>
  /** By the number of replies so far in that session. */
  replies?: Array<Reply> | (() => Reply)
  code: number
  /** In what the person or the model is told. */
  told: RegExp
}

const preset = (rows: unknown) => ({
  files: { "home/.bridle/presets/p/agent.cordis.yml": rows },
  args: ["--preset", "p"]
})
const padded = (text: string, bytes: number) => text.padEnd(bytes, "\n")
const group = (depth: number) =>
  depth === 0 ? { name: "tool-todo" } : { name: "cordis:group", config: [group(depth - 1)] }
const hook = (command: string, event = "UserPromptSubmit") => ({
  files: { "home/.claude/settings.json": { hooks: { [event]: [{ hooks: [{ type: "command", command }] }] } } },
  args: ["--hooks", "claude-code"]
})
const mcp = (options: string) => ({
  files: {
    "server.mjs": `import { serve } from ${JSON.stringify(path.join(projectRoot, "test/support/mcp/serve.mjs"))}
      const tool = (name) => ({ name: "t" + name, inputSchema: { type: "object" } })
      await serve(${options})`,
    "mcp.json": {
      mcpServers: { big: { command: process.execPath, args: ["server.mjs"], cwd: ".", startup_timeout_sec: 200 } }
    }
  },
  args: ["--mcp-config", "../mcp.json"]
})
const define = (host: string) => ({
  tool: "cordis_define",
  input: { plugin: { kind: "new", idPrefix: "big" }, name: "Big", purpose: "Too big.", code: { host } }
})
const run = (number: number) => ({
  tool: "cordis_run",
  input: { pluginId: `big-${number}`, packageId: `pkg-${number}`, mode: "run" }
})
const dynamic = (...replies: Array<Reply>) => ({ args: ["--preset", "cordis"], replies, code: 0 })
const png = (bytes: number) => Buffer.concat([Buffer.from("89504e470d0a1a0a0000000d49484452", "hex")], bytes)
const tooBig = limits.configFileBytes + 1
const bomb = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`).join("\n")
const deepJson = `${'{"a":'.repeat(50_000)}1${"}".repeat(50_000)}`
const [rewriting, echoing] = [hook("cat ../reply", "PreToolUse"), mcp('{ tools: { echo: () => "ran" } }')]
const count = (length: number) => Array.from({ length }, (_, index) => index + 1)

const cases: Record<string, Case> = {
  "a profile's size": { files: { "home/.bridle/profile.yml": padded("", tooBig) }, code: 2, told: /configFileBytes/ },
  "a preset's size": { ...preset(padded("- name: tool-todo", tooBig)), code: 2, told: /configFileBytes/ },
  "an MCP file's size": { ...mcp(""), files: { "mcp.json": padded("{}", tooBig) }, code: 2, told: /configFileBytes/ },
  "a hook file's size": {
    ...hook(""),
    files: { "home/.claude/settings.json": padded("{}", tooBig) },
    code: 0,
    told: /configFileBytes/
  },
  "groups in groups": { ...preset([group(limits.groupDepth + 1)]), code: 2, told: /groupDepth/ },
  "brackets in brackets": { ...preset("[".repeat(limits.configFileBytes)), code: 2, told: /groupDepth/ },
  aliases: {
    ...preset(`- &a { name: tool-todo }\n${"- *a\n".repeat(limits.yamlAliases + 1)}`),
    code: 2,
    told: /yamlAliases/
  },
  "aliases of aliases": { files: { "home/.bridle/profile.yml": `a0: &a0 [x]\n${bomb}` }, code: 2, told: /yamlAliases/ },
  "a tool's result": {
    replies: [{ tool: "bash", input: { command: `yes | head -c ${limits.toolResultBytes + 1}` } }],
    code: 0,
    told: /bytes left out.* saved in/
  },
  "a tool's result, by far": {
    replies: [{ tool: "bash", input: { command: "yes | head -c 300000000" } }],
    code: 0,
    told: /bytes left out/
  },
  "the nesting of a model's arguments": {
    replies: [{ tool: "bash", input: deepJson }],
    code: 0,
    told: /nest more than/
  },
  "the nesting of a hook's rewrite": {
    files: {
      ...rewriting.files,
      ...echoing.files,
      reply: `{"hookSpecificOutput":{"hookEventName":"PreToolUse","updatedInput":${deepJson}}}`
    },
    args: [...rewriting.args, ...echoing.args],
    replies: [{ tool: "mcp__big__echo" }],
    code: 0,
    told: /nest more than/
  },
  "a hook's output": { ...hook(`yes | head -c ${limits.hookOutputBytes + 1}`), code: 0, told: /hookOutputBytes/ },
  "a hook's endless output": { ...hook("yes"), code: 0, told: /hookOutputBytes/ },
  "an MCP message": {
    ...mcp(`{ tools: { big: () => "x".repeat(${limits.mcpMessageBytes}) } }`),
    replies: [{ tool: "mcp__big__big" }],
    code: 0,
    told: /mcpMessageBytes/
  },
  "an MCP list's pages": {
    ...mcp(`{ methods: { "tools/list": ({ cursor = "0" }) =>
      ({ tools: [tool(cursor)], ...(cursor < ${limits.mcpListPages} && { nextCursor: String(+cursor + 1) }) }) } }`),
    code: 0,
    told: /mcpListPages/
  },
  "an MCP list's entries": {
    ...mcp(`{ methods: { "tools/list": () =>
      ({ tools: Array.from({ length: ${limits.mcpListEntries + 1} }, (_, n) => tool(n)) }) } }`),
    code: 0,
    told: /mcpListEntries/
  },
  "an image": {
    files: { "workspace/big.png": png(limits.imageBytes + 1) },
    replies: [{ tool: "read", input: { file_path: "big.png" } }],
    code: 0,
    told: /imageBytes/
  },
  "a dynamic plugin's source": {
    ...dynamic(define(padded("return () => {}", limits.dynamicSourceBytes + 1))),
    told: /dynamicSourceBytes/
  },
  "a dynamic plugin's memory": {
    ...dynamic(define(`new ArrayBuffer(${limits.dynamicMemoryBytes + 1}); return () => {}`), run(1)),
    told: /dynamicMemoryBytes/
  },
  "a dynamic plugin's computing": { ...dynamic(define("for (;;) {}"), run(1)), told: /dynamicComputeMs/ },
  "dynamic plugins in a session": {
    ...dynamic(
      count(limits.dynamicPlugins).map(() => define("return () => {}")),
      count(limits.dynamicPlugins).map(run),
      define("return () => {}")
    ),
    told: /dynamicPlugins/
  },
  "subagents of subagents": {
    replies: [{ tool: "subagent", input: { description: "Deeper", prompt: "Go deeper." } }],
    code: 0,
    told: /subagentDepth/
  },
  "steps in a turn": {
    files: { "workspace/a": "a" },
    replies: () => ({ tool: "read", input: { file_path: "a" } }),
    code: 3,
    told: /maxSteps|--max-steps/
  }
}

it.each(Object.entries(cases))("%s", async (name, { files, args = [], replies = [], code, told }) => {
  const world = makeWorld(files)
  const results = new Set<string>()
  const model = await chatServer(({ messages }) => {
    model.requests.length = 0
    if (messages.at(-1).role === "tool") results.add(textOfMessage(messages.at(-1)))
    if (typeof replies === "function") return replies()
    return replies[messages.filter(({ role }: Body) => role === "assistant").length] ?? "Done."
  })
  const { child, done } = world.start(["run", ...modelFlags(model), "--allow", "*", ...args, "Go."])
  const check = cap(child.pid)
  const { code: actual, stderr } = await done
  check(name)
  const said = [stderr.slice(-2000), ...results].join("\n").replace(/(y\n)+/g, "")
  expect(actual, said).toBe(code)
  expect(said).toMatch(told)
  expect(stderr).not.toMatch(/^\s+at /m)
  for (const result of results) expect(Buffer.byteLength(result)).toBeLessThanOrEqual(limits.toolResultBytes)
})

it("a webhook's body", async () => {
  const server = await startServe(makeWorld(triageFiles), modelFlags(await chatServer()))
  const check = cap(server.child.pid)
  const send = (bytes: number) => sendGitHub(`${server.webhooks}/github`, padded('{"issue":{"number":1}}', bytes))
  expect(await send(limits.webhookBodyBytes + 1)).toMatchObject({
    status: 413,
    text: expect.stringMatching(/webhookBodyBytes/)
  })
  expect(await send(limits.webhookBodyBytes)).toMatchObject({ status: 202 })
  await server.printed(/run completed/)
  check("a webhook's body")
})
