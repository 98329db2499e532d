import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { afterEach, vi } from "vitest"
import * as Hooks from "../../../src/hooks.js"
import { Preset, Tool, ToolCall } from "../../../src/index.js"
import { loadedIn } from "../../../src/layers/hooks/inspect.js"
import { put, tempFolder } from "../../support/files.js"
import { resultsOf } from "../../support/sessions.js"
import { afterTurn, bash, dialects, group, hookWorld, touch, userFile } from "./world.js"

afterEach(() => void vi.unstubAllEnvs())

const onStop = (...commands) => ({ hooks: { Stop: group(commands) } })
const toml = (command) => `[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = "command"\ncommand = "${command}"\n`
const trusted = { trusts: () => Effect.succeed(true) }
const turn = (dialect, files, more = {}) => afterTurn(dialect, { files, replies: {}, ...more })

describe.each(dialects)("%s", (dialect) => {
  const either = (claudeCode, codex) => (dialect === "claude-code" ? claudeCode : codex)
  const file = userFile[dialect]
  const local = file.replace("home", "repo")

  it.scopedLive("adds up the user's and the workspace's files, the workspace's only with trust", () =>
    Effect.gen(function* () {
      const more = either({ "repo/.claude/settings.local.json": onStop("c") }, { "repo/.codex/config.toml": toml("c") })
      const files = { [file]: onStop("a"), [local]: onStop("b"), ...more }
      expect((yield* turn(dialect, files, { settings: trusted })).ran()).toEqual(["a", "b", "c"])
      const untrusted = yield* turn(dialect, files)
      expect(untrusted.ran()).toEqual(["a"])
      expect(untrusted.warnings).toEqual([
        expect.stringContaining(`Skipped ${local}, ${Object.keys(more)[0]}: the workspace is not trusted`)
      ])
    })
  )

  it.scopedLive("follows the variable that moves the user's folder, and reads no home unless it is given one", () =>
    Effect.gen(function* () {
      vi.stubEnv(either("CLAUDE_CONFIG_DIR", "CODEX_HOME"), tempFolder({ [file.split("/")[2]]: onStop("moved") }))
      expect((yield* turn(dialect, { [file]: onStop("usual") })).ran()).toEqual(["moved"])
      expect((yield* turn(dialect, {}, { settings: { userHome: undefined } })).ran()).toEqual([])
    })
  )

  it.scopedLive("runs a command that is listed three times once, or three times", () =>
    Effect.gen(function* () {
      const world = yield* turn(
        dialect,
        { [file]: onStop("same", "same"), [local]: onStop("same") },
        { settings: trusted }
      )
      expect(world.ran()).toHaveLength(either(1, 3))
    })
  )

  it.scopedLive("lets a bad entry cost only itself, and names its file and field", () =>
    Effect.gen(function* () {
      const handlers = [
        { type: "nonsense" },
        { type: "command" },
        { command: "x", timeout: "soon" },
        "not an object",
        { type: "agent", prompt: "x" },
        { command: "good", timeout: "30" }
      ]
      const hooks = {
        Stop: [{ hooks: handlers }, { type: "command", command: "flat" }, { matcher: ["Bash"], hooks: [] }, null],
        PreTooluse: group("x"),
        PreToolUse: group("x", "("),
        SessionEnd: "x"
      }
      const world = yield* turn(dialect, { [file]: { description: "Mine", permissions: {}, hooks } })
      expect(world.ran()).toEqual(["good"])
      const faults = [
        'hooks.Stop[0].hooks[0]: type: "nonsense" is not a handler type',
        "hooks.Stop[0].hooks[1]: command: is missing",
        "hooks.Stop[0].hooks[2]: timeout: Expected number",
        "hooks.Stop[0].hooks[3]: must be an object",
        'hooks.Stop[0].hooks[4]: type: "agent" handlers are not supported',
        "hooks.Stop[1].hooks: must be a list of handlers",
        "hooks.Stop[2].matcher: must be a string",
        "hooks.Stop[3].hooks: must be a list of handlers",
        'hooks.PreTooluse: is not an event. Did you mean "PreToolUse"?',
        "hooks.PreToolUse[0].matcher: would never match",
        "hooks.SessionEnd: must be a list"
      ]
      const rest = either([], [`Found and not applied: the key "permissions" in ${file}.`])
      expect(world.warnings).toEqual([...faults.map((fault) => expect.stringContaining(`${file}: ${fault}`)), ...rest])
    })
  )

  it.scopedLive("reads a file as people save it, and names the line of one that is broken", () =>
    Effect.gen(function* () {
      const saved = '\ufeff{\r\n // mine\r\n "hooks": {"Stop": [{"matcher": null, "hooks": [{"command": "a"},]}]},\r\n}'
      const good = yield* turn(dialect, { [file]: saved })
      expect([good.ran(), good.warnings]).toEqual([["a"], []])
      expect((yield* turn(dialect, { [file]: "" })).warnings).toEqual([])
      const twice = yield* turn(dialect, { [file]: '{"hooks": {"Stop": [],\n"Stop": []}}' })
      expect(twice.warnings).toEqual([`${file}:2: hooks.Stop: This key is there twice, and only the last one counts.`])
      const broken = yield* turn(
        dialect,
        { [file]: '{\n"hooks": {}\n"x": 1}', [local]: onStop("b") },
        { settings: trusted }
      )
      expect([broken.ran(), broken.warnings]).toEqual([
        ["b"],
        [expect.stringContaining(`${file}:3: This is not valid JSON: comma expected.`)]
      ])
    })
  )

  it.scopedLive("picks up edits at the next turn, but keeps its guards when a file breaks or loses trust", () =>
    Effect.gen(function* () {
      let trust = true
      const world = yield* turn(
        dialect,
        { [local]: onStop("a") },
        { settings: { trusts: () => Effect.succeed(trust) } }
      )
      const after = (content) =>
        Effect.suspend(() => (put(world.at(""), { [local]: content }), world.session.prompt("next")))
      yield* after(onStop("b"))
      yield* after("{")
      trust = false
      yield* after(onStop("c"))
      yield* after(onStop("c"))
      expect(world.ran()).toEqual(["a", "b", "b", "b", "b"])
      expect(world.warnings).toEqual(Array(2).fill(expect.stringContaining("The hooks stay as they were.")))
    })
  )

  it.scopedLive("loads a plugin's hooks, from its file or its manifest, with its variables", () =>
    Effect.gen(function* () {
      const manifest = either(".claude-plugin/plugin.json", ".codex-plugin/plugin.json")
      const files = {
        [file]: onStop("same"),
        [`one/${manifest}`]: { name: "../one" },
        "one/hooks/hooks.json": { description: "A pack", ...onStop("same", "'${CLAUDE_PLUGIN_ROOT}/run'") },
        [`two/${manifest}`]: { hooks: onStop("inline").hooks },
        [`three/${manifest}`]: { hooks: ["./more.json", "./hooks/hooks.json", "./absent.json"] },
        "three/more.json": onStop("named"),
        "three/hooks/hooks.json": onStop("usual")
      }
      const world = yield* turn(dialect, files, { settings: (at) => ({ pluginDirs: ["one", "two", "three"].map(at) }) })
      expect(world.ran().sort()).toEqual(["'${CLAUDE_PLUGIN_ROOT}/run'", "inline", "named", "same", "same", "usual"])
      expect(world.warnings).toEqual([expect.stringContaining("there is no file three/absent.json")])
      const { action } = world.requests.find(({ label }) => label.includes("/run"))
      expect(action.argv[2]).toBe(either("'${CLAUDE_PLUGIN_ROOT}/run'", `'${world.at("one")}/run'`))
      const data = world.at(either("home/.claude/plugins/data/---one-inline", "home/.codex/plugins/data/---one"))
      expect(action.env).toMatchObject({
        CLAUDE_PLUGIN_ROOT: world.at("one"),
        CLAUDE_PLUGIN_DATA: data,
        ...either({}, { PLUGIN_DATA: data })
      })
      expect(fs.statSync(data).isDirectory()).toBe(true)
    })
  )

  it.scopedLive("gives each event the program's deadline", () =>
    Effect.gen(function* () {
      const hooks = {
        PreToolUse: group("a"),
        UserPromptSubmit: group("a"),
        SessionEnd: group(["a", { command: "b", timeout: 999 }])
      }
      const { session } = yield* hookWorld(dialect, { hooks, replies: {} })
      const deadlines = (yield* loadedIn(session)).hooks.map(({ timeoutMs }) => timeoutMs / 1000)
      expect(deadlines).toEqual(either([600, 30, 1.5, 60], [600, 600, 1, 3]))
    })
  )

  it.scopedLive("loads from a row, and nothing twice", () =>
    Effect.gen(function* () {
      const row = either(Hooks.claudeCode, Hooks.codex)
      const configPath = `${tempFolder({ "bare.json": onStop("named").hooks })}/bare.json`
      const parts = [
        row,
        row.with({ configPath }),
        row.with({ hooks: onStop("inline").hooks }),
        row.with(onStop("also inline"))
      ]
      const world = yield* turn(dialect, { [file]: onStop("usual") }, { parts })
      expect([world.ran(), world.warnings]).toEqual([["usual", "named", "inline", "also inline"], []])
      expect(new Set(world.payloads("Stop").map((payload) => payload.transcript_path)).size).toBe(1)

      const missing = yield* Effect.flip(turn(dialect, {}, { parts: [row.with({ configPath: "/no/such.json" })] }))
      expect(missing.message).toContain("configPath: There is no file /no/such.json.")
    })
  )

  it.scopedLive("keeps its hooks when the session changes to another preset that has them too", () =>
    Effect.gen(function* () {
      const row = either(Hooks.claudeCode, Hooks.codex)
      const options = {
        files: { [file]: onStop("a") },
        replies: {},
        plugins: [],
        parts: [row],
        presets: [Preset.make("other", [row])]
      }
      const world = yield* hookWorld(dialect, options)
      yield* world.session.recompose("other")
      yield* world.session.prompt("go")
      expect(world.ran()).toEqual(["a"])
    })
  )
})

it.scopedLive("applies Claude Code's deny and ask rules, and names the rest in one line", () =>
  Effect.gen(function* () {
    const settings = {
      permissions: {
        allow: ["Bash"],
        deny: ["Bash(touch:*)", "not a rule"],
        ask: ["Bash(mkdir *)"],
        defaultMode: "plan"
      },
      enabledPlugins: { "pack@market": true, "off@market": false },
      hooks: { FileChanged: group("x"), Stop: group({ command: "a", colour: "red", once: true }) },
      env: { MODE: "strict", MY_TOKEN: "secret" },
      theme: "dark"
    }
    const world = yield* turn(
      "claude-code",
      { "home/.claude/settings.json": settings },
      { script: [touch, bash("mkdir x")] }
    )
    expect(resultsOf(world.session)).toEqual([
      expect.stringContaining("Bash(touch:*) denies"),
      expect.stringContaining("needs approval")
    ])
    expect(world.warnings).toEqual([
      expect.stringContaining('permissions.deny[1]: "not a rule" is not a rule'),
      expect.stringMatching(/^Found and not applied: .*$/)
    ])
    for (const item of ["allow rules", "defaultMode", "(pack@market;", "FileChanged hooks", '"colour"', "env.MY_TOKEN"])
      expect(world.warnings[1]).toContain(item)
    expect([world.requests[0].action.env.MODE, world.requests[0].action.env.MY_TOKEN]).toEqual(["strict", undefined])
    yield* world.session.prompt("again")
    expect([world.ran(), world.warnings.length]).toEqual([["a", "a"], 2])
  })
)

it.scopedLive("obeys Claude Code's disableAllHooks and Stop cap, and passes a plugin its options", () =>
  Effect.gen(function* () {
    const plugin = {
      "pack/.claude-plugin/plugin.json": {
        name: "pack",
        userConfig: { level: { default: 1 }, mode: { default: "slow" } },
        hooks: onStop({ command: "run", args: ["${user_config.level}", "${user_config.mode}"] }).hooks
      }
    }
    const settings = (at) => ({ pluginDirs: [at("pack")] })
    const withSettings = (content, more = {}) =>
      turn("claude-code", { ...plugin, "home/.claude/settings.json": content }, { settings, ...more })

    const off = yield* withSettings({ disableAllHooks: true, ...onStop("a") })
    expect([off.ran(), off.warnings]).toEqual([[], [expect.stringContaining("every hook, because of disableAllHooks")]])
    const { requests } = yield* withSettings({ pluginConfigs: { "pack@market": { options: { mode: "fast" } } } })
    expect(requests[0].action).toMatchObject({ argv: ["run", "1", "fast"], env: { CLAUDE_PLUGIN_OPTION_MODE: "fast" } })
    const capped = yield* withSettings(
      { env: { CLAUDE_CODE_STOP_HOOK_BLOCK_CAP: "2" }, ...onStop("a") },
      { replies: { a: { code: 2 } } }
    )
    expect(capped.turn.steps).toBe(3)
  })
)

it.scopedLive("reads Codex's config.toml, its switches, and the files from the repository's root down", () =>
  Effect.gen(function* () {
    const files = {
      "home/.codex/hooks.json": onStop("json", "disabled"),
      "repo/.codex/hooks.json": onStop("root"),
      "repo/sub/.codex/config.toml": toml("sub")
    }
    const world = yield* hookWorld("codex", {
      files,
      replies: {},
      settings: (at) => ({ ...trusted, workspace: at("repo/sub") })
    })
    const state = `[hooks.state."${world.at("home/.codex/hooks.json")}:stop:0:1"]\nenabled = false\n`
    for (const text of [toml("toml") + state, "[features]\nhooks = false\n"]) {
      put(world.at(""), { "home/.codex/config.toml": `model = "x"\n${text}` })
      yield* world.session.prompt("go")
    }
    expect(world.ran()).toEqual(["json", "toml", "root", "sub"])
    expect(world.warnings).toEqual([expect.stringContaining("hooks.state"), expect.stringContaining("features.hooks")])
    const broken = yield* turn("codex", { "home/.codex/config.toml": "a = 1\n[hooks\n" })
    expect(broken.warnings).toEqual([expect.stringContaining("home/.codex/config.toml:2: ")])
  })
)

it.scopedLive("leaves out the handlers that Codex would, and says that it ignores `if`", () =>
  Effect.gen(function* () {
    const handlers = [
      { type: "http", url: "http://127.0.0.1/" },
      { type: "prompt", prompt: "x" },
      { command: "a", if: "Edit", commandWindows: "b" }
    ]
    const world = yield* turn("codex", { "home/.codex/hooks.json": onStop(...handlers) })
    expect(world.ran()).toEqual(["a"])
    expect(world.warnings).toEqual(
      ['no "http" handler', 'no "prompt" handler', 'field "if"'].map((text) => expect.stringContaining(text))
    )
  })
)

it.scopedLive(
  "finds a YAML row's file beside the preset, else in a trusted workspace, and protects what it loaded",
  () =>
    Effect.gen(function* () {
      const files = {
        "presets/guarded/agent.cordis.yml": `
- { id: a, name: "@deepseek-ai/dsh-hooks-claude-code", config: { configPath: hooks.json, pluginRoot: ., projectDir: /srv } }
- { id: b, name: hooks-codex, config: { configPath: ci/hooks.json, model: named, defaultTimeoutMs: 5000 } }`,
        "presets/guarded/hooks.json": onStop("beside"),
        "repo/ci/hooks.json": onStop("in the workspace")
      }
      const open = (more) =>
        turn([], files, { open: { preset: "guarded" }, settings: (at) => ({ presetRoots: [at("presets")], ...more }) })
      expect((yield* open({})).ran()).toEqual(["beside"])
      const world = yield* open(trusted)
      expect(world.requests).toMatchObject([
        {
          label: "beside",
          action: { env: { CLAUDE_PLUGIN_ROOT: world.at("presets/guarded"), CLAUDE_PROJECT_DIR: "/srv" } }
        },
        { label: "in the workspace", payload: { model: "named" } }
      ])
      const look = Tool.make("look", {
        description: "",
        parameters: Schema.Struct({}),
        execute: () => Effect.flatMap(ToolCall, (call) => call.confinement)
      })
      yield* world.session.registry.tool(look)
      expect((yield* world.session.callTool("look", {}, { caller: "test" })).value.protect).toContain(
        world.at("repo/ci/hooks.json")
      )
    })
)
