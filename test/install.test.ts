// The tarball with npm and pnpm, beside Effect 3 and Effect 4. All four are resolved. Two are unpacked, one for each
// package manager, and each of those runs an example.
import { once } from "node:events"
import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { button, chromiumPath, say, shows, useBrowser } from "./support/browser.js"
import { chatServer, chunk, textOfMessage } from "./support/chatServer.js"
import { makeWorld, toolResults } from "./support/cli.js"
import { projectRoot, put } from "./support/files.js"
import { sse, startStream } from "./support/modelServer.js"
import { initdb, startPostgres } from "./support/postgres.js"
import { gate } from "./support/promises.js"
import { effectsIn, install, type Manager, manifestOf, pack, runIn } from "./support/tarball.js"

const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "bridle-install-")))
const at = (manager: Manager, effect: 3 | 4) => path.join(root, `${manager}-effect-${effect}`)
const [chatProject, effect4Project] = [at("npm", 3), at("pnpm", 4)]
const pairs = [
  ["npm", 3],
  ["npm", 4],
  ["pnpm", 3],
  ["pnpm", 4]
] as const
const node = (project: string, code: string, env = {}) =>
  runIn(project, process.execPath, ["--input-type=module", "--eval", code], env)

/** The chat example imports no Effect, so it can double as the application that has Effect 3. */
const makeProject = (project: string, effect: 3 | 4) => {
  const filter = (file: string) => !["node_modules", "dist", "state"].includes(path.basename(file))
  const example = path.join(projectRoot, "examples", effect === 3 ? "browser-chat" : "effect-4")
  fs.cpSync(example, project, { recursive: true, filter })
  const manifest = manifestOf(project)
  manifest.dependencies.effect ??= manifestOf(projectRoot).devDependencies.effect
  return put(project, { "package.json": manifest })
}

let postgres: Awaited<ReturnType<typeof startPostgres>> | undefined
const newDatabase = async () => (await postgres?.newDatabase()) ?? ""

beforeAll(async () => {
  const tarball = await pack(root)
  const installWith = async (manager: Manager) => {
    for (const effect of [3, 4] as const) {
      const project = makeProject(at(manager, effect), effect)
      const lockOnly = ![chatProject, effect4Project].includes(project)
      await install(manager, project, tarball, { lockOnly })
      if (!lockOnly) await runIn(project, "npm", ["run", "build"])
    }
  }
  await Promise.all([installWith("npm"), installWith("pnpm")])
  if (initdb) postgres = await startPostgres()
}, 600_000)

afterAll(async () => {
  await postgres?.remove()
  fs.rmSync(root, { recursive: true })
})

it.each(pairs)("with %s beside Effect %i, Bridle and its dependencies have one Effect 3", (manager, effect) => {
  const [[, own], ...others] = effectsIn(manager, at(manager, effect))
  expect(others.map(([name]) => name)).toEqual(expect.arrayContaining(["bridle", "@effect/sql", "@effect/sql-pg"]))
  const versions = [...new Set(others.map(([, version]) => version))]
  expect([own[0], versions]).toEqual([String(effect), [effect === 3 ? own : expect.stringMatching(/^3\./)]])
})

it.skipIf(!initdb)("an Effect 3 program reaches PostgreSQL with no driver of its own", async () => {
  const code = `
      import { Effect, Redacted, Schema } from "effect"
      import { Host, Preset, Sessions, Tool } from "bridle"
      import { DatabaseLive } from "bridle/cluster"
      import { ScriptedModel } from "bridle/testing"
      const ping = Tool.make("ping", { description: "", parameters: Schema.Struct({}), execute: () => Effect.succeed("pong") })
      const run = (program) => Effect.runPromise(Effect.provide(Effect.scoped(program), Host.layer({
        model: ScriptedModel.make([{ tool: "ping" }, "Done."]),
        presets: [Preset.make("p", [ping])],
        overrides: DatabaseLive.layer(Redacted.make(process.env.DATABASE_URL))
      })))
      await run(Effect.flatMap(Sessions.open({ id: "a" }), (session) => session.prompt("Go.")))
      console.log((await run(Sessions.read("a"))).events.find(({ type }) => type === "tool/result").data.message.content[0].text)`
  expect(await node(chatProject, code, { DATABASE_URL: await newDatabase() })).toBe("pong\n")
})

it.skipIf(!initdb)("the Effect 4 example, compiled by TypeScript 5.9, runs on PostgreSQL", async () => {
  const model = await chatServer([
    [{ id: 7 }, { id: "8" }, { id: "7", note: null }].map((input) => ({ tool: "find_order", input })),
    '{"answer":"It has shipped."}',
    '{"answer":"It has shipped.","needsStaff":false}'
  ])
  const env = { MODEL: "openai-compatible/scripted", MODEL_URL: model.baseUrl, DATABASE_URL: await newDatabase() }
  expect(await runIn(effect4Project, process.execPath, ["dist/main.js"], env)).toBe("It has shipped.\n")
  expect(toolResults(model)).toEqual([
    expect.stringMatching(/Invalid arguments.*id: /),
    "Error: There is no order 8.",
    "shipped"
  ])
  const listed = await runIn(effect4Project, "node_modules/.bin/bridle", [
    "sessions",
    "list",
    "--database",
    env.DATABASE_URL
  ])
  expect(listed).toContain("Where is order 7?")
})

it("a dependency that pnpm has linked to Effect 4 is explained", async () => {
  const packages = path.join(effect4Project, "node_modules/.pnpm")
  const sql = fs.readdirSync(packages).find((name) => name.startsWith("@effect+sql@"))
  const link = path.join(packages, sql, "node_modules/effect")
  fs.renameSync(link, `${link}-3`)
  onTestFinished(() => fs.renameSync(`${link}-3`, link))
  fs.symlinkSync(path.join(effect4Project, "node_modules/effect"), link)
  const code = 'await (await import("bridle/promises")).createHost({ database: "" })'
  await expect(node(effect4Project, code)).rejects.toThrow("autoInstallPeers: false")
})

it("the types of bridle/promises load none of Effect's, and pass TypeScript 5.9 unskipped", async () => {
  const project = put(effect4Project, { "only/types.ts": 'export * from "bridle/promises"' })
  const flags = "--noEmit --strict --module nodenext --target es2022 --types node --listFiles only/types.ts"
  const files = await runIn(project, "node_modules/.bin/tsc", flags.split(" "))
  expect(files).toContain("bridle/dist/promises.d.ts")
  expect(files).not.toMatch(/node_modules\/@?effect\//)
})

it("an Effect 4 value that is handed to the Effect API is named, with the way out", async () => {
  const code = `
    import { Config, Effect, Layer, Redacted, Schema } from "effect"
    import { Host, Model, Plugin, Tool } from "bridle"
    import { createHost, Model as Models, tool } from "bridle/promises"
    const parameters = Schema.toStandardJSONSchemaV1(Schema.toStandardSchemaV1(Schema.Struct({ id: Schema.String })))
    const make = (more) => Tool.make("t", { description: "", parameters, execute: () => Effect.void, ...more })
    const turn = async (options) => {
      // A tool's defect is logged, and not shown to the model.
      const logged = []
      process.stderr.write = (line) => logged.push(line)
      await (await (await createHost(options)).open()).prompt("Go.")
      return logged.join()
    }
    const withKey = (apiKey) => () => turn({ model: Model.openaiCompatible("m", { baseUrl: process.env.MODEL_URL, apiKey }) })
    const mistakes = [
      () => make({ parameters: Schema.Struct({}) }),
      () => make({ success: Schema.String }),
      () => Host.layer({ overrides: Layer.empty }),
      () => Plugin.make({ name: "p", config: Schema.Struct({}) }),
      () => turn({ plugins: [Plugin.make({ name: "p", standing: Layer.empty })] }),
      () => turn({ model: Models.scripted([{ tool: "t", input: { id: "1" } }, "Done."]), tools: [make({})] }),
      withKey(Redacted.make("key")),
      withKey(Config.Redacted("KEY"))
    ]
    const said = []
    for (const mistake of mistakes) said.push(await (async () => mistake())().catch(({ message }) => message))
    process.stdout.write(JSON.stringify(said), () => process.exit())`
  const printed = await node(effect4Project, code, { MODEL_URL: (await chatServer()).baseUrl })
  const said = JSON.parse(printed)
  expect(said.map((text: string) => /is an Effect 4 (\w+).*bridle\/promises/.exec(text)?.[1] ?? text)).toEqual([
    "Schema",
    "Schema",
    "Layer",
    "Schema",
    "Layer",
    "Effect",
    "Redacted",
    "Config"
  ])
})

describe.skipIf(!chromiumPath)("the browser chat example", () => {
  const open = useBrowser()

  const setUp = async (script) => {
    const model = await chatServer(script)
    const world = makeWorld()
    const start = async (port = "0") => {
      const env = { MODEL: "openai-compatible/scripted", MODEL_URL: model.baseUrl, PORT: port, STAFF_TOKEN: "staff" }
      const running = world.start([], { program: path.join(chatProject, "dist/server.js"), env })
      const [, url] = await running.printed(/Listening on (http:[\d/.:]+)/)
      return { ...running, url, port: new URL(url).port }
    }
    const server = await start()
    return { model, server, start, ...(await open(server.url)) }
  }

  it("useChat answers an approval after the server was killed, and cannot approve a refund", async () => {
    // "TOOL ID" calls that tool, and its result is the answer.
    const { model, server, start, page, context, expectNoFaults } = await setUp(({ messages }) => {
      const text = textOfMessage(messages.at(-1))
      const [tool, id] = text.split(" ")
      return messages.at(-1).role === "tool"
        ? `Order ${JSON.parse(text).id} is ${JSON.parse(text).status}.`
        : { tool, input: { id } }
    })
    await say(page, "cancel_order 7")
    await shows(page, "Waiting for approval.")
    server.child.kill("SIGKILL")
    await server.done
    await start(server.port)
    await button(page, "Confirm").click()
    await shows(page, "Order 7 is cancelled.")
    expect(model.requests).toHaveLength(2)

    await button(page, "Send").click({ trial: true })
    await say(page, "refund_order 8")
    await shows(page, "Waiting for approval.")
    await page.reload()
    await shows(page, "Waiting for approval.")
    expect(await button(page, "Confirm").count()).toBe(0)
    const staff = (route: string, method = "GET") =>
      fetch(`${server.url}/staff/${route}`, { method, headers: { authorization: "Bearer staff" } })
    const [{ id }] = await (await staff("ann")).json()
    expect((await staff(`bob/${id}/allow`, "POST")).status).toBe(404)
    await staff(`ann/${id}/allow`, "POST")
    await button(page, "Refresh").click()
    await shows(page, "Order 8 is refunded.")
    expect(await page.getByRole("article").count()).toBe(4)

    await context.addCookies([{ name: "customer", value: "bob", url: server.url }])
    await page.reload()
    await button(page, "Send").waitFor()
    expect(await page.getByRole("article").count()).toBe(0)
    expectNoFaults()
  })

  it("a reloaded page rejoins the reply, Stop ends it, and a crash leaves the chat usable", async () => {
    const [more, stopped] = [gate(), gate()]
    const write = (response, content: string) => response.write(sse(chunk({ content })))
    const { server, start, page, expectNoFaults } = await setUp([
      {
        raw: async (response) => {
          write(startStream(response), "One")
          await more.opened
          write(response, " two")
          await once(response, "close")
          stopped.open()
        }
      },
      { raw: (response) => write(startStream(response), "Cut") },
      "Still here."
    ])
    await say(page, "Count.")
    await shows(page, "One")
    await page.reload()
    await shows(page, "One")
    more.open()
    await shows(page, /^One two$/)
    await button(page, "Stop").click()
    await stopped.opened
    await shows(page, "Stopped.")

    await button(page, "Send").click({ trial: true })
    await say(page, "Again.")
    await shows(page, "Cut")
    server.child.kill("SIGKILL")
    await page.getByRole("alert").waitFor()
    await server.done
    await start(server.port)
    await page.reload()
    await shows(page, "The server went down during this reply.")
    await button(page, "Send").click({ trial: true })
    await say(page, "Hello?")
    await shows(page, "Still here.")
    expect(await page.getByRole("article").locator("p").allTextContents()).toEqual([
      "Count.",
      "One two",
      "Again.",
      "Hello?",
      "Still here."
    ])
    expectNoFaults()
  })
})
