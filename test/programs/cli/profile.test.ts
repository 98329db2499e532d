import * as path from "node:path"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { settingsOf } from "../../../src/programs/cli/hostLayer.js"
import { loadProfile } from "../../../src/programs/cli/profile.js"
import { loadSetup } from "../../../src/programs/cli/setup.js"
import { tempFolder } from "../../support/files.js"

const load = (text: string | Uint8Array) =>
  Effect.suspend(() => loadProfile(path.join(tempFolder({ "profile.yml": text }), "profile.yml"), "required"))
const valuesOf = (text: string) => Effect.map(load(text), ({ values }) => values)

const clean = 'preset: café\nnetwork: off\nrules:\n  deny: ["bash(git push*)"]\nlimits: { maxSteps: 200 }\n'

it.effect.each([
  ["a BOM", `\ufeff${clean}`],
  ["CRLF", clean.replaceAll("\n", "\r\n")],
  ["comments", `# Für alle\n---\n${clean.replaceAll("\n", "  # ✓\n")}`],
  ["keys with nothing after them", `${clean}hooks:\n#  - codex\nmodels:\n`],
  ["a number in quotes", clean.replace("200", '"200"')],
  ["one value for a list", clean.replace('["bash(git push*)"]', "bash(git push*)")]
])("a profile with %s loads like a clean one", ([, text]) =>
  Effect.gen(function* () {
    expect(yield* valuesOf(text)).toEqual(yield* valuesOf(clean))
    expect(yield* valuesOf(text)).toMatchObject({
      preset: "café",
      network: "off",
      rules: { deny: ["bash(git push*)"] }
    })
  })
)

it.effect.each([
  ["preset: a\nmodle: x\n", ':2: modle: Unknown key. Did you mean "model"?'],
  ["rules:\n  allow: []\n  denny: [x]\n", ':3: rules.denny: Unknown key. Did you mean "deny"?'],
  ["limits: { maxStep: 1 }\n", ':1: limits.maxStep: Unknown key. Did you mean "maxSteps"?'],
  ["limits: { maxSteps: 0 }\n", ":1: limits.maxSteps: Expected a positive number, not 0."],
  ["limits: { maxSteps: '1.000' }\n", ':1: limits.maxSteps: Expected number, not "1.000".'],
  ["network: false\n", ':1: network: Expected "on" or "off", not false.'],
  ["hooks:\n  - codex\n  - cursor\n", ':3: hooks.1: Expected "claude-code" or "codex", not "cursor".'],
  ["rules: [a]\n", ":1: rules"],
  ["permissionPresets:\n  ci: { sandbox: read-only }\n", ":2: permissionPresets.ci.approval: This key is required."],
  ["model: !!js process.exit()\n", ":1: model: Expected"],
  ["just text\n", ":1: Expected a map"],
  ["model: a\nmodel: b\n", ':2: The key "model" is given twice.'],
  [Buffer.from("\ufeffmodel: a\n", "utf16le"), "not UTF-8"]
] as const)("%j is refused by line and field", ([text, message]) =>
  Effect.map(Effect.flip(load(text)), (error) => expect(error.message).toContain(message))
)

it.effect("relative paths start at the file, lists add up, and --permission beats the profile's knobs", () =>
  Effect.gen(function* () {
    const root = tempFolder({
      "team/profile.yml":
        "presetRoots: [./presets]\nmcpConfig: ~/mcp.json\nsandbox: danger-full-access\nrules: { deny: a }",
      "team/presets/.keep": ""
    })
    const setup = yield* loadSetup({
      profile: path.join(root, "team/profile.yml"),
      permission: "read-only",
      deny: ["b"]
    })
    expect(setup.presetRoots.profile).toEqual([path.join(root, "team/presets")])
    expect(setup.mcpConfig).toEqual([path.join(process.env.HOME, "mcp.json")])
    expect(settingsOf(setup)).toMatchObject({
      permission: "read-only",
      sandbox: undefined,
      rules: { deny: ["b", "a"] }
    })
  })
)
