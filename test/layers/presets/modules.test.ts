import * as fs from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Message } from "../../../src/index.js"
import { put } from "../../support/files.js"
import { persona, pluginModule, presetWorld, sectionModule } from "./world.js"

/** Notes in `../.life` when it is mounted and closed. */
const lifeModule = pluginModule(`import { appendFileSync } from "node:fs"
const note = (word) => Effect.sync(() => appendFileSync(new URL("../.life", import.meta.url), word + " "))
export default Plugin.make({ name: "life", standing: Layer.scopedDiscard(Effect.acquireRelease(note("up"), () => note("down"))) })`)

const lifeOf = ({ root }: { root: string }) => fs.readFileSync(`${root}/.life`, "utf8").trim()

describe("modules and packages", () => {
  it.scoped("loads a module that imports bridle and effect with no node_modules, and a bare tool", () =>
    Effect.gen(function* () {
      const world = yield* presetWorld({
        "p/agent.cordis.yml": "- name: ./my plugins/één#1.mjs?v=3\n- name: ../shared.mjs",
        "p/my plugins/één#1.mjs": sectionModule("word", 'import { word } from "../word.mjs"'),
        "p/word.mjs": 'export const word = "from a helper"',
        "shared.mjs": pluginModule(
          'export default Tool.make("ping", { description: "", parameters: Schema.Struct({}), execute: () => Effect.succeed("pong") })'
        )
      })
      const session = yield* world.open("p")
      expect(yield* world.promptOf(session)).toBe("from a helper")
      expect(Message.textOf((yield* session.callTool("ping", {}, { caller: "test" })).content)).toBe("pong")
    })
  )

  it.scoped("loads a package and its subpath, once it is installed", () =>
    Effect.gen(function* () {
      const world = yield* presetWorld({
        "p/agent.cordis.yml": "- name: '@acme/plugin'",
        "q/agent.cordis.yml": "- name: '@acme/plugin/extra'"
      })
      expect(yield* world.refusal("p")).toContain("not a built-in plugin or an installed package")
      put(`${world.root}/node_modules/@acme/plugin`, {
        "package.json": { type: "module", exports: { ".": { import: "./main.js" }, "./extra": "./extra.js" } },
        "main.js": sectionModule('"main"'),
        "extra.js": sectionModule('"extra"')
      })
      expect([yield* world.prompt("p"), yield* world.prompt("q")]).toEqual(["main", "extra"])
    })
  )

  it.scoped("runs no code to list", () =>
    Effect.gen(function* () {
      const world = yield* presetWorld({
        "p/agent.cordis.yml": "- name: ./m.mjs",
        "p/m.mjs": sectionModule(
          '""',
          'import fs from "node:fs"\nfs.writeFileSync(new URL("../.ran", import.meta.url), "")'
        )
      })
      yield* world.list
      expect(fs.existsSync(`${world.root}/.ran`)).toBe(false)
      yield* world.open("p")
      expect(fs.existsSync(`${world.root}/.ran`)).toBe(true)
    })
  )

  it.scoped.each([
    ["./gone.mjs", "", "There is no file p/gone.mjs"],
    ["m.mjs", "", 'For the file, write "./m.mjs"'],
    ["./m.mjs", "\nexport default {", "p/m.mjs:2: This is not a valid ES module"],
    ["./m.mjs", "throw new Error('boom')", "The module failed to load: boom"],
    ["./m.mjs", "import 'not-installed'\nexport default 1", "not-installed"],
    ["./m.mjs", "export default 42", "default export must be a plugin"],
    ["./m.mjs", "export const plugin = 1", "default export must be a plugin"],
    ["./m.mjs", "export const inject = ['tools']\nexport function apply(ctx) {}", "docs/coming-from-dsh.md"],
    ["./m.mjs", "export default { apply(ctx) {} }", "docs/coming-from-dsh.md"],
    ["./m.mjs", "export default (ctx) => {}", "docs/coming-from-dsh.md"],
    ["./m.mjs", "import { Service } from '@deepseek-ai/cordis'\nexport default class extends Service {}", "Cordis"]
  ])("refuses %s holding %j", ([name, source, problem]) =>
    Effect.gen(function* () {
      const world = yield* presetWorld({ "p/agent.cordis.yml": `- name: ${name}`, "p/m.mjs": source })
      const refusal = yield* world.refusal("p")
      expect(refusal).toContain("p/agent.cordis.yml:1")
      expect(refusal).toContain(problem)
    })
  )
})

describe("realms and the two guards", () => {
  const modules = {
    "tag.mjs": pluginModule('export const Word = Context.GenericTag("acme/Word")'),
    "provide.mjs": pluginModule(`import { Word } from "./tag.mjs"
export default Plugin.make({ name: "provide", config: Schema.String, standing: (word) => Layer.succeed(Word, word) })`),
    "use.mjs": pluginModule(`import { Word } from "./tag.mjs"
const section = (name) => Effect.flatMap(Word, (word) => Registry.section({ name, text: name + "=" + word }))
export default Plugin.make({ name: "use", needs: [Word], config: Schema.String, standing: (name) => Layer.scopedDiscard(section(name)) })`),
    "life.mjs": lifeModule.replace("../.life", ".life")
  }
  const provide = (word: string) => ({ name: "../provide.mjs", config: word })
  const use = (name: string) => ({ id: name, name: "../use.mjs", config: name })
  const group = (word: true | string, ...config: Array<object>) => ({ name: "cordis:group", isolate: { word }, config })
  const worldOf = (...rows: Array<object>) => presetWorld({ ...modules, "p/agent.cordis.yml": rows })

  it.scoped("gives each group its own instance, shares one by label, and starts a row after what it needs", () =>
    Effect.gen(function* () {
      const world = yield* worldOf(
        group(true, use("a"), provide("one"), group(true, provide("inner"), use("b"))),
        group("shared", use("c")),
        group("shared", provide("two"), { name: "tool-todo", inject: ["word", "tools"] })
      )
      expect(yield* world.prompt("p")).toBe("a=one\n\nb=inner\n\nc=two")
    })
  )

  it.scoped.each<[string, Array<object>, RegExp]>([
    ["a leak", [provide("x")], /service Word leaks.*isolate: \{ Word: true \}.*move the plugin to the host/],
    ["a user outside the realm", [group(true, provide("x")), use("a")], /a \(\.\.\/use.mjs\): waiting for Word/],
    [
      "an inject that nothing meets",
      [{ name: "tool-todo", inject: { database: null } }],
      /tool-todo: waiting for database/
    ],
    ["two providers in a realm", [group("l", provide("x")), group("l", provide("y"))], /already provides/]
  ])("refuses %s, and leaves nothing mounted", ([, rows, problem]) =>
    Effect.gen(function* () {
      const world = yield* worldOf({ name: "../life.mjs" }, ...rows)
      expect(yield* world.refusal("p")).toMatch(problem)
      expect(lifeOf(world)).toBe("up down")
    })
  )
})

describe("generations", () => {
  it.scoped("mounts once for racing sessions, again after an edit, and closes the old with its last session", () =>
    Effect.gen(function* () {
      const rows = (text: string) => `${persona(text)}- name: ./life.mjs`
      const world = yield* presetWorld({ "p/agent.cordis.yml": rows("old"), "p/life.mjs": lifeModule })
      const racers = yield* Effect.all(
        Array.from({ length: 20 }, () => world.open("p")),
        { concurrency: "unbounded" }
      )
      put(world.root, { "p/.agent.cordis.yml.swp": "an editor's" })
      expect(yield* world.prompt("p")).toBe("old")
      expect(lifeOf(world)).toBe("up")

      put(world.root, { "p/agent.cordis.yml": rows("new") })
      expect([yield* world.prompt("p"), yield* world.promptOf(racers[0])]).toEqual(["new", "old"])
      expect(lifeOf(world)).toBe("up up")
      yield* Effect.forEach(racers, (session) => session.close())
      expect(lifeOf(world)).toBe("up up down")
    })
  )

  it.scoped("notices an edit to an imported file outside the folder, to a parent, and a repair", () =>
    Effect.gen(function* () {
      const world = yield* presetWorld({
        "base/agent.cordis.yml": persona("base 1"),
        "p/preset.yml": "extends: base",
        "p/agent.cordis.yml": "- name: ./m.mjs",
        "p/m.mjs": sectionModule("word", 'import { word } from "../word.mjs"'),
        "word.mjs": 'export const word = "word 1"'
      })
      const running = yield* world.open("p")
      put(world.root, { "word.mjs": 'export const word = "word 2"' })
      expect(yield* world.prompt("p")).toBe("base 1\n\nword 2")
      put(world.root, { "base/agent.cordis.yml": "- name: [" })
      expect(yield* world.refusal("p")).toContain("base/agent.cordis.yml:1")
      put(world.root, { "base/agent.cordis.yml": persona("base 2") })
      expect(yield* world.prompt("p")).toBe("base 2\n\nword 2")
      fs.rmSync(`${world.root}/p`, { recursive: true })
      expect(yield* world.refusal("p")).toContain("There is no such preset")
      expect(yield* world.promptOf(running)).toBe("base 1\n\nword 1")
    })
  )
})
