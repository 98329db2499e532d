import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import * as fs from "node:fs"
import * as path from "node:path"
import { promisify } from "node:util"
import { expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { onTestFinished } from "vitest"
import * as JsonlStore from "../../../src/layers/store/JsonlStore.js"
import { SessionStore } from "../../../src/services/SessionStore.js"
import { projectRoot, tempFolder } from "../../support/files.js"
import { event, header, reasonOf } from "./contract.js"

const lines = (...values: Array<unknown>) => values.map((value) => `${JSON.stringify(value)}\n`).join("")
const storeIn = (home: string) => Effect.map(Layer.build(JsonlStore.layer(home)), Context.get(SessionStore))
const fileIn = (home: string) => path.join(home, "sessions/a.jsonl")
const sound = lines(header("a"), event(0))

/** Node's arguments for a program, run on the built library, that has just created session "a". */
const writer = (home: string, body: string) => [
  "--input-type=module",
  "-e",
  `import * as Effect from "effect/Effect"
  import { layer } from "${projectRoot}/dist/layers/store/JsonlStore.js"
  import { SessionStore } from "${projectRoot}/dist/services/SessionStore.js"
  await Effect.gen(function* () {
    const store = yield* SessionStore
    const { epoch } = yield* store.create(${JSON.stringify({ header: header("a"), events: [event(0)] })})
    ${body}
  }).pipe(Effect.scoped, Effect.provide(layer(${JSON.stringify(home)})), Effect.runPromise)`
]

it.scopedLive("drops a last line that is torn at any byte, and appends after the sound part", () =>
  Effect.gen(function* () {
    const home = tempFolder({ "sessions/a.jsonl": "" })
    const store = yield* storeIn(home)
    const last = Buffer.from(lines(event(1)))
    for (let length = 1; length < last.length; length++) {
      const torn = Buffer.concat([Buffer.from(sound), last.subarray(0, length)])
      fs.writeFileSync(fileIn(home), torn)
      const kept = length === last.length - 1 ? [event(0), event(1)] : [event(0)]
      expect((yield* store.read("a")).events).toEqual(kept)
      expect(yield* store.list()).toMatchObject([{ id: "a", updatedAt: kept.at(-1)?.time }])
      expect(fs.readFileSync(fileIn(home))).toEqual(torn)
      yield* Effect.scoped(
        Effect.flatMap(store.claim("a"), ({ epoch }) =>
          store.append("a", { epoch, expectedSeq: kept.length }, [event(kept.length)])
        )
      )
      expect(fs.readFileSync(fileIn(home), "utf8")).toBe(lines(header("a"), ...kept, event(kept.length)))
    }
  })
)

it.scopedLive.each([
  ["a broken line in the middle", `${sound}{"type":\n${lines(event(1))}`, /a\.jsonl:3: This line is not an event/],
  ["a broken last line that was ended", `${sound}{"type":\n`, /a\.jsonl:3: This line is not an event/],
  ["a gap", sound + lines(event(2)), /a\.jsonl:3: Event 1 belongs here/],
  ["a repeat", sound + lines(event(0)), /a\.jsonl:3: Event 1 belongs here/],
  [
    "bytes that are not UTF-8",
    Buffer.from(sound + lines(event(1, { data: "\xff" })), "latin1"),
    /a\.jsonl:\d: This line/
  ],
  ["an empty file", "", /a\.jsonl:1: This is not the header/],
  ["a newer format", lines({ ...header("a"), version: 2 }), /version 2.*Upgrade/],
  ["another session's log", lines(header("b")), /Name the file b\.jsonl/]
] as const)("reports %s and leaves the file alone", ([, content, message]) =>
  Effect.gen(function* () {
    const home = tempFolder({ "sessions/a.jsonl": content, "sessions/c.jsonl": lines(header("c")) })
    const store = yield* storeIn(home)
    for (const attempt of [store.read("a"), store.claim("a"), store.claim("a")]) {
      expect(yield* Effect.flip(attempt)).toMatchObject({ reason: "damaged", message: expect.stringMatching(message) })
    }
    expect(fs.readFileSync(fileIn(home))).toEqual(Buffer.from(content))
    expect((yield* store.list()).map(({ id }) => id).sort()).toEqual(["a", "c"])
  })
)

it.scopedLive("leaves a paused writer its lock, and gives a dead writer's to one taker at once", () =>
  Effect.gen(function* () {
    // Deep enough that a socket's path there is over the limit.
    const home = path.join(tempFolder(), "deep".repeat(30))
    const child = spawn(process.execPath, writer(home, `console.log("holding"); yield* Effect.never`), {
      cwd: projectRoot,
      stdio: ["ignore", "pipe", "inherit"]
    })
    onTestFinished(() => void child.kill("SIGKILL"))
    yield* Effect.promise(() => once(child.stdout, "data"))
    const stores = yield* Effect.all(Array.from({ length: 4 }, () => storeIn(home)))
    const claims = Effect.forEach(stores, (store) => reasonOf(store.claim("a")), { concurrency: "unbounded" })

    child.kill("SIGSTOP")
    expect(yield* claims).toEqual(["locked", "locked", "locked", "locked"])
    yield* Effect.promise(() => (child.kill("SIGKILL"), once(child, "exit")))
    expect((yield* claims).sort()).toEqual(["locked", "locked", "locked", "succeeded"])
  })
)

it.scopedLive("makes nothing until it writes, and then nothing that others can read", () =>
  Effect.gen(function* () {
    const home = path.join(tempFolder(), "home")
    const store = yield* storeIn(home)
    expect(yield* store.list()).toEqual([])
    expect(fs.existsSync(home)).toBe(false)
    yield* store.create({ header: header("a"), events: [] })
    const made = ["", ...fs.readdirSync(home, { recursive: true, encoding: "utf8" })]
    expect(made).toContain("sessions/a.jsonl")
    expect(made.filter((name) => (fs.statSync(path.join(home, name)).mode & 0o077) !== 0)).toEqual([])
  })
)

it("stores none of a batch that the disk has no room for, and goes on afterwards", async () => {
  const home = tempFolder()
  const program = writer(
    home,
    `const big = (seq) => ({ type: "note", seq, time: 1, data: "x".repeat(1e6) })
    const at = { epoch, expectedSeq: 1 }
    const appended = yield* Effect.flip(store.append("a", at, [${JSON.stringify(event(1))}, big(2)]))
    const created = yield* Effect.flip(store.create({ header: ${JSON.stringify(header("b"))}, events: [big(0)] }))
    const { events } = yield* store.read("a")
    yield* store.append("a", at, [${JSON.stringify(event(1))}])
    console.log(JSON.stringify([appended.reason, created.reason, events.length]))`
  )
  // Past this limit the kernel takes part of a write and then refuses, as on a full disk.
  const limited = ["-c", 'ulimit -f 64; exec "$@"', "sh", process.execPath, ...program]
  const { stdout } = await promisify(execFile)("sh", limited, { cwd: projectRoot })
  expect(JSON.parse(stdout)).toEqual(["unavailable", "unavailable", 1])
  expect(fs.readFileSync(fileIn(home), "utf8")).toBe(sound + lines(event(1)))
  expect(fs.readdirSync(path.join(home, "sessions"))).toEqual(["a.jsonl"])
})
