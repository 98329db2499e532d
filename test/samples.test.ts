// Each folder of test/samples holds what one release stored. They never change, and every later release opens them whole.
import { execFileSync } from "node:child_process"
import { createHash } from "node:crypto"
import * as fs from "node:fs"
import * as path from "node:path"
import { Effect, Redacted } from "effect"
import { beforeAll, describe, expect, it } from "vitest"
import { DatabaseLive } from "../dist/cluster.js"
import { Attachments, Host, Presets, SessionEvent, Sessions } from "../dist/index.js"
import { ScriptedModel } from "../dist/testing.js"
import { describeSessions, placeholder, sampleHost, Tenant } from "../scripts/samples/describe.mjs"
import { makeLoginStore } from "../src/layers/mcp/oauth/LoginStore.js"
import { workspaceKey } from "../src/layers/shared/process/workspaceState.js"
import { loadHistory } from "../src/programs/chat/history.js"
import { offerTakeOver } from "../src/programs/chat/takeOverDialog.js"
import { storedKey } from "../src/programs/cli/login/keys.js"
import { loadProfile } from "../src/programs/cli/profile.js"
import { loadSetup } from "../src/programs/cli/setup.js"
import { forRun } from "../src/programs/cli/trust/Trust.js"
import { chatServer } from "./support/chatServer.js"
import { makeWorld, modelFlags } from "./support/cli.js"
import { projectRoot } from "./support/files.js"
import { initdb, startPostgres } from "./support/postgres.js"
import { sendGitHub, startServe } from "./support/webhooks.js"

const samples = path.join(projectRoot, "test/samples")
const releases = fs.readdirSync(samples).filter((name) => /^\d/.test(name))
const sha256 = (data: string | Uint8Array) => createHash("sha256").update(data).digest("hex")

const filesIn = (folder: string) =>
  fs
    .readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => fs.statSync(path.join(folder, name)).isFile())

const imageIn = (home: string) =>
  path.basename(filesIn(path.join(home, "attachments")).find((file) => !file.endsWith(".owner")))

/** The header and the events of each log. A torn last line is none of them. */
const logsIn = (root: string) =>
  filesIn(path.join(root, "home/sessions")).map((name) => {
    const lines = fs.readFileSync(path.join(root, "home/sessions", name), "utf8").split("\n")
    const [header, ...events] = lines.slice(0, -1).map((line) => JSON.parse(line))
    return { header, events }
  })

/** A copy of a sample, as if it had been recorded where the copy is. */
const unpack = (release: string) => {
  const world = makeWorld()
  for (const name of filesIn(path.join(samples, release))) {
    const bytes = fs.readFileSync(path.join(samples, release, name))
    const moved = bytes.includes(placeholder) ? bytes.toString().replaceAll(placeholder, world.root) : bytes
    const shadow = workspaceKey(world.workspace, undefined)
    world.put({ [name.replace("WORKSPACE", sha256(world.workspace)).replace("SHADOW", shadow)]: moved })
  }
  const env = { BRIDLE_HOME: world.home, HOME: path.join(world.root, "user") }
  return { ...world, env, expected: JSON.parse(world.read("expected.json")) }
}

type Sample = ReturnType<typeof unpack>

const checkSessions = ({ root, home, expected }: Sample, overrides = []) =>
  Effect.gen(function* () {
    for (const log of logsIn(root)) expect(yield* Sessions.read(log.header.id)).toMatchObject(log)
    expect(yield* describeSessions).toMatchObject(expected.sessions)
    expect((yield* (yield* Sessions.resume("whole")).prompt("Go on.")).text).toBe("Resumed.")

    const waiting = yield* Sessions.waiting()
    expect(waiting.map(({ sessionId }) => sessionId)).toEqual("waiting" in expected.sessions ? ["waiting"] : [])
    for (const { sessionId, id } of waiting) {
      const session = yield* Sessions.revive(sessionId)
      expect((yield* session.answer(id, { outcome: "allowed-once" })).stopMessage).toBe("That is enough.")
      expect(session.history.findLast(({ role }) => role === "tool")).toMatchObject({ name: "publish", isError: false })
    }

    if ("undone" in expected.sessions) {
      yield* (yield* Sessions.resume("undone")).command("/redo")
      expect(fs.readFileSync(path.join(root, "workspace/notes.md"), "utf8")).toBe("Notes\n")
    }

    const image = imageIn(home)
    const { bytes, mediaType } = yield* (yield* Attachments).read(`sha256:${image}`)
    expect([sha256(bytes), mediaType]).toEqual([image, "image/png"])
  }).pipe(Effect.scoped, Effect.provide(sampleHost(root, overrides)), Effect.runPromise)

/** Serves on the sample's profile. */
const checkDeliveries = async (sample: Sample, flags: Array<string> = []) => {
  const webhooks = async (...args: Array<string>) =>
    JSON.parse((await sample.bridle(["webhooks", ...args, "--json", ...flags], { env: sample.env })).stdout)
  expect(await webhooks("list")).toMatchObject(sample.expected.deliveries)

  const model = await chatServer(() => "Triaged.")
  const server = await startServe(sample, [...modelFlags(model), ...flags], { env: sample.env })
  await server.printed(/(run completed[^]*){2}/)
  const again = await sendGitHub(`${server.webhooks}/github`, {}, { id: "completed" })
  expect(again.status).toBe(202)
  expect((await server.printed(/"delivery (\w+)"/))[1]).toBe("duplicate")
  server.child.kill("SIGTERM")
  expect((await server.done).code).toBe(0)

  const prompts = model.requests.map(({ messages }) => /Issue “(\w+)”/.exec(JSON.stringify(messages))?.[1])
  expect(prompts.sort()).toEqual(["interrupted", "waiting"])
  const { sessions } = sample.expected.deliveries.find(({ id }) => id === "interrupted")
  expect(await webhooks("show", "interrupted")).toMatchObject({
    status: "completed",
    sessions,
    payload: { issue: { title: "Issue “interrupted”" } }
  })
}

it("/undo and /rewind say that 0.1 took no checkpoints, and claim no files", () => {
  const { root } = unpack("0.1")
  fs.appendFileSync(path.join(root, "home/more-presets/base/agent.cordis.yml"), "\n- name: checkpoints\n")
  const note = /Bridle 0\.1 ran this session up to turn \d+ and took no checkpoints/
  return Effect.gen(function* () {
    const session = yield* Effect.provideService(Sessions.resume("endings"), Tenant, "a")
    expect(yield* session.command("/undo")).toMatchObject({ kind: "error", text: expect.stringMatching(note) })
    const { text } = yield* session.command("/rewind 1")
    expect(text).toMatch(/^Rewound the conversation to before turn 1/)
    expect(text).toMatch(note)
  }).pipe(Effect.scoped, Effect.provide(sampleHost(root)), Effect.runPromise)
})

it("trust that 0.1 stored is said not to cover a command's inline shell, which has not changed", async () => {
  const sample = unpack("0.1")
  sample.put({
    "workspace/.claude/commands/status.md": "---\nallowed-tools: Bash(git status)\n---\nSum up !`git status`"
  })
  const { stdout } = await sample.bridle(["trust", "--show"], { env: sample.env })
  expect(stdout).toContain("Not covered by the trust that Bridle 0.1 stored: .claude/commands/status.md")
  expect(stdout).not.toContain("Changed since")
})

it("the samples hold every type of event, each as its Schema has it", () => {
  const events = releases.flatMap((release) => logsIn(path.join(samples, release))).flatMap((log) => log.events)
  const declared = Object.values(import.meta.glob<object>("../src/services/*.ts", { eager: true }))
    .flatMap((module) => Object.values({ ...module, ...module["events"] }))
    .filter((value) => value?.ignorable !== undefined)
  expect(declared.map(({ type }) => type)).toEqual(expect.arrayContaining(["hook/skill", "cordis/defined"]))
  const wanted = [...Object.keys(SessionEvent.coreEvents), ...declared.map(({ type }) => type), "compaction/done"]
  expect(wanted.filter((type) => !events.some((event) => event.type === type))).toEqual([])
  expect(events.filter((event) => declared.some(({ type, is }) => event.type === type && !is(event)))).toEqual([])
})

describe.each(releases)("what release %s stored", (release) => {
  it("sessions, images and presets", async () => {
    const sample = unpack(release)
    await checkSessions(sample)
    const presets = Effect.provide(
      Effect.flatMap(Presets, ({ list }) => list),
      sampleHost(sample.root)
    )
    expect((await Effect.runPromise(presets)).filter(({ path }) => path.startsWith(sample.root))).toMatchObject([
      { id: "writer", name: "Writer", description: "Writes release notes.", order: 9 },
      ...(release === "0.1" ? [] : [{ id: "kept" }]),
      { id: "base", name: "Base" }
    ])
  })

  it("trust, logins, history and the profile", () =>
    Effect.gen(function* () {
      const { home, workspace, put } = unpack(release)
      const trusts = yield* forRun({ home })
      expect(yield* trusts(workspace)).toBe(true)
      put({ "workspace/.claude/hooks/guard.sh": "exit 2" })
      expect(yield* trusts(workspace)).toBe(false)

      const { grant, scopes } = yield* (yield* makeLoginStore(home)).read("https://docs.example.com/mcp")
      const revealed = Object.entries(grant).map(([key, it]) => [
        key,
        Redacted.isRedacted(it) ? Redacted.value(it) : it
      ])
      const [file] = filesIn(path.join(home, "mcp-logins"))
      const stored = JSON.parse(fs.readFileSync(path.join(home, "mcp-logins", file), "utf8"))
      expect(stored).toMatchObject({ scopes, grant: { accessToken: "sample-access" } })
      expect(Object.fromEntries(revealed)).toEqual(stored.grant)

      expect(yield* loadHistory({ home, workspace })).toEqual(["First.", "Second,\non two lines."])

      expect((yield* loadProfile(path.join(home, "profile.yml"), "required")).values).toMatchObject({
        model: "openai-compatible/scripted",
        baseUrl: "https://models.example.com/v1",
        models: {
          "ollama/small": {
            baseUrl: "https://ollama.example.com",
            contextWindow: 32768,
            images: false,
            stallSeconds: 60,
            providerOptions: { temperature: 0 }
          }
        },
        preset: "writer",
        presetRoots: [path.join(home, "more-presets")],
        permission: "ci",
        sandbox: "workspace-write",
        approval: "ask",
        network: "off",
        permissionPresets: { ci: { sandbox: "workspace-write", approval: "never", description: "Asks nobody." } },
        rules: { allow: ["mcp__docs__*"], ask: ["Edit(*.lock)"], deny: ["bash(git push*)"] },
        hooks: ["claude-code", "codex"],
        mcpConfig: [path.join(home, "mcp.json")],
        pluginDirs: [path.join(home, "plugin")],
        passEnv: { hooks: ["SLACK_TOKEN"], shell: ["NPM_TOKEN"] },
        writable: [".git"],
        hide: [".env"],
        workspaces: [workspace],
        limits: { maxSteps: 200 }
      })
    }).pipe(Effect.runPromise))

  it("the inbox, whose unfinished deliveries go on", () => checkDeliveries(unpack(release)))

  describe.skipIf(!initdb)("on PostgreSQL", () => {
    let postgres: Awaited<ReturnType<typeof startPostgres>>
    beforeAll(async () => (postgres = await startPostgres()).remove)

    const restore = async () => {
      const [sample, url] = [unpack(release), await postgres.newDatabase()]
      const psql = path.join(path.dirname(fs.realpathSync(initdb)), "psql")
      execFileSync(psql, ["-q", "-v", "ON_ERROR_STOP=1", "-f", path.join(sample.root, "postgres.sql"), url])
      return { sample, url }
    }

    it("sessions and images", async () => {
      const { sample, url } = await restore()
      await checkSessions(sample, [DatabaseLive.layer(Redacted.make(url))])
    })

    it("the inbox and the cluster's tables", async () => {
      const { sample, url } = await restore()
      await checkDeliveries(sample, ["--database", url])
    })
  })
})

describe.each(releases.filter((release) => release !== "0.1"))(
  "formats that 0.1 lacked, as %s stored them",
  (release) => {
    it("keys, each for its own server", () => {
      const { home } = unpack(release)
      const keyFor = (provider: string, baseUrl?: string) => {
        const stored = storedKey(home, provider, baseUrl)
        return stored && Redacted.value(stored.apiKey)
      }
      expect(keyFor("deepseek")).toBe("not-a-real-key-1")
      expect(keyFor("openai-compatible", "https://gateway.example.com/v1")).toBe("not-a-real-key-2")
      expect(keyFor("openai-compatible", "https://other.example.com/v1")).toBeUndefined()
    })

    it("a saved plugin, an image's owner, and `always` for git", () => {
      const { root, home, workspace } = unpack(release)
      const host = Host.layer({
        home,
        workspace,
        git: "ask",
        presetRoots: [path.join(home, "presets")],
        model: ScriptedModel.make()
      })
      return Effect.gen(function* () {
        const session = yield* Sessions.open({ preset: "kept" })
        const { content } = yield* session.callTool("count_words", { text: "one two three" }, { caller: "test" })
        expect(content).toEqual([{ type: "text", text: "3" }])

        expect(session.permissions.git).toBe("write")
        expect((yield* Sessions.open({ preset: "minimal", workspace: root })).permissions.git).toBe("ask")

        const { owners } = yield* Attachments
        const has = (owner: string) => owners.has(`sha256:${imageIn(home)}`, owner)
        expect(yield* Effect.forEach(["north", "south"], has)).toEqual([true, false])
      }).pipe(Effect.scoped, Effect.provide(host), Effect.runPromise)
    })

    it("that chat has offered to take a set-up over", async () => {
      const { home, workspace, env, put } = unpack(release)
      put({ "user/.claude.json": { mcpServers: { notes: { command: "notes-server" } } } })
      const offer = Effect.flatMap(loadSetup({ cwd: workspace }, { home, userHome: env.HOME }), (setup) =>
        offerTakeOver(setup, { dialog: () => Effect.succeed("offered") })
      )
      expect(await Effect.runPromise(offer)).toBe("unchanged")
      fs.rmSync(path.join(home, "takeover-offered"))
      expect(await Effect.runPromise(offer)).toBe("offered")
    })
  }
)
