import * as path from "node:path"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import { Host } from "../../../src/index.js"
import { settingsOf } from "../../../src/programs/cli/hostLayer.js"
import { checkRule } from "../../../src/programs/cli/serve/checkRule.js"
import { loadWebhooks } from "../../../src/programs/cli/serve/profileWebhooks.js"
import { loadSetup } from "../../../src/programs/cli/setup.js"
import { listen } from "../../../src/programs/server/listen.js"
import { FakeWebhooks, ScriptedModel } from "../../../src/testing.js"
import { put, tempFolder } from "../../support/files.js"
import { sendGitHub } from "../../support/webhooks.js"

const source = "{ kind: github, path: /github, secretEnv: GITHUB_HOOK }"
const rule = (session = "", more = "") =>
  `{ id: r, kind: github, session: { workspace: ., prompt: Go, ${session} }, ${more} }`

/** Loads and checks a profile as `serve` does. Its sources are on line 2, and its rules on line 3. */
const load = Effect.fnUntraced(function* ({ sources = source, rules = rule(), more = "" }) {
  const home = tempFolder({
    "profile.yml": `webhooks:\n  sources: [${sources}]\n  rules: [${rules}]\n  ${more}`,
    "presets/plain/agent.cordis.yml": "- { name: persona, config: { prefix: Hello } }",
    "presets/broken/agent.cordis.yml": "- { name: persona, config: { prefix: 7 } }"
  })
  const warnings: Array<string> = []
  const logger = Logger.replace(
    Logger.defaultLogger,
    Logger.make(({ message }) => void warnings.push(String(message)))
  )
  const setup = yield* loadSetup({}, { home, userHome: home })
  const loaded = yield* Effect.provide(loadWebhooks(setup.profile), logger)
  const host = Host.layer({ model: ScriptedModel.make([]), preset: "plain", presetRoots: [path.join(home, "presets")] })
  yield* Effect.provide(Effect.forEach(loaded.rules, checkRule), [host, logger])
  return { ...loaded, home, setup, warnings }
})

it.live.each([
  [{ more: "concurency: 2" }, ':4: webhooks.concurency: Unknown key. Did you mean "concurrency"?'],
  [{ more: "concurrency: 0" }, ":4: webhooks.concurrency: Must be a whole number, at least 1."],
  [
    { sources: "{ kind: gitlab, path: /a, secretEnv: A }" },
    ':2: webhooks.sources.0.kind: Expected "github" or "standard"'
  ],
  [{ sources: "{ kind: github, path: /a/, secretEnv: A }" }, "sources.0.path: Write a path like /github"],
  [{ sources: "{ kind: github, path: /api/a, secretEnv: A }" }, "sources.0.path: The server uses this path"],
  [{ sources: "{ kind: github, path: /a }" }, "A source needs secretEnv or secretFile"],
  [{ sources: "{ kind: github, path: /a, secretEnv: $A }" }, "Give the name of an environment variable"],
  [{ sources: `${source}, ${source}` }, "sources.1.path: Two sources have this path"],
  [{ sources: "" }, ':3: webhooks.rules.0.kind: No source is of kind "github"'],
  [{ rules: `${rule()}, ${rule()}` }, 'rules.1.id: Two rules have the id "r"'],
  [{ rules: rule("", "source: githb") }, 'Did you mean "github"?'],
  [{ rules: rule("", "when: { action: }") }, "when.action: This has no value"],
  [{ rules: rule("", "when: { action: [] }") }, "when.action: Expected a value or a list"],
  [{ rules: rule("", "when: { issue: { state: open } }") }, "Write a nested field as a.b"],
  [{ rules: rule("", "when: { event: issues.opened }") }, "Its action goes in `action`"],
  [{ rules: rule("permision: x") }, 'Did you mean "permission"?'],
  [{ rules: rule("title: '{{a b}}'") }, 'session.title: "{{a b}}" is not a payload path'],
  [{ rules: rule("preset: '{{a}}'") }, "session.preset: A payload cannot choose this"],
  [{ rules: rule("rules: { allow: 'bash({{a}})' }") }, "session.rules: A payload cannot choose this"],
  [{ rules: rule().replace(".", "'/srv/{{repository.name}}'") }, "session.workspace: A payload cannot choose this"],
  [{ rules: rule().replace(".", "./missing") }, "missing is not a folder"],
  [{ rules: rule("preset: plane") }, ':3: webhooks.rules.0.session.preset: Preset "plane"'],
  [{ rules: rule("preset: broken") }, 'session.preset: Preset "broken"'],
  [{ rules: rule("permission: readonly") }, 'session.permission: Unknown permission preset "readonly"'],
  [{ rules: rule("rules: { deny: 'bash(' }") }, "session.rules: "],
  [{ rules: rule("model: other/model") }, "session.model: "],
  [{ rules: "{ module: ./missing.mjs }" }, "rules.0.module: There is no file"]
] as const)("refuses %j at start", ([written, message]) =>
  Effect.map(Effect.flip(load(written)), (error) => {
    expect(error.message).toContain(message)
    expect(error.message).not.toContain("..")
  })
)

it.live("warns of a missing secret", () =>
  Effect.map(load({}), ({ warnings }) => {
    expect(warnings).toEqual(["/github answers 503 until a secret is set in GITHUB_HOOK."])
  })
)

it.scopedLive("follows a secret file as it changes, and keeps every secret from sessions", () =>
  Effect.gen(function* () {
    const { sources, home, setup } = yield* load({
      sources: "{ kind: github, path: /a, secretEnv: [NEW, OLD], secretFile: key }"
    })
    expect(settingsOf(setup)).toMatchObject({ secretEnv: ["NEW", "OLD"], hide: [path.join(home, "key")] })
    const url = yield* listen(sources[0].app, { host: "127.0.0.1", port: 0, field: "port" })
    const statusWith = (secret: string) => Effect.promise(async () => (await sendGitHub(url, {}, { secret })).status)
    expect(yield* statusWith("one")).toBe(503)
    put(home, { key: "\ufeffone\r\n" })
    expect(yield* statusWith("one")).toBe(202)
    put(home, { key: "two\n" })
    expect([yield* statusWith("one"), yield* statusWith("two")]).toEqual([401, 202])
  }).pipe(Effect.provide(FakeWebhooks.make().layer))
)
