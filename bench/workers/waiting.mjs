// The heap that a server holds for one more unloaded session: one that waits for an approval, or one whose turn is over.
import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import { Host, Preset, Sessions, Tool } from "../../dist/node/index.js"
import { InboxLive, SessionGateway, SessionGatewayLive } from "../../dist/node/server.js"
import { finish, job } from "./worker.mjs"

const [warmUp, count] = [200, 1000]
const home = fs.mkdtempSync(path.join(os.tmpdir(), "bridle-bench-"))
const refund = Tool.make("refund", {
  description: "Refunds an order.",
  parameters: Schema.Struct({}),
  access: job.waits ? "external" : "read",
  execute: () => Effect.succeed("Refunded.")
})

// Not `ScriptedModel`, which keeps every request.
const generate = ({ messages }) =>
  Effect.succeed({
    content: [
      messages.length === 1
        ? { type: "tool-call", id: "", name: "refund", arguments: "{}" }
        : { type: "text", text: "Done." }
    ],
    finish: "stop",
    usage: { inputTokens: 1, outputTokens: 1 }
  })
const model = { name: "scripted/model", connect: Effect.succeed({ info: Effect.succeed({ images: false }), generate }) }

const prompted = Effect.flatMap(SessionGateway, ({ call }) => {
  const id = crypto.randomUUID()
  return Effect.zipRight(call(id, "create", {}), call(id, "prompt", { content: [{ type: "text", text: "Go." }] }))
})
const heapAfter = (sessions) =>
  Effect.gen(function* () {
    yield* Effect.replicateEffect(prompted, sessions, { discard: true })
    yield* Effect.repeat(Sessions.live, { until: (live) => live.length === 0, schedule: Schedule.spaced(100) })
    const { length } = yield* Sessions.waiting()
    yield* Effect.sleep(100)
    globalThis.gc()
    return { waiting: length, heap: process.memoryUsage().heapUsed }
  })

const host = Host.layer({ home, model, presets: [Preset.make("refunds", [refund])], overrides: InboxLive.layer() })
const [before, after] = await Effect.all([heapAfter(warmUp), heapAfter(count)]).pipe(
  Effect.provide(Layer.provideMerge(SessionGatewayLive.layer({ idleTimeout: "400 millis" }), host)),
  Effect.runPromise
)
fs.rmSync(home, { recursive: true })
if (after.waiting !== (job.waits ? warmUp + count : 0)) throw new Error(`${after.waiting} requests wait.`)
finish({ heap: (after.heap - before.heap) / count / 1000 })
