import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { onTestFinished, vi } from "vitest"
import { tempFolder } from "../../support/files.js"
import { persona, presetWorld } from "./world.js"

const toolsOf = (session: { tools: ReadonlyArray<{ name: string }> }) => session.tools.map(({ name }) => name)

describe("a preset as people save it", () => {
  const rows = `# Préambule\n- name: "@deepseek-ai/dsh-persona" # dsh's name\n  config:\n    includeRuntimeContext: false\n    text: |-\n      Grüße, 世界\n      line two\n`
  const metadata = "name: 标准\ndescription: Für alle\n"

  it.scoped.each<[string, (text: string) => string]>([
    ["clean", (text) => text],
    ["a BOM", (text) => `\ufeff${text}`],
    ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
    ["CR", (text) => text.replaceAll("\n", "\r")],
    ["document markers", (text) => `---\n${text}...\n`],
    ["a closing ---", (text) => `${text}---\n`],
    ["a flag in quotes", (text) => text.replace("false", '"False"')],
    ["no last newline", (text) => text.trimEnd()]
  ])("loads with %s", ([, save]) =>
    Effect.gen(function* () {
      const world = yield* presetWorld({ "p/agent.cordis.yml": save(rows), "p/preset.yml": save(metadata) })
      expect(yield* world.prompt("p")).toBe("Grüße, 世界\nline two")
      expect((yield* world.list)[0]).toMatchObject({ id: "p", name: "标准", description: "Für alle" })
      expect(world.warnings).toEqual([])
    })
  )
})

describe("rows", () => {
  it.scoped("switches off a row, or a group with all in it, and looks no further into either", () =>
    Effect.gen(function* () {
      const world = yield* presetWorld({
        "p/agent.cordis.yml": `
- { name: no-such-plugin, disabled: true }
- name: tool-skill
  disabled: !!js process.platform === 'none'
- name: cordis:group
  group: true
  config:
    - name: cordis:group
      config: [{ name: tool-todo }]
    - name: cordis:group
      disabled: !!js process.platform
      config: [{ name: plan-mode }]`
      })
      expect(toolsOf(yield* world.open("p"))).toEqual(["skill", "todo_write"])
    })
  )

  it.scoped("fills in !!js at any depth, follows anchors, and keeps the environment out of its messages", () =>
    Effect.gen(function* () {
      vi.stubEnv("TEAM_WORD", "hunter2-secret")
      onTestFinished(() => void vi.unstubAllEnvs())
      const world = yield* presetWorld({
        "p/agent.cordis.yml": `- name: persona\n  config:\n    text: &t !!js process.env.TEAM_WORD\n    suffix: *t\n    prefix: !!js process.env.UNSET\n    complete: true`,
        "bad/agent.cordis.yml": `- name: plan-mode\n  config:\n    readOnlyTools: !!js process.env.TEAM_WORD`
      })
      expect(yield* world.prompt("p")).toBe("hunter2-secret\n\nhunter2-secret")
      const refusal = yield* world.refusal("bad")
      expect(refusal).toContain("<process.env.TEAM_WORD>")
      expect(refusal).not.toContain("hunter2")
    })
  )

  it.scoped("takes both spellings of the persona, and warns of config that nothing uses", () =>
    Effect.gen(function* () {
      const world = yield* presetWorld({
        "p/agent.cordis.yml": `- name: persona\n  config: { prefix: A, suffix: B, includeRuntimeContext: false, colour: red }`
      })
      expect(yield* world.prompt("p")).toBe("A\n\nB")
      expect(world.warnings).toEqual([expect.stringMatching(/agent.cordis.yml:1: persona: .*not used: colour/)])
    })
  )

  it.scoped.each<[string, string | Uint8Array, string]>([
    [
      "a misspelt plugin",
      "\n- name: tool-tood",
      'yml:2: "tool-tood" is not a built-in plugin or an installed package. Did you mean "tool-todo"?'
    ],
    ["a name that dsh lacks too", "- name: '@deepseek-ai/dsh-tool-teleport'", "is not a built-in plugin"],
    [
      "a misspelt key",
      "- name: tool-todo\n  disable: true",
      'yml:2: 0.disable: A row has no such key. Did you mean "disabled"?'
    ],
    ["disabled as text", "- name: tool-todo\n  disabled: yes", "yml:2: 0.disabled: Expected true, false"],
    ["a bare name", "- tool-todo", "yml:1: 0: A row must be a map"],
    ["no name", "- id: x", 'has no "name"'],
    ["a map", "name: tool-todo", "Expected a list of rows"],
    ["nothing", "# soon", "The file is empty"],
    ["a repeated id", persona("a") + persona("b"), 'yml:4: 1.id: The row on line 1 already has the id "persona"'],
    ["a repeated key", "- name: a\n  name: b", 'yml:2: The key "name" is given twice'],
    ["a tab", "- name: persona\n\tconfig: {}", "Indent with spaces"],
    ["a no-break space", "- id:\u00a0x\n  name: tool-todo", "no-break space"],
    ["an unquoted @", "- name: @deepseek-ai/dsh-persona", "Put the value in quotes"],
    ["two documents", "- name: tool-todo\n---\n- name: tool-skill", "A second YAML document"],
    ["another tag", "- name: !!python/object x", "not valid YAML"],
    [
      "!!js with ctx",
      "- name: persona\n  config:\n    text: !!js ctx.a.b",
      'yml:3: 0.config.text: !!js does not allow "ctx.a.b"'
    ],
    ["!!js as a name", "- name: !!js process.env.X", "yml:1: 0.name: Expected"],
    ["bad config", "- name: agent-instructions\n  config: { maxBytes: -1 }", "agent-instructions: config: maxBytes"],
    ["UTF-16", Buffer.from("\ufeff- name: tool-todo", "utf16le"), "not UTF-8"],
    ["too many bytes", `#${"x".repeat(2 * 1024 * 1024)}`, "limits.configFileBytes"],
    ["endless nesting", "[".repeat(200_000), "limits.groupDepth"],
    ["an alias in itself", "- &a { name: cordis:group, config: [*a] }", "contains itself"],
    [
      "aliases that multiply",
      `- name: persona\n  config:\n    a0: &a0 [x, x]\n${Array.from({ length: 40 }, (_, n) => `    a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join("\n")}`,
      "limits.yamlAliases"
    ]
  ])("refuses %s", ([, text, problem]) =>
    Effect.gen(function* () {
      const world = yield* presetWorld({ "p/agent.cordis.yml": text })
      expect(yield* world.refusal("p")).toContain(problem)
    })
  )

  it.scoped("nests groups up to the limit and no further", () =>
    Effect.gen(function* () {
      const nested = (depth: number) =>
        `[${"{ name: 'cordis:group', config: [".repeat(depth)}{ name: tool-todo }${"] }".repeat(depth)}]`
      const world = yield* presetWorld({ "at/agent.cordis.yml": nested(32), "past/agent.cordis.yml": nested(33) })
      expect(toolsOf(yield* world.open("at"))).toEqual(["todo_write"])
      expect(yield* world.refusal("past")).toContain("more than 32 deep")
    })
  )
})

describe("the roster", () => {
  it.scoped("lists by root, order and id, with a broken preset's reason, and the first root wins", () =>
    Effect.gen(function* () {
      const later = tempFolder({ "a/agent.cordis.yml": persona("hidden"), "z/agent.cordis.yml": persona("z") })
      const world = yield* presetWorld(
        {
          "a/agent.cordis.yml": persona("first"),
          "b/agent.cordis.yml": persona("b"),
          "b/preset.metadata.yml": "name: 2024\norder: 1",
          "broken/agent.cordis.yml": "- name: [",
          "My Preset/agent.cordis.yml": persona("x"),
          "yaml/agent.cordis.yaml": persona("x"),
          "notes.txt": ""
        },
        { laterRoots: [later, "/no/such/root"] }
      )
      const listed = yield* world.list
      expect(listed.map(({ id }) => id).slice(0, 7)).toEqual(["b", "My Preset", "a", "broken", "yaml", "z", "standard"])
      expect(listed[0].name).toBe("2024")
      expect(listed.slice(0, 6).map(({ broken }) => broken)).toEqual([
        undefined,
        expect.stringContaining("Rename this folder"),
        undefined,
        expect.stringContaining("not valid YAML"),
        expect.stringContaining("Rename it to agent.cordis.yml"),
        undefined
      ])
      expect(yield* world.prompt("a")).toBe("first")
    })
  )

  it.scoped("refuses an id that is unknown or leaves its root", () =>
    Effect.gen(function* () {
      const outer = tempFolder({ "x/agent.cordis.yml": persona("outside"), "root/.keep": "" })
      const world = yield* presetWorld({}, { laterRoots: [`${outer}/root`] })
      expect(yield* world.refusal("../x")).toContain('Preset "../x": That is not a preset id.')
      expect(yield* world.refusal("standrad")).toContain('Did you mean "standard"?')
    })
  )

  it.scoped("refuses metadata files that disagree, and a file that is a folder", () =>
    Effect.gen(function* () {
      const world = yield* presetWorld({
        "p/agent.cordis.yml": persona("p"),
        "p/preset.yml": "name: One",
        "p/preset.metadata.yml": "name: Two"
      })
      fs.mkdirSync(`${world.root}/q/agent.cordis.yml`, { recursive: true })
      expect(yield* world.refusal("p")).toContain("preset.metadata.yml:1: name: preset.yml says something else")
      expect(yield* world.refusal("q")).toContain("not a regular file")
    })
  )
})

describe("extends", () => {
  const base = `${persona("base")}- { id: todo, name: tool-todo }\n- id: g\n  name: cordis:group\n  config: [{ id: inner, name: tool-skill }]`

  it.scoped("replaces by id, even in a group, switches off, adds, and goes through a chain", () =>
    Effect.gen(function* () {
      const world = yield* presetWorld({
        "base/agent.cordis.yml": base,
        "middle/preset.yml": "extends: base",
        "middle/agent.cordis.yml": `${persona("middle")}- { id: inner, name: plan-mode }`,
        "top/preset.metadata.yml": "extends: middle",
        "top/agent.cordis.yml": "- { id: todo, disabled: true }\n- name: tool-ask-user"
      })
      expect(yield* world.prompt("top")).toBe("middle")
      expect(toolsOf(yield* world.open("top"))).toEqual(["ask_user_question", "exit_plan_mode"])
      expect(toolsOf(yield* world.open("base"))).toEqual(["skill", "todo_write"])
    })
  )

  it.scoped("lets a preset extend the one that it hides", () =>
    Effect.gen(function* () {
      const world = yield* presetWorld(
        { "base/preset.yml": "extends: base", "base/agent.cordis.yml": persona("mine") },
        { laterRoots: [tempFolder({ "base/agent.cordis.yml": base })] }
      )
      const session = yield* world.open("base")
      expect([yield* world.promptOf(session), ...toolsOf(session)]).toEqual(["mine", "skill", "todo_write"])
    })
  )

  it.scoped.each([
    ["b", "[]", "cycle: a -> b -> a"],
    ["a", "[]", "cycle: a -> a"],
    ["bsae", "[]", 'a/preset.yml:1: extends: There is no preset "bsae". Did you mean "base"?'],
    ["../base", "[]", '"../base" is not a preset id'],
    ["[base, b]", "[]", "Expected the id of one preset"],
    ["base", "- { id: tood, disabled: true }", 'no inherited row has its id. Did you mean "todo"?']
  ])("refuses extends: %s with %s", ([parent, rows, problem]) =>
    Effect.gen(function* () {
      const world = yield* presetWorld({
        "base/agent.cordis.yml": base,
        "a/preset.yml": `extends: ${parent}`,
        "a/agent.cordis.yml": rows,
        "b/preset.yml": "extends: a",
        "b/agent.cordis.yml": "[]"
      })
      expect(yield* world.refusal("a")).toContain(problem)
    })
  )
})
