// Configuration as people and Windows save it gives the same session as a clean file, or a message that names the cause.
import * as path from "node:path"
import { describe, expect, it } from "vitest"
import { chatServer, textOfMessage } from "../test/support/chatServer.js"
import { makeWorld } from "../test/support/cli.js"
import { projectRoot } from "../test/support/files.js"

const json = (value: object) => `${JSON.stringify(value, undefined, 2)}\n`
const server = { command: process.execPath, args: ["../server.mjs", "café"], cwd: "../../workspace" }

const clean = {
  "home/.bridle/profile.yml": `model: openai-compatible/scripted
preset: team
network: off
hooks:
  - claude-code
  - codex
mcpConfig:
  - mcp.json
  - servers.toml
pluginDirs: [../../kit, shop@market]
models:
  openai-compatible/scripted:
    contextWindow: 200000
    providerOptions:
      temperature: 0.5
modelAliases:
  haiku: openai-compatible/small
git: read
allowDomains:
  - "*.example.com:443"
sessions:
  retentionDays: 90
schedules:
  - id: nightly
    cron: 30 2 * * MON-FRI
    timezone: Europe/Berlin
    session:
      workspace: ../../workspace
      prompt: Sweep the café.
limits:
  maxSteps: 20
`,
  "home/.bridle/presets/team/preset.yml": "name: Team\nextends: standard\n",
  "home/.bridle/presets/team/agent.cordis.yml": `- id: persona
  name: persona
  config:
    text: |-
      You help the café team.
      Be brief.
- id: agent-instructions
  name: agent-instructions
  config:
    maxBytes: 4096
- id: tool-todo
  name: tool-todo
  disabled: !!js process.platform !== 'win32'
`,
  "home/.bridle/mcp.json": json({ mcpServers: { docs: { ...server, envFile: "docs.env" } } }),
  "home/.bridle/docs.env": "GREETING=from a file\n",
  "home/.bridle/servers.toml": `[mcp_servers.notes]
${Object.entries(server)
  .map(([key, value]) => `${key} = ${JSON.stringify(value)}`)
  .join("\n")}
env = { GREETING = "from TOML" }
`,
  "home/.claude/settings.json": json({
    hooks: { SessionStart: [{ hooks: [{ type: "command", command: "echo één", timeout: 60 }] }] },
    permissions: { deny: ["Read(./café.key)"] },
    enabledPlugins: { "shop@market": true }
  }),
  "home/.bridle/keys.json": json({ version: 1, keys: { "openai-compatible": { key: "stored", baseUrl: "$MODEL" } } }),
  "home/.claude/plugins/installed_plugins.json": json({
    version: 2,
    plugins: { "shop@market": [{ scope: "user", installPath: "$ROOT/shop" }] }
  }),
  "shop/agents/buyer.md": "---\ndescription: Buys for the café\n---\nYou buy.\n",
  "workspace/.claude/agents/reviewer.md": `---
description: Reviews the café
tools:
  - Read
  - Grep
disallowedTools: Grep
model: haiku
maxTurns: 5
---
You review menus.
`,
  "home/.claude/commands/fix.md":
    "---\ndescription: Fix one\nargument-hint: [number]\n---\nFix table $0 of the café.\n",
  "workspace/.claude/rules/menus.md": '---\npaths:\n  - "**/*.menu"\n---\nMenus rhyme.\n',
  "workspace/.claude/rules/others.md": "---\npaths: *.other\n---\nNever shown.\n",
  "workspace/docs/style.md": "Imported manners.\n",
  "home/.codex/config.toml": `[[hooks.UserPromptSubmit]]
[[hooks.UserPromptSubmit.hooks]]
type = "command"
command = "echo twee"
`,
  "kit/.claude-plugin/plugin.json": json({ name: "toolkit", skills: ["./extra"] }),
  "kit/extra/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidy the café\n---\nTidy up.\n",
  "workspace/AGENTS.md": "# Rules\nUse the café's style.\nSee @docs/style.md\n"
}

const mcpServer = `import { serve } from ${JSON.stringify(path.join(projectRoot, "test/support/mcp/serve.mjs"))}
await serve({ instructions: process.argv[2] + " " + process.env.GREETING + "." })`

const script = [
  ["day.menu", "café.key"].map((file_path) => ({ tool: "read", input: { file_path } })),
  { tool: "subagent", input: { description: "Review", prompt: "Review it.", subagent_type: "reviewer" } },
  "It is fine.",
  "Done."
]
const profileFile = "home/.bridle/profile.yml"

/** All that the model is sent, the schedules if the profile is given, and the warnings and errors. */
const observe = async (changed: Record<string, unknown>) => {
  const world = makeWorld({ "server.mjs": mcpServer, "workspace/day.menu": "Soup", "workspace/café.key": "Secret" })
  const model = await chatServer(script, { apiKey: "stored" })
  for (const [file, content] of Object.entries({ ...clean, ...changed })) {
    const isText = typeof content === "string"
    world.put({ [file]: isText ? content.replace("$ROOT", world.root).replace("$MODEL", model.baseUrl) : content })
  }
  const { code, stderr } = await world.bridle(["run", "--base-url", model.baseUrl, "/fix 7"])
  const sent = model.requests
    .flatMap(({ model: name, temperature, messages, tools = [] }) => [
      `${name} ${temperature}: ${tools.map((tool) => tool.function.name).join(" ")}.`,
      ...messages.map(textOfMessage)
    ])
    .concat(code === 0 && profileFile in changed ? (await world.bridle(["schedules", "list"])).stdout : [])
    .join("\n")
  return {
    code,
    sent: sent.replaceAll(world.root, "").replace(/^Session started.*| +$/gm, ""),
    complaints: stderr.replace(/^(session |\s*[→✓✗] ).*\n/gm, "").replaceAll(`${world.root}/`, "")
  }
}

type Save = (text: string, file: string) => string | Buffer

const only =
  (files: RegExp, save: Save): Save =>
  (text, file) =>
    files.test(file) ? save(text, file) : text
const crlf = (text: string) => text.replaceAll("\n", "\r\n")

const harmless: Record<string, Save> = {
  "a byte-order mark": (text) => `\ufeff${text}`,
  "CRLF line endings": crlf,
  "both, and no last newline": (text) => `\ufeff${crlf(text.trimEnd())}`,
  "mixed line endings": (text) => text.replace(/\n(.*\n)/g, "\r\n$1"),
  "blank lines before and after": (text) => `\n\n${text}\n  \n\n`,
  "spaces at the ends of lines": (text) => text.replaceAll("\n", "  \n"),
  comments: only(
    /(?<!keys)\.(json|yml|toml|env)$/,
    (text, file) => `${file.endsWith(".json") ? "//" : "#"} Ours\n${text}`
  ),
  "JSON with tabs and trailing commas": only(/(?<!keys)\.json$/, (text) =>
    text.replaceAll("  ", "\t").replace(/(\n\s*[\]}])/g, ",$1")
  ),
  "JSON on one line, with escapes": only(/\.json$/, (text) =>
    JSON.stringify(JSON.parse(text)).replaceAll("é", "\\u00e9").replaceAll("/", "\\/")
  ),
  "numbers in quotes": (text) => text.replace(/: (\d+)$/gm, ': "$1"'),
  "YAML between document markers": only(/\.yml$/, (text) => `---\n${text}...\n`),
  "YAML and TOML pasted with an indent": only(/\.(yml|toml)$/, (text) => text.replace(/^(?=.)/gm, "    "))
}

/** The key file is strict JSON, since Bridle writes it. */
const notParsed = /:\d+: |keys\.json: This is not valid JSON/

const refused: Record<string, readonly [save: Save, cause: RegExp]> = {
  "UTF-16, as Windows PowerShell saves": [(text) => Buffer.from(`\ufeff${crlf(text)}`, "utf16le"), /Save it as UTF-8/],
  "Windows-1252": [(text) => Buffer.from(`${text}\né`, "latin1"), /Save it as UTF-8/],
  "inside a Markdown fence": [only(/\.(json|yml|toml)$/, (text) => `\`\`\`\n${text}\`\`\`\n`), notParsed],
  "curly quotes": [only(/\.(json|toml)$/, (text) => text.replace(/"(.*?)"/g, "“$1”")), notParsed],
  "a comment in the key file": [only(/keys\.json$/, (text) => `// Ours\n${text}`), /no comments/],
  "YAML indented with tabs": [only(/\.yml$/, (text) => text.replace(/^ {2}/gm, "\t")), /:\d+: .*not tabs/]
}

const saved = (save: Save) => Object.entries(clean).map(([file, text]) => [file, save(text, file)] as const)

let expected: Awaited<ReturnType<typeof observe>>

it("every clean file reaches the model", async () => {
  expected = await observe(clean)
  expect(expected).toMatchObject({ code: 0, complaints: "", sent: expect.not.stringContaining("todo_write") })
  const traces = ["café team", "Network: off", "café from a file.", "café from TOML.", "één", "twee", "toolkit:tidy"]
  const instructions = ["café's style", "Imported manners", "Menus rhyme", "Fix table 7 of the café."]
  const agents = ["shop:buyer", "Reviews the café", "You review menus", "small undefined: read."]
  const settings = ["scripted 0.5", "denies this call", "30 2 * * MON-FRI", "Europe/Berlin"]
  for (const trace of [...traces, ...instructions, ...agents, ...settings]) expect(expected.sent).toContain(trace)
  expect(expected.sent).not.toMatch(/Never shown|Secret/)
})

it.each(Object.entries(harmless))("the same with %s", async (_, save) => {
  const { sent } = expected ?? (await observe(clean))
  expect(await observe(Object.fromEntries(saved(save)))).toEqual({ code: 0, complaints: "", sent })
})

describe.each(Object.entries(refused))("%s", (_, [save, cause]) => {
  it.each(saved(save).filter(([file, content]) => content !== clean[file]))("is named in %s", async (file, content) => {
    const { complaints } = await observe({ [file]: content })
    expect(complaints).toContain(path.basename(file))
    expect(complaints).toMatch(cause)
    expect(complaints).not.toMatch(/^\s+at /m)
  })
})
