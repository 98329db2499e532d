import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { outlineAfter } from "../../../src/layers/shared/log/outline.js"
import * as JsonlStore from "../../../src/layers/store/JsonlStore.js"
import { SessionStore } from "../../../src/services/SessionStore.js"
import { projectRoot, put, tempFolder } from "../../support/files.js"
import { event, header, reasonOf } from "./contract.js"

const lines = (...values: Array<unknown>) => values.map((value) => `${JSON.stringify(value)}\n`).join("")
const storeIn = (home: string) => Effect.map(Layer.build(JsonlStore.layer(home)), Context.get(SessionStore))
const titled = (seq: number, title: string, time = 10) => event(seq, { type: "session/title", time, data: { title } })

it.scopedLive.each(["0.1", "0.2"])("indexes a home of release %s, and changes none of its logs", (release) =>
  Effect.gen(function* () {
    const [home, sample] = [tempFolder(), path.join(projectRoot, "test/samples", release, "home/sessions")]
    fs.cpSync(sample, path.join(home, "sessions"), { recursive: true })
    const store = yield* storeIn(home)
    const all = yield* store.list({ subagents: true })
    expect(all).toHaveLength(fs.readdirSync(sample).length)
    expect(yield* store.list({ subagents: true, limit: 100 })).toEqual(all)
    for (const { id } of all) {
      const stored = yield* store.read(id)
      expect(yield* store.partial.outline(id)).toEqual(outlineAfter(stored.header, stored.events))
      expect(fs.readFileSync(path.join(home, "sessions", `${id}.jsonl`), "utf8")).toBe(
        fs.readFileSync(path.join(sample, `${id}.jsonl`), "utf8")
      )
    }
    expect(fs.readdirSync(path.join(home, "index"))).toContainEqual(expect.stringMatching(/\.db$/))
  })
)

it.scopedLive("follows another process, logs that are changed by hand, and the loss of the index", () =>
  Effect.gen(function* () {
    // More than a listing looks at by itself.
    const old = Array.from({ length: 120 }, (_, n) => [
      `sessions/s${n}.jsonl`,
      lines(header(`s${n}`), titled(0, `old ${n}`, 100 + n))
    ])
    const home = tempFolder(Object.fromEntries(old))
    const fileOf = (id: string) => path.join(home, "sessions", `${id}.jsonl`)
    const latestIn = (store) => Effect.map(store.list({ limit: 1 }), ([{ title }]) => title)
    const [store, other] = [yield* storeIn(home), yield* storeIn(home)]
    expect(yield* latestIn(store)).toBe("old 119")

    const { epoch } = yield* other.claim("s0")
    yield* other.append("s0", { epoch, expectedSeq: 1 }, [titled(1, "resumed", 500)])
    expect(yield* latestIn(store)).toBe("resumed")
    put(home, { "sessions/copy.jsonl": lines(header("copy"), titled(0, "copied in", 600)) })
    expect(yield* latestIn(store)).toBe("copied in")
    expect((yield* store.partial.outline("copy")).title).toBe("copied in")
    fs.writeFileSync(fileOf("copy"), lines(header("copy"), titled(0, "new", 700)))
    expect(yield* latestIn(store)).toBe("new")
    expect((yield* store.partial.outline("copy")).title).toBe("new")
    fs.rmSync(fileOf("copy"))
    expect(yield* latestIn(store)).toBe("resumed")
    fs.rmSync(path.join(home, "index"), { recursive: true })
    expect(yield* latestIn(store)).toBe("resumed")

    yield* Effect.scoped(Effect.flatMap(storeIn(home), latestIn))
    const index = fs.readdirSync(path.join(home, "index")).find((name) => name.endsWith(".db"))
    fs.writeFileSync(path.join(home, "index", index), "Not a database. ".repeat(1000))
    expect(yield* latestIn(yield* storeIn(home))).toBe("resumed")
  })
)

it.scopedLive("reads pages of a log with CRLF or a torn end, and leaves a damaged one for a whole read to name", () =>
  Effect.gen(function* () {
    const store = yield* storeIn(
      tempFolder({
        "sessions/crlf.jsonl": `\ufeff${lines(header("crlf"), event(0), event(1)).replaceAll("\n", "\r\n")}\r\n`,
        "sessions/torn.jsonl": lines(header("torn"), event(0), event(1), event(2)).slice(0, -9),
        "sessions/gap.jsonl": lines(header("gap"), event(0), event(2), event(3))
      })
    )
    for (const id of ["crlf", "torn"]) {
      expect((yield* store.partial.page(id, 0)).events).toEqual([event(0), event(1)])
      expect((yield* store.partial.outline(id)).nextSeq).toBe(2)
    }
    expect([yield* store.partial.page("gap", 0), yield* store.partial.outline("gap")]).toEqual([undefined, undefined])
    expect(yield* reasonOf(store.read("gap"))).toBe("damaged")

    // A reader at the end is handed back its own page, with nothing read, until the file changes.
    const end = yield* store.partial.page("crlf", 2)
    expect(yield* store.partial.page("crlf", 2, end)).toBe(end)
  })
)
