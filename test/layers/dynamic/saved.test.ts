import * as fs from "node:fs"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Sessions } from "../../../src/index.js"
import { put, tempFolder } from "../../support/files.js"
import { rig, withTools } from "./rig.js"

const worldOf = (files: Record<string, unknown> = {}) =>
  Effect.gen(function* () {
    const root = tempFolder({ "work/.keep": "", "team/base/agent.cordis.yml": "- name: tool-cordis", ...files })
    const warnings: Array<string> = []
    const world = yield* rig({
      home: `${root}/home`,
      workspace: `${root}/work`,
      preset: "base",
      presetRoots: [`${root}/team`, `${root}/home/presets`],
      onNotice: ({ text }) => Effect.sync(() => void warnings.push(text))
    })
    const read = (file: string) => fs.readFileSync(`${root}/home/presets/${file}`, "utf8")
    return { ...world, root, read, warnings }
  })

const version = (answer: string) => withTools({ which: `return "${answer} " + typeof process` })

it.scopedLive("a saved plugin starts with each session, in QuickJS, and a later version takes its row", () =>
  Effect.gen(function* () {
    const world = yield* worldOf()
    const { pluginId } = yield* world.start(version("one"))
    yield* world.define(version("never ran"), pluginId)
    expect((yield* world.session.command(`/plugins save ${pluginId} mine`)).text).toContain('extends "base"')

    const next = yield* world.open(Sessions.open({ preset: "mine" }))
    expect(yield* next.call("which")).toBe("one undefined")
    expect(next.session.held).toBe(false)
    yield* next.session.close()
    const resumed = yield* world.open(Sessions.resume(next.session.id))
    expect([yield* resumed.call("which"), yield* resumed.told]).toEqual(["one undefined", []])

    const [{ pluginId: again }] = resumed.plugins.list
    yield* resumed.start(version("two"), again)
    expect(resumed.session.held).toBe(true)
    expect((yield* resumed.session.command(`/plugins save ${again} mine`)).text).toContain("in place of")
    const last = yield* world.open(Sessions.open({ preset: "mine" }))
    expect([yield* last.call("which"), last.plugins.list.length]).toEqual(["two undefined", 1])
    expect(world.read("mine/plugins/test-test.1.host.js")).toBe(version("one"))
    expect(world.warnings).toEqual([])
  })
)

it.scopedLive("saving keeps what a preset has, and refuses what it cannot do", () =>
  Effect.gen(function* () {
    const own = "# Mine\n- name: tool-todo # kept\n  disabled: !!js process.platform === 'win32'\n"
    const world = yield* worldOf({
      "home/presets/mine/agent.cordis.yml": own,
      "home/presets/broken/agent.cordis.yml": "- ["
    })
    const { pluginId } = yield* world.define(version("one"))
    const save = (rest: string) =>
      Effect.map(world.session.command(`/plugins save ${pluginId} ${rest}`), ({ text }) => text)
    expect(yield* save("mine")).toContain("is not running")
    yield* world.start(version("one"), pluginId)
    expect(yield* Effect.forEach(["../x", "base", "dynamic", "broken", "mine pkg-1"], save)).toEqual(
      ["not a preset id", "Choose another name", "Choose another name", "agent.cordis.yml", "not pkg-1"].map((why) =>
        expect.stringContaining(why)
      )
    )
    expect(fs.readdirSync(`${world.root}/home/presets`, { recursive: true })).toHaveLength(4)
    yield* save("mine")
    expect(world.read("mine/agent.cordis.yml").slice(0, own.length)).toBe(own)
    yield* save("minimal")
    expect(world.read("minimal/preset.yml")).toBe("extends: minimal\n")
  })
)

it.scopedLive("a client half waits for no console, a broken plugin is a warning, and both leave with the preset", () =>
  Effect.gen(function* () {
    const row = (name: string, files: object) => ({
      name: "saved-plugin",
      config: { name, purpose: "Tests.", ...files }
    })
    const world = yield* worldOf()
    put(`${world.root}/home/presets/mine`, {
      "agent.cordis.yml": [row("Both", { host: "a.js", client: "b.js" }), row("Broken", { host: "c.js" })],
      "a.js": version("one"),
      "b.js": "return { apply() {} }",
      "c.js": "throw new Error('no luck')"
    })
    const { session, plugins, toolNames } = yield* world.open(Sessions.open({ preset: "mine" }))
    expect([toolNames(), plugins.clientHalves.map(({ pending }) => pending)]).toEqual([["which"], [false]])
    expect(world.warnings).toEqual([expect.stringMatching(/"Broken" did not start.*no luck/)])
    yield* session.recompose("base")
    expect([toolNames(), plugins.list]).toEqual([[], []])
  })
)

it.scopedLive("plugins whose names differ only in signs, or in another script, each get a row", () =>
  Effect.gen(function* () {
    const world = yield* worldOf()
    const names = ["C++ lint", "C# lint", "检查", "格式"]
    for (const [index, name] of names.entries()) {
      const code = { host: withTools({ [`tool${index}`]: "return 1" }) }
      const plugin = { kind: "new", idPrefix: "lint" } as const
      const { pluginId } = yield* world.plugins.define({ plugin, name, purpose: "Lints.", code })
      yield* world.start(code.host, pluginId)
      expect((yield* world.session.command(`/plugins save ${pluginId} mine`)).text).not.toContain("in place of")
    }
    expect((yield* world.open(Sessions.open({ preset: "mine" }))).plugins.list).toHaveLength(4)
  })
)
