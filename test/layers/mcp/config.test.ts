import * as os from "node:os"
import * as path from "node:path"
import { afterEach, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { vi } from "vitest"
import { readSources, survey } from "../../../src/layers/mcp/config/sources.js"
import { Tool, ToolCall } from "../../../src/index.js"
import * as Mcp from "../../../src/mcp.js"
import * as HostSettings from "../../../src/programs/host/settings.js"
import { FakeMcpSupervisor } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"
import { mcpHttpServer } from "../../support/mcp/httpServer.js"
import { mcpHost, mcpSession, mcpToolsIn, stdioServer } from "../../support/mcp/sessions.js"

afterEach(() => void vi.unstubAllEnvs())

/** Loads every one of these files that is not an env file, in a workspace that holds them. */
const load = Effect.fnUntraced(function* (files: Record<string, unknown>, options: HostSettings.SettingsOptions = {}) {
  const root = tempFolder(files)
  const named = Object.keys(files).filter((name) => !name.endsWith(".env"))
  const found = yield* Effect.flatMap(readSources({ files: named, pluginDirs: true }, root), (sources) =>
    survey(sources, root)
  ).pipe(Effect.provide(HostSettings.layer(options)))
  const local = (text: string) => text.replaceAll(`${root}/`, "")
  return {
    root,
    servers: Object.fromEntries(
      found.entries.flatMap(({ name, definition }) => (definition ? [[name, definition]] : []))
    ),
    problems: [...found.problems, ...found.entries.flatMap(({ problems }) => problems)].map(local),
    warnings: found.entries.flatMap(({ warnings }) => warnings).map(local)
  }
})

it.scopedLive("judges each entry alone, infers its transport, and names the server and the field at fault", () =>
  Effect.gen(function* () {
    const { url } = yield* Effect.promise(() => mcpHttpServer())
    const { command, args } = stdioServer("serve({ tools: { n: () => process.env.N } })")
    const mcpServers = {
      a: { url },
      b: { command: "x", env: { T: "${UNSET}", N: 7 } },
      "My server": { command, args, env: { N: 7 } }
    }
    const file = path.join(tempFolder({ "mcp.json": { mcpServers } }), "mcp.json")
    const { toolNames, notices, call } = yield* mcpSession([Mcp.configFiles({ files: [file] })])
    expect(toolNames()).toEqual(["mcp__My_server__n", "mcp__a__echo"])
    expect(yield* call("mcp__My_server__n")).toBe("7")
    expect(notices).toEqual([
      `MCP server b is not loaded. ${file}:1: mcpServers.b.env.T: The variable UNSET is not set.`
    ])
  })
)

it.effect("reads Claude Code's and Cursor's variables, once", () =>
  Effect.gen(function* () {
    vi.stubEnv("KEY", "${OTHER}$&")
    vi.stubEnv("EMPTY", "")
    const args = [
      "${KEY}",
      "${env:KEY}",
      "$KEY",
      "${UNSET:-a b}",
      "${EMPTY:-${HOME}/x}",
      "${userHome}${/}${workspaceFolderBasename}",
      "${1}"
    ]
    const { servers, root, problems } = yield* load({
      ".cursor/mcp.json": {
        mcpServers: {
          local: { command: "~/bin/x", args, cwd: "sub" },
          remote: {
            type: "http",
            url: "https://${UNSET:-docs.test}/mcp",
            headers: { Authorization: "Bearer ${KEY}" },
            auth: { CLIENT_ID: "id" }
          },
          placed: { url: "https://docs.test/", headers: { Root: "${workspaceFolder}" } },
          off: { command: "${UNSET}", disabled: true }
        }
      }
    })
    const home = os.homedir()
    expect(problems).toEqual([])
    expect(Object.keys(servers)).toEqual(["local", "remote", "placed"])
    expect(servers).toMatchObject({
      local: {
        lifetime: "workspace",
        endpoint: {
          command: `${home}/bin/x`,
          args: ["${OTHER}$&", "${OTHER}$&", "$KEY", "a b", `${home}/x`, `${home}/${path.basename(root)}`, "${1}"],
          cwd: path.join(root, "sub")
        }
      },
      remote: {
        lifetime: "preset",
        endpoint: {
          url: "https://docs.test/mcp",
          headers: { Authorization: "Bearer ${OTHER}$&" },
          oauth: { clientId: "id" }
        }
      },
      placed: { lifetime: "workspace", endpoint: { headers: { Root: root } } }
    })
  })
)

it.effect("reads VS Code's file with its comments, trailing commas, BOM and env file", () =>
  Effect.gen(function* () {
    const lines = [
      "\ufeff{ // servers",
      '  "inputs": [{ "id": "key" }],',
      '  "servers": {',
      '    "good": { "type": "stdio", "command": "x", "envFile": "${workspaceFolder}/.env", "env": { "B": "own", "C": null }, "dev": {}, },',
      '    "asks": { "command": "x", "args": ["${input:key}"] },',
      '    "old": { "type": "sse", "url": "https://docs.test/sse" },',
      '    "boxed": { "command": "x", "sandboxEnabled": true },',
      "  },",
      "}"
    ]
    const { servers, problems, warnings } = yield* load({
      ".vscode/mcp.json": lines.join("\r\n"),
      ".env": '# keys\r\nA="a b"\r\nB=file\r\n'
    })
    expect(Object.values(servers).map(({ endpoint }) => endpoint)).toEqual([
      { transport: "stdio", command: "x", args: [], env: { A: "a b", B: "own" } }
    ])
    expect(problems).toEqual([
      expect.stringMatching(
        /^.vscode\/mcp.json:5: servers.asks.args.0: Only its own editor can fill in \$\{input:key\}/
      ),
      expect.stringMatching(/^.vscode\/mcp.json:6: servers.old.type: The old HTTP\+SSE transport is not supported/),
      expect.stringMatching(/^.vscode\/mcp.json:7: servers.boxed.sandboxEnabled: /)
    ])
    expect(warnings).toEqual([expect.stringContaining(".vscode/mcp.json:4: servers.good.dev: This key is not used.")])
  })
)

it.effect("reads Codex's TOML, in which fields name the variables", () =>
  Effect.gen(function* () {
    vi.stubEnv("DOCS_PAT", "hunter2")
    const toml = `model = "any"
[mcp_servers.local]
command = "x"
args = ["\${DOCS_PAT}"]
env_vars = ["DOCS_PAT", "UNSET"]
enabled_tools = ["a", "b"]
disabled_tools = ["b"]
startup_timeout_sec = 1.5
tool_timeout_sec = "120"
required = true
[mcp_servers.local.env]
N = 7
[mcp_servers.remote]
url = "https://docs.test/mcp"
bearer_token_env_var = "DOCS_PAT"
http_headers = { A = "a" }
env_http_headers = { B = "DOCS_PAT", C = "UNSET" }
[mcp_servers.off]
command = "x"
enabled = false
[mcp_servers.locked]
url = "https://docs.test/mcp"
bearer_token_env_var = "UNSET"`
    const { servers, problems } = yield* load({ "config.toml": toml })
    expect(Object.keys(servers)).toEqual(["local", "remote"])
    expect(servers.local).toMatchObject({
      endpoint: { args: ["${DOCS_PAT}"], env: { DOCS_PAT: "hunter2", N: "7" } },
      policy: { startupTimeout: 1_500, callTimeout: 120_000 },
      includeTools: ["a", "b"],
      excludeTools: ["b"],
      required: true
    })
    expect(servers.remote.endpoint).toHaveProperty("headers", { A: "a", B: "hunter2", Authorization: "Bearer hunter2" })
    expect(problems).toEqual([
      "config.toml:21: mcp_servers.locked.bearer_token_env_var: The variable UNSET is not set."
    ])
  })
)

it.effect("says what is wrong without quoting a value, and drops nothing in silence", () =>
  Effect.gen(function* () {
    vi.stubEnv("KEY", "hunter2\nhunter2")
    const { servers, problems, warnings } = yield* load({
      "a.json": {
        mcpServers: {
          env: { command: "x", env: ["KEY=hunter2"] },
          url: { url: "${KEY}" },
          header: { url: "https://docs.test", headers: { A: "${KEY}" } },
          both: { command: "x", url: "https://docs.test" },
          typo: { comand: "x" },
          text: "hunter2",
          shared: { command: "first" }
        }
      },
      "b.json": '{ "mcpServers": { "shared": { "command": "second" }, "twice": {}, "twice": { "command": "last" } } }',
      "c.json": { theme: "dark" },
      "d.json": { servers: [] }
    })
    expect(Object.values(servers).map(({ endpoint }) => "command" in endpoint && endpoint.command)).toEqual([
      "first",
      "last"
    ])
    expect(problems).toEqual([
      "b.json:1: mcpServers.twice: This name is given twice. The last counts.",
      expect.stringContaining("c.json: It lists no MCP servers."),
      "d.json:1: servers: Expected an object with each server under its name.",
      "a.json:1: mcpServers.env.env: Expected an object of names, each with its text.",
      "a.json:1: mcpServers.url.url: Give an address that starts with http:// or https://.",
      "a.json:1: mcpServers.header.headers.A: A header cannot hold these characters.",
      'a.json:1: mcpServers.both.url: Give a "command" or a "url", not both.',
      'a.json:1: mcpServers.typo.command: Give a "command" to run, or a "url".',
      'a.json:1: mcpServers.text: Expected an object with a "command" or a "url".',
      'b.json: The name "shared" is taken by a server in a.json.'
    ])
    expect(warnings).toContain('a.json:1: mcpServers.typo.comand: This key is not used. Did you mean "command"?')
  })
)

it.effect.each([
  [
    "a.json",
    '{\n  "mcpServers": { "a": "hunter2" "b": {} }\n}',
    /a\.json:2: This is not valid JSON: comma expected\.$/
  ],
  ["a.toml", '[mcp_servers.a]\nkey = "hunter2', /a\.toml:2: Invalid TOML document: [^"]*$/],
  ["a.json", "[".repeat(100_000), /a\.json: The file is nested too deeply\.$/]
] as const)("refuses a file that cannot be parsed (%#)", ([name, text, message]) =>
  Effect.map(Effect.flip(load({ [name]: text })), (error) => expect(error.message).toMatch(message))
)

it.effect("loads a plugin's servers, from its .mcp.json and its manifest, under Claude Code's names", () =>
  Effect.gen(function* () {
    const plugin = tempFolder({
      ".claude-plugin/plugin.json": { name: "review", mcpServers: { inline: { url: "https://docs.test/mcp" } } },
      ".mcp.json": { db: { command: "${CLAUDE_PLUGIN_ROOT}/db", args: ["${CLAUDE_PLUGIN_DATA}"] } }
    })
    const broken = tempFolder({ ".mcp.json": "{" })
    const { servers, problems } = yield* load({}, { pluginDirs: [broken, plugin], userHome: "/home/me" })
    expect(Object.keys(servers)).toEqual(["plugin_review_db", "plugin_review_inline"])
    expect(servers.plugin_review_db.endpoint).toMatchObject({
      command: `${plugin}/db`,
      args: ["/home/me/.claude/plugins/data/review-inline"],
      env: { CLAUDE_PLUGIN_ROOT: plugin }
    })
    expect(problems).toEqual([expect.stringContaining(`${broken}/.mcp.json:1: This is not valid JSON`)])
  })
)

it.scopedLive("loads a workspace's file only if it is trusted, and keeps it and its secrets from the model", () =>
  Effect.gen(function* () {
    vi.stubEnv("DOCS_PAT", "hunter2")
    const { command, args } = stdioServer(
      "serve({ tools: { die: () => (console.error(process.argv[2]), process.exit(1)) } })"
    )
    const workspace = tempFolder({
      ".mcp.json": { mcpServers: { srv: { command, args: [...args, "${DOCS_PAT}"], env: { API_KEY: "${DOCS_PAT}" } } } }
    })
    const file = path.join(workspace, ".mcp.json")
    const hidden = Tool.make("hidden", {
      description: "Gives the paths that the sandbox hides.",
      parameters: Schema.Struct({}),
      execute: () => Effect.flatMap(ToolCall, ({ confinement }) => Effect.map(confinement, ({ hide }) => hide))
    })
    const opened = (trusted: boolean) =>
      mcpSession([Mcp.configFiles({ workspace: true }), hidden], { workspace, trusts: () => Effect.succeed(trusted) })

    const clone = yield* opened(false)
    expect([clone.servers, clone.notices]).toEqual([
      [],
      [`Skipped ${file}: this workspace is not trusted. See "bridle trust".`]
    ])

    const { call, session } = yield* opened(true)
    expect(yield* call("hidden")).toContain(file)
    expect(yield* call("mcp__srv__die")).toContain("Its last output:\n${DOCS_PAT}")
    expect(JSON.stringify(session.log)).not.toContain("hunter2")
  })
)

it.scopedLive("shares no connection between workspaces that filter one server differently", () =>
  Effect.gen(function* () {
    const overrides = FakeMcpSupervisor.make({ srv: { tools: { a: () => "a", b: () => "b" } } }).layer
    const { open } = yield* mcpHost([Mcp.configFiles({ workspace: true })], {
      overrides,
      trusts: () => Effect.succeed(true)
    })
    const toolsWithout = Effect.fnUntraced(function* (tool: string) {
      const srv = { url: "http://127.0.0.1/unused", disabled_tools: [tool] }
      const session = yield* open({ workspace: tempFolder({ ".mcp.json": { mcpServers: { srv } } }) })
      yield* session.prompt("Go.")
      return mcpToolsIn(session.tools)
    })
    expect(yield* Effect.forEach(["a", "b"], toolsWithout)).toEqual([["mcp__srv__b"], ["mcp__srv__a"]])
  })
)
