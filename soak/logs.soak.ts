// A log that was cut anywhere resumes. One that was damaged resumes, or is refused and left as it is.
import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { expect, it } from "vitest"
import { Host, Model, Sessions } from "../src/index.js"
import { FakeApproval } from "../src/testing.js"
import { chatServer } from "../test/support/chatServer.js"
import { jsonLines } from "../test/support/cli.js"
import { tempFolder } from "../test/support/files.js"
import { fuzz, mutateJson } from "./support/fuzzer.js"
import { report, scaled } from "./support/run.js"

const id = "cut"

/** Records a session on `standard`, then runs `use` on the same host, whose model refuses any invalid history. */
const withLog = async (use: (world: { log: Buffer; file: string; marks: string; goOn; list }) => Promise<void>) => {
  const root = tempFolder({ "workspace/é.txt": "naïve 😀\n" })
  const script = [
    [{ reasoning: "Hmm…" }, "Reading 😀", { tool: "read", input: { file_path: "é.txt" } }, { tool: "nothing" }],
    { tool: "write", input: { file_path: "marks", content: "一" } },
    "Written.",
    { tool: "todo_write", input: { todos: [{ content: "Check", status: "pending" }] } },
    "Listed.",
    "A summary."
  ]
  const server = await chatServer(() => (script.length > 0 ? script.shift() : (server.requests.pop(), "Resumed.")))
  const host = Host.layer({
    model: Model.openaiCompatible("scripted", { baseUrl: server.baseUrl }),
    home: path.join(root, "home"),
    workspace: path.join(root, "workspace"),
    overrides: FakeApproval.make(() => ({ outcome: "allowed-once" })).layer
  })
  await Effect.gen(function* () {
    const session = yield* Sessions.open({ id, rules: { ask: ["write"] } })
    yield* session.prompt("Read it, then write.")
    yield* session.inject("Some context.")
    yield* session.followup("Make a list.")
    yield* session.idle
    yield* session.command("/compact")
    yield* session.command("/plan")
    yield* session.close()
    script.length = 0

    const marks = path.join(root, "workspace/marks")
    fs.rmSync(marks)
    const sessions = yield* Sessions
    const goOn = () =>
      Effect.flatMap(sessions.resume(id), (resumed) => resumed.prompt("Go on.")).pipe(
        Effect.scoped,
        Effect.either,
        Effect.runPromise
      )
    const file = path.join(root, "home/sessions", `${id}.jsonl`)
    yield* Effect.promise(() =>
      use({ log: fs.readFileSync(file), file, marks, goOn, list: () => Effect.runPromise(sessions.list()) })
    )
    expect(fs.existsSync(marks), "A tool ran again").toBe(false)
  }).pipe(Effect.scoped, Effect.provide(host), Effect.runPromise)
}

it("a log cut at every byte", () =>
  withLog(async ({ log, file, marks, goOn, list }) => {
    const text = log.toString("latin1")
    // The request's header is mostly the tools' schemas, so only its ends are cut.
    const header = /^.*"request\/header".*$/m.exec(text)
    const isDull = (cut: number) => cut > header.index + 100 && cut < header.index + header[0].length - 100
    const all = Array.from({ length: log.length + 1 }, (_, cut) => cut)
    const cuts = all.filter((cut) => cut >= text.indexOf("\n") && !isDull(cut))
    const stride = Math.ceil(cuts.length / scaled(cuts.length))
    const lastEvents = text.length - text.split("\n").slice(-6).join("\n").length
    const chosen = cuts.filter((cut, index) => index % stride === 0 || text[cut] === "\n" || cut >= lastEvents)
    // The write was the one call that asked. It is still owed if the log has its approval, and not yet its start.
    const approved = text.indexOf("\n", text.indexOf('"approval/decided"'))
    const started = text.indexOf("\n", text.indexOf('"tool/start"', approved))
    for (const cut of chosen) {
      fs.writeFileSync(file, log.subarray(0, cut))
      expect((await list())[0].damaged, `cut at ${cut}`).toBeUndefined()
      expect(Either.merge(await goOn()), `cut at ${cut}`).toMatchObject({ text: "Resumed." })
      // A line that lacks only its newline may count or not.
      if (cut !== approved && cut !== started)
        expect(fs.existsSync(marks), `ran, cut at ${cut}`).toBe(cut > approved && cut < started)
      fs.rmSync(marks, { force: true })

      const after = fs.readFileSync(file)
      const kept = text.lastIndexOf("\n", cut)
      expect(after.subarray(0, kept).equals(log.subarray(0, kept)), `cut at ${cut}`).toBe(true)
      const events = jsonLines(after.toString()).slice(1)
      const count = (type: string) => events.filter((event) => event.type === type).length
      const closed = ["turn/end", "step/end", "approval/decided", "command/done"].map(count)
      expect(closed, `cut at ${cut}`).toEqual(["turn/start", "step/start", "approval/asked", "command/run"].map(count))
      expect(events.filter(({ seq }, index) => seq !== index)).toEqual([])
    }
    const types = new Set(jsonLines(log.toString()).map(({ type }) => type))
    report("cut logs", {
      bytes: log.length,
      events: text.split("\n").length - 2,
      types: types.size - 1,
      cuts: chosen.length
    })
  }))

it("a damaged log", () =>
  withLog(async ({ log, file, goOn, list }) => {
    const lines = log.toString().trimEnd().split("\n")
    await fuzz("logs", {
      cases: 5_000,
      longest: 1 << 20,
      samples: lines.filter((line) => line.length < 2_000),
      parse: async (line, random) => {
        const place = Math.min(Number(/"seq":(\d+)/.exec(line)?.[1] ?? -1) + 1, lines.length - 1)
        const event = JSON.parse(lines[place])
        const other = JSON.stringify({ ...JSON.parse(random.pick(lines.slice(1))), seq: event.seq })
        const odd = JSON.stringify({ ...event, data: mutateJson(random, event.data) })
        const damaged = `${lines.with(place, random.pick([line, line, line, other, odd])).join("\n")}\n`
        fs.writeFileSync(file, damaged)
        const written = fs.readFileSync(file)
        expect(await list()).toHaveLength(1)
        const result = await goOn()
        if (Either.isRight(result)) return "resumed"
        if (result.left._tag !== "ModelError") expect(fs.readFileSync(file).equals(written)).toBe(true)
        return result.left._tag
      }
    })
  }))
