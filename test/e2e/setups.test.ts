import * as fs from "node:fs"
import { expect, it } from "vitest"
import { chatServer, textOfMessage } from "../support/chatServer.js"
import { makeWorld, modelFlags, toolResults } from "../support/cli.js"
import { keys, openTerminal } from "../support/terminal.js"

const settings = { permissions: { deny: ["Bash(echo no)"], allow: ["WebFetch(domain:docs.example)"] } }

const theirs = () => {
  const cache = "home/.claude/plugins/cache/market/kit/1.0"
  const world = makeWorld({
    "home/.claude/settings.json": { ...settings, enabledPlugins: { "kit@market": true, "off@market": false } },
    "home/.claude.json": { numStartups: 3 },
    "home/.codex/config.toml": '[mcp_servers.docs]\ncommand = "false"\nenabled = false\n',
    [`${cache}/.claude-plugin/plugin.json`]: { name: "kit" },
    [`${cache}/commands/go.md`]: "Go on."
  })
  const plugins = { "kit@market": [{ scope: "user", installPath: `${world.root}/${cache}` }] }
  world.put({ "home/.claude/plugins/installed_plugins.json": { version: 2, plugins } })
  return world
}

it("one notice names each file that is not used with its flag, doctor lists them, and the flags end it", async () => {
  const world = theirs()
  world.put({ "workspace/AGENTS.md": "One", "workspace/CLAUDE.md": "Two", "workspace/.mcp.json": { mcpServers: {} } })
  const short = (text: string) => text.replaceAll(`${world.root}/`, "")
  const lines = [
    "home/.claude/settings.json: deny rules (--hooks claude-code)",
    "home/.claude/settings.json: allow rules (--allow RULE)",
    "home/.claude/settings.json: the plugin kit@market (--plugin-dir kit@market)",
    "home/.codex/config.toml: MCP servers (--mcp-config home/.codex/config.toml)",
    "workspace/CLAUDE.md: instructions (add @CLAUDE.md to workspace/AGENTS.md)"
  ]
  const run = await world.bridle(["run", "/usage"])
  expect(short(run.stderr)).toContain(`Found and not used:\n  ${lines.join("\n  ")}\n`)
  const doctor = short((await world.bridle(["doctor"])).stdout)
  for (const line of [...lines, "workspace/.mcp.json: what needs trust (bridle trust)"]) expect(doctor).toContain(line)

  world.put({ "home/.bridle/profile.yml": "ignoreUnused: [CLAUDE.md, ~/.codex/config.toml]" })
  const flags = ["--hooks", "claude-code", "--plugin-dir", "kit@market", "--allow", settings.permissions.allow[0]]
  const quiet = await world.bridle(["run", "/help", "--trust-workspace", ...flags])
  expect([quiet.stderr, quiet.stdout]).toEqual(["", expect.stringContaining("/kit:go")])
})

it("a list of installed plugins may have a trailing comma, and one that cannot be read is named", async () => {
  const world = theirs()
  const list = "home/.claude/plugins/installed_plugins.json"
  const help = (...flags: Array<string>) => world.bridle(["run", "/help", ...flags])
  world.put({ [list]: world.read(list).replace(/\}\s*$/, ",}") })
  expect((await help("--plugin-dir", "kit@market")).stdout).toContain("/kit:go")
  world.put({ [list]: "{ “plugins”: {} }" })
  const runs = [await help("--plugin-dir", "kit@market"), await help()]
  world.put({ "home/.bridle/profile.yml": "pluginDirs: [kit@market]" })
  for (const { stderr } of [...runs, await help()]) {
    expect(stderr).toContain("installed_plugins.json:1: This is not valid JSON")
  }
})

it.each(["y", "n"])("chat offers once to take a set-up over (%s)", async (answer) => {
  const world = theirs()
  const profile = "# Mine\nhooks: codex\nrules:\n"
  world.put({ "home/.bridle/profile.yml": profile })
  const server = await chatServer([{ tool: "bash", input: { command: "echo no" } }, "Finished."])
  const first = openTerminal(world, modelFlags(server))
  await first.sees("│ pluginDirs: kit@market")
  await first.sees("Take over?")
  first.enter(answer)
  await first.sees("/help lists the commands")
  if (answer === "y") {
    first.enter("/go")
    await first.sees("Finished.")
    expect(toolResults(server)[0]).toContain("denies this call")
    expect(first.text()).not.toContain("Found and not")
    expect(world.read("home/.bridle/profile.yml")).toMatch(/^# Mine\nhooks:\n {2}- codex\n {2}- claude-code\n/)
  } else expect(world.read("home/.bridle/profile.yml")).toBe(profile)
  first.press(keys.ctrlD)
  await first.exited
  const second = openTerminal(world, modelFlags(server))
  await second.sees("/help lists the commands")
  expect(second.text()).not.toContain("Take over?")
})

it("trust from 0.1 keeps its reach, and a workspace's inline shell needs it given again", async () => {
  const command = (word: string) => `---\nallowed-tools: Bash(echo:*)\n---\nSaid: !\`echo ${word}\``
  const hook = { SessionStart: [{ hooks: [{ type: "command", command: "echo HOOKED" }] }] }
  const world = makeWorld({
    "workspace/.claude/commands/say.md": command("one"),
    "workspace/.claude/settings.json": { hooks: hook }
  })
  const sent = async () => {
    const server = await chatServer(["Done."])
    await world.bridle(["run", "/say", "--hooks", "claude-code", ...modelFlags(server)])
    const text = server.requests[0].messages.slice(1).map(textOfMessage).join("\n")
    return [text.includes("HOOKED"), /Said: (.*)/.exec(text)?.[1]]
  }
  expect((await world.bridle(["trust"])).stdout).toContain("in the sandbox: echo one")
  expect(await sent()).toEqual([true, "one"])

  const record = `home/.bridle/trust/${fs.readdirSync(`${world.bridleHome}/trust`)[0]}`
  const whole = world.read(record)
  world.put({ [record]: { ...JSON.parse(whole), prompts: undefined } })
  expect(await sent()).toEqual([true, "!`echo one`"])
  world.put({ [record]: whole, "workspace/.claude/commands/say.md": command("two") })
  expect(await sent()).toEqual([true, "!`echo two`"])
})
