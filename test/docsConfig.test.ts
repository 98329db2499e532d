// The manual's command lines and YAML, given to the code that reads a user's.
import * as path from "node:path"
import { Effect } from "effect"
import { expect, it } from "vitest"
import * as YAML from "yaml"
import { Host, Sessions } from "../dist/index.js"
import { FakeMcpSupervisor, ScriptedModel } from "../dist/testing.js"
import { normalise } from "../src/programs/cli/parsing/normalise.js"
import { outlineOf } from "../src/programs/cli/parsing/outline.js"
import { parse } from "../src/programs/cli/parsing/parse.js"
import { loadProfile } from "../src/programs/cli/profile.js"
import { fallback, root } from "../src/programs/cli/root.js"
import { chatServer } from "./support/chatServer.js"
import { makeWorld, modelFlags } from "./support/cli.js"
import { tempFolder } from "./support/files.js"
import { blocksOf, pages } from "./support/manual.js"
import { secret, startServe } from "./support/webhooks.js"

it("every bridle line in a shell block parses", () => {
  const outline = outlineOf(root, fallback)
  const lines = pages.flatMap((page) =>
    blocksOf(page, "sh").flatMap((code) => code.match(/(?<=^|\s)bridle(?: [^#>;\n]*)?/gm) ?? [])
  )
  const faults = lines.flatMap((text) => {
    const words = [...text.matchAll(/(["'])(.*?)\1|\S+/g)].map(([word, , quoted]) => quoted ?? word)
    const line = normalise(outline, words.slice(1))
    return line.kind === "command" && Effect.runSync(Effect.isSuccess(parse(root, line))) ? [] : text
  })
  expect(lines.length).toBeGreaterThan(40)
  expect(faults).toEqual([])
})

/** A block that is none of the other kinds has to be a profile. */
const kindOf = (code: string) => {
  const value = YAML.parse(code, { logLevel: "silent" })
  if (Array.isArray(value)) return "kind" in value[0] ? "rules" : "rows"
  if ("webhooks" in value || "schedules" in value) return "server"
  return ["extends", "oauth", "services", "scrape_configs"].some((key) => key in value) ? "other" : "profile"
}

const yaml = (kind: ReturnType<typeof kindOf>) =>
  pages.flatMap((page) => blocksOf(page, "yaml").flatMap((code) => (kindOf(code) === kind ? { page, code } : [])))

it.each(yaml("profile"))("a profile in $page loads", async ({ code }) => {
  const file = path.join(tempFolder({ "profile.yml": code }), "profile.yml")
  const { values } = await Effect.runPromise(loadProfile(file, "required"))
  expect(Object.keys(values)).toEqual(expect.arrayContaining(Object.keys(YAML.parse(code))))
})

it.each(yaml("rows"))("rows in $page work in a preset that extends standard", async ({ code }) => {
  const presets = tempFolder({
    "mine/preset.yml": "extends: standard",
    "mine/agent.cordis.yml": code,
    "mine/glossary.mjs": blocksOf("docs/plugins.md", "ts")[0],
    "mine/comment.mjs": blocksOf("docs/webhooks.md", "js")[0],
    "mine/hooks.json": blocksOf("docs/hooks.md", "json")[0]
  })
  const notices: Array<unknown> = []
  const host = Host.layer({
    model: ScriptedModel.make(["Hello."]),
    workspace: tempFolder(),
    presetRoots: [presets],
    preset: "mine",
    overrides: FakeMcpSupervisor.make({ github: {} }).layer,
    onNotice: (notice) => Effect.sync(() => void notices.push(notice))
  })
  const { text } = await Effect.flatMap(Sessions.open(), (session) => session.prompt("Hi.")).pipe(
    Effect.scoped,
    Effect.provide(host),
    Effect.runPromise
  )
  expect({ text, notices }).toEqual({ text: "Hello.", notices: [] })
})

it("a server starts with all of the manual's sources, rules and schedules", async () => {
  const world = makeWorld({
    "home/.bridle/presets/triage/agent.cordis.yml": "[]",
    "billing.secret": `whsec_${btoa(secret)}`
  })
  const valueOf = ({ code }) =>
    YAML.parse(code.replaceAll("/srv/repo", world.workspace).replaceAll("/etc/bridle", world.root))
  const profiles = yaml("server").map(valueOf)
  const sources = profiles.flatMap(({ webhooks }) => webhooks?.sources ?? [])
  const rules = [...profiles.flatMap(({ webhooks }) => webhooks?.rules ?? []), ...yaml("rules").flatMap(valueOf)]
  const schedules = profiles.flatMap((profile) => profile.schedules ?? [])
  world.put({ "home/.bridle/profile.yml": { webhooks: { sources, rules }, schedules } })

  const server = await startServe(world, modelFlags(await chatServer()), { env: { GITHUB_WEBHOOK_SECRET: secret } })
  const [ready] = await server.printed(/^.*"ready".*\n/m)
  expect(JSON.parse(ready)).toMatchObject({ rules: ["triage", "follow", "bugs"], schedules: ["nightly"] })
})
