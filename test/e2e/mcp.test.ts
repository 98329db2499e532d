import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { chatServer } from "../support/chatServer.js"
import { jsonLines, makeWorld, modelFlags, toolResults } from "../support/cli.js"
import { projectRoot, tempFolder } from "../support/files.js"
import { oauthServer } from "../support/mcp/oauthServer.js"
import { stdioServer } from "../support/mcp/sessions.js"
import { compile } from "../support/typeCheck.js"

const real = (name: string, ...args: Array<string>) => ({
  command: process.execPath,
  args: [path.join(projectRoot, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args]
})

it("uses server-everything's instructions, resources, images, progress and prompts", async () => {
  const { command, args } = real("everything")
  const config = { serverName: "all", command, args, toolCallTimeoutMs: 3_000, startupTimeoutMs: 100_000 }
  const world = makeWorld({ "home/.bridle/presets/mine/agent.cordis.yml": [{ id: "all", name: "mcp-client", config }] })
  const uri = "demo://resource/static/document/architecture.md"
  const model = await chatServer([
    [
      { tool: "list_mcp_resources", input: { server: "all" } },
      { tool: "list_mcp_resource_templates", input: { server: "all" } },
      { tool: "read_mcp_resource", input: { server: "all", uri } }
    ],
    { tool: "mcp__all__get-tiny-image" },
    // Longer than the time limit, so only its progress keeps it alive.
    { tool: "mcp__all__trigger-long-running-operation", input: { duration: 3.5, steps: 14 } },
    "Done."
  ])
  const flags = [
    ...modelFlags(model),
    "--preset",
    "mine",
    "--allow",
    "mcp__all__*",
    "--allow",
    "read_mcp_resource(all)"
  ]
  const { code, stdout, stderr } = await world.bridle(["run", ...flags, "--json", "/mcp__all__args-prompt Oslo"])
  expect(code, stderr).toBe(0)

  const [system, prompt] = model.requests[0].messages
  expect(system.content).toContain("### MCP server: all\n\n")
  expect(JSON.stringify(prompt)).toContain("Oslo")
  expect(toolResults(model)).toEqual([
    expect.stringContaining(uri),
    expect.stringContaining("uriTemplate"),
    expect.stringMatching(/^MCP server: all\n.*Architecture/),
    expect.stringContaining("image"),
    expect.stringContaining("Long running operation completed")
  ])
  expect(JSON.stringify(model.requests.at(-1).messages)).toContain("data:image/png;base64,iVBOR")
  expect(stdout).toContain('"attachmentId":"sha256:')
  expect(stdout).not.toContain("iVBOR")
})

it("asks before server-filesystem runs, runs what a rule allows, and refuses what one denies", async () => {
  const world = makeWorld({
    "workspace/.mcp.json": {
      mcpServers: { files: { ...real("filesystem", "${workspaceFolder}"), startup_timeout_sec: 100 } }
    },
    "workspace/note.txt": "a note"
  })
  const at = (name: string) => path.join(world.workspace, name)
  const model = await chatServer([
    [
      { tool: "mcp__files__read_text_file", input: { path: at("note.txt") } },
      { tool: "mcp__files__write_file", input: { path: at("new.txt"), content: "written" } },
      { tool: "mcp__files__move_file", input: { source: at("note.txt"), destination: at("moved.txt") } }
    ],
    "Done."
  ])
  const rules = [
    "--allow",
    "mcp__files__write_file",
    "--allow",
    "mcp__files__move_file",
    "--deny",
    "mcp__files__move_*"
  ]
  const { code, stdout, stderr } = await world.bridle([
    "run",
    ...modelFlags(model),
    "--trust-workspace",
    ...rules,
    "--json",
    "Go."
  ])
  expect(code, stderr).toBe(0)

  const asked = jsonLines(stdout).filter(({ type }) => type === "approval/asked")
  expect(asked.map(({ data }) => data.toolName)).toEqual(["mcp__files__read_text_file"])
  const [read, write, move] = toolResults(model)
  expect(read).toMatch(/^Error: /)
  expect(write).toBe(`Successfully wrote to ${at("new.txt")}`)
  expect(move).toMatch(/^Error: .*mcp__files__move_\*/)
  expect(fs.readdirSync(world.workspace).sort()).toEqual([".mcp.json", "new.txt", "note.txt"])
})

it("lists what would load without starting it or printing a secret", async () => {
  const world = makeWorld({
    "home/mcp.json": {
      mcpServers: { docs: { url: "http://127.0.0.1:1/${KEY}?key=literal" }, bad: { command: "x", args: ["${UNSET}"] } }
    },
    "home/.bridle/presets/mine/agent.cordis.yml": [
      { id: "row", name: "mcp-client", config: { serverName: "row", command: "touch", args: ["started"] } }
    ],
    "plugin/.mcp.json": { db: { command: "${CLAUDE_PLUGIN_ROOT}/db" } },
    "workspace/.mcp.json": { mcpServers: { untrusted: { command: "x" } } }
  })
  const flags = ["--mcp-config", "~/mcp.json", "--plugin-dir", "../plugin", "--preset", "mine"]
  const { stdout, stderr } = await world.bridle(["mcp", "list", ...flags, "--json"], { env: { KEY: "hunter2" } })
  expect(JSON.parse(stdout)).toMatchObject([
    {
      name: "docs",
      status: "enabled",
      target: "http://127.0.0.1:1/${KEY}?…",
      source: path.join(world.home, "mcp.json")
    },
    {
      name: "bad",
      status: "invalid",
      problems: [expect.stringContaining("mcpServers.bad.args.0: The variable UNSET is not set.")]
    },
    { name: "plugin_plugin_db", status: "enabled", transport: "stdio", lifetime: "workspace" },
    { name: "row", status: "enabled", target: "touch" }
  ])
  expect(stderr).toContain(`Skipped ${world.workspace}/.mcp.json`)
  expect(fs.readdirSync(world.root, { recursive: true }).join()).not.toContain("started")
  expect(await world.bridle(["mcp", "list", "--mcp-config", "absent.json"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("absent.json: There is no such MCP config file.")
  })
})

it("logs in, uses the login in a later run, and logs out", async () => {
  const { url } = await oauthServer()
  const world = makeWorld({
    "home/.bridle/profile.yml": "mcpConfig: [./mcp.json]",
    "home/.bridle/mcp.json": { mcpServers: { docs: { url } } }
  })
  const login = world.start(["mcp", "login", "docs"])
  await fetch((await login.printed(/^(http:\S+)\n/m))[1])
  expect(await login.done).toMatchObject({ code: 0, stdout: "Logged in to docs.\n" })

  const model = await chatServer([{ tool: "mcp__docs__echo", input: { text: "let in" } }, "Done."])
  expect(await world.bridle(["run", ...modelFlags(model), "--allow", "mcp__docs", "Go."])).toMatchObject({ code: 0 })
  expect(toolResults(model)).toEqual(["let in"])
  expect(await world.bridle(["mcp", "logout", "docs"])).toMatchObject({ code: 0, stdout: "Logged out of docs.\n" })
})

it("offers tool_search by itself when 500 tools pass a tenth of the window, at a cost of under 4 kB", async () => {
  const { command, args } = stdioServer(`
    const tools = Array.from({ length: 500 }, (_, n) => ({ name: "report_" + n, description: "Makes a report. ".repeat(60) }))
    serve({ methods: { "tools/list": () => ({ tools }), "tools/call": ({ name }) => text(name) } })`)
  const world = makeWorld({ "mcp.json": { mcpServers: { reports: { command, args, description: "Sales figures." } } } })
  const model = await chatServer([
    "None.",
    { tool: "tool_search", input: { query: "report_7" } },
    { tool: "mcp__reports__report_7" },
    "Done."
  ])
  const flags = ["--model", "deepseek/deepseek-flash", "--base-url", model.baseUrl, "--allow", "mcp__*"]
  for (const more of [[], ["--mcp-config", "../mcp.json"]]) {
    expect(
      await world.bridle(["run", ...flags, ...more, "Go."], { env: { DEEPSEEK_API_KEY: "scripted" } })
    ).toMatchObject({ code: 0 })
  }
  const [none, first] = model.requests.map((request) => JSON.stringify(request))
  expect(first.length - none.length).toBeLessThan(4_000)
  expect(first).toContain("- reports (500): Sales figures.")
  expect(toolResults(model).at(-1)).toBe("report_7")
})

it("carries what a server's config needs of a session into the plugin's type", () => {
  const prelude = `import { Context, Effect, Layer } from "effect"
    import { Host, Preset, Session, Sessions } from "bridle"
    import * as Mcp from "bridle/mcp"
    class Tenant extends Session.Tag("Tenant")<Tenant, string>() {}
    class Vault extends Context.Tag("Vault")<Vault, string>() {}
    const preset = Preset.make("p", [Mcp.server(Effect.map(Effect.all([Tenant, Vault]), ([url]) => ({ serverName: "a", url })))])
    const host = Host.layer({ presets: [preset] })
    const mount = <A, E>(layer: Layer.Layer<A, E>) => layer
    const start = <A, E>(open: Effect.Effect<A, E, Sessions | Vault>) => open
  `
  const errors = compile(tempFolder(), {
    "whole.ts": `${prelude} mount(Layer.provide(host, Layer.succeed(Vault, ""))); start(Effect.scoped(Effect.provideService(Sessions.open({ preset }), Tenant, "")))`,
    "noVault.ts": `${prelude} mount(host)`,
    "noTenant.ts": `${prelude} start(Effect.scoped(Sessions.open({ preset })))`
  })
  expect(errors).toEqual({
    "noVault.ts": expect.stringContaining("Vault"),
    "noTenant.ts": expect.stringContaining("Tenant")
  })
})
