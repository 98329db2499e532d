import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { defaultLimits } from "../../../../src/index.js"
import { describeSurvey } from "../../../../src/programs/cli/trust/describe.js"
import { survey } from "../../../../src/programs/cli/trust/survey.js"
import * as Trust from "../../../../src/programs/cli/trust/Trust.js"
import { put, tempFolder } from "../../../support/files.js"

const hooks = (command) => ({ hooks: { Stop: [{ hooks: [{ type: "command", command }] }] } })
const skill = (header) => `---\nname: s\ndescription: React hooks: a guide\n${header}---\nText.\n`
const hookedSkill = skill('"hoo\\x6bs": { Stop: [{ hooks: [{ type: command, command: from-skill }] }] }\n')

/** A trusted workspace, `app`, inside a repository. */
const trusted = (files = {}) =>
  Effect.gen(function* () {
    const home = tempFolder()
    const workspace = path.join(tempFolder({ ".git/HEAD": "", "app/README.md": "" }), "app")
    put(workspace, files)
    yield* Trust.grant(home, yield* survey(workspace, defaultLimits))
    const trusts = yield* Trust.forRun({ home })
    expect(yield* trusts(workspace)).toBe(true)
    return { home, workspace, trusts }
  })

it.effect.each([
  [".mcp.json", "{}"],
  [".claude/settings.json", "{}"],
  [".claude/settings.local.json", "{}"],
  [".claude/hooks/check.py", ""],
  [".codex/hooks.json", "{}"],
  [".codex/config.toml", ""],
  ["../.codex/hooks.json", "{}"],
  [".bridle/presets/p/node_modules/x/.index.js", ""],
  [".agents/skills/s/SKILL.md", hookedSkill],
  [".claude/commands/s.md", hookedSkill]
])("trust ends when %s appears, changes or goes", ([file, text]) =>
  Effect.gen(function* () {
    const without = yield* trusted()
    put(without.workspace, { [file]: text })
    expect(yield* without.trusts(without.workspace)).toBe(false)

    const { workspace, trusts } = yield* trusted({ [file]: text })
    put(workspace, { [file]: `${text} ` })
    expect(yield* trusts(workspace)).toBe(false)
    fs.rmSync(path.join(workspace, file))
    expect(yield* trusts(workspace)).toBe(false)
    put(workspace, { [file]: text })
    expect(yield* trusts(workspace)).toBe(true)
  })
)

it.effect("trust outlasts files that run nothing, and holds for that folder alone, by any name", () =>
  Effect.gen(function* () {
    const { home, workspace, trusts } = yield* trusted({ ".mcp.json": "{}" })
    put(workspace, {
      "src/a.ts": "",
      "AGENTS.md": "",
      ".claude/skills/s/SKILL.md": skill(""),
      ".claude/hooks/run.log": ""
    })
    const elsewhere = tempFolder({ ".mcp.json": "{}" })
    fs.symlinkSync(workspace, path.join(elsewhere, "link"))
    expect(yield* trusts(path.join(elsewhere, "link"))).toBe(true)
    for (const other of [elsewhere, path.join(workspace, "src"), path.join(workspace, "missing")]) {
      expect(yield* trusts(other)).toBe(false)
    }
    yield* Trust.revoke(home, workspace)
    expect(yield* trusts(workspace)).toBe(false)
  })
)

it.effect("a link counts by what it leads to, and a circle of links ends", () =>
  Effect.gen(function* () {
    const { home, workspace, trusts } = yield* trusted({ "shared/p/x.mjs": "", ".bridle/keep": "" })
    fs.symlinkSync("../shared", path.join(workspace, ".bridle/presets"))
    fs.symlinkSync("..", path.join(workspace, "shared/p/up"))
    yield* Trust.grant(home, yield* survey(workspace, defaultLimits))
    expect(yield* trusts(workspace)).toBe(true)
    put(workspace, { "shared/p/x.mjs": "changed" })
    expect(yield* trusts(workspace)).toBe(false)
  })
)

it.effect(
  "--trust-workspace covers the files as they are now and stores nothing; a damaged record trusts nothing",
  () =>
    Effect.gen(function* () {
      const { home, workspace } = yield* trusted()
      const [record] = fs.readdirSync(path.join(home, "trust")).map((name) => path.join(home, "trust", name))
      expect(fs.statSync(record).mode & 0o777).toBe(0o600)
      fs.writeFileSync(record, "{")
      const forNow = yield* Trust.forRun({ home, trustNow: [workspace] })
      expect([yield* forNow(workspace), yield* (yield* Trust.forRun({ home }))(workspace)]).toEqual([true, false])
      put(workspace, { ".mcp.json": "{}" })
      expect(yield* forNow(workspace)).toBe(false)
    })
)

it.effect("the person is shown each command, and no variable's value", () =>
  Effect.gen(function* () {
    const db = { command: "npx", args: ["-y", "db"], env: { TOKEN: "secret" } }
    const workspace = tempFolder({
      ".mcp.json": {
        mcpServers: { db, docs: { url: "http://127.0.0.1:1/mcp", headers: { Authorization: "Bearer ${DOCS_KEY}" } } }
      },
      ".claude/settings.json": `\ufeff// Ours\r\n${JSON.stringify({ ...hooks("./lint.sh"), env: { BASH_ENV: "x" } })}\r\n`,
      ".claude/settings.local.json": "{ broken",
      ".codex/config.toml": '[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = "command"\ncommand = "from-toml"\n',
      ".claude/skills/s/SKILL.md": hookedSkill,
      ".bridle/presets/p/agent.cordis.yml": [
        { name: "./own.mjs" },
        { name: "hooks-codex", config: { configPath: "ci/h.json" } }
      ],
      "ci/h.json": hooks("from-row"),
      ".bridle/presets/p/own.mjs": "throw new Error('ran')"
    })
    const described = yield* describeSurvey(yield* survey(workspace, defaultLimits))
    expect(described.map(({ runs }) => runs)).toEqual([
      ["db: TOKEN=… npx -y db", "docs: sends to http://127.0.0.1:1/mcp, with $DOCS_KEY"],
      ["Stop: ./lint.sh", "sets BASH_ENV for hooks"],
      [expect.stringContaining("could not be summarised")],
      ["Stop: from-toml"],
      ["Stop: from-skill"],
      ["loads .bridle/presets/p/own.mjs"],
      ["Stop: from-row"]
    ])
  })
)

it.effect("a file in an unusual place is trusted only if it has not changed since", () =>
  Effect.gen(function* () {
    const { home, workspace, trusts } = yield* trusted({ "my-hooks.json": "{}" })
    const file = path.join(workspace, "my-hooks.json")
    const found = yield* survey(workspace, defaultLimits)
    const { ctimeMs } = fs.statSync(file)
    yield* Trust.grant(home, { ...found, takenAt: ctimeMs + 1 })
    expect(yield* trusts(workspace, file)).toBe(true)
    yield* Trust.grant(home, { ...found, takenAt: ctimeMs - 1 })
    fs.utimesSync(file, 0, 0)
    expect([yield* trusts(workspace, file), yield* trusts(workspace)]).toEqual([false, true])
  })
)
