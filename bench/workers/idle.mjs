// The heap that one more open session on `standard` holds.
import * as Effect from "effect/Effect"
import { Host, Model, Sessions } from "../../dist/node/index.js"
import { finish, job } from "./worker.mjs"

const count = 1000
const open = (sessions) => Effect.replicateEffect(Sessions.start({ preset: "standard" }), sessions, { discard: true })
const heap = Effect.sync(() => {
  globalThis.gc()
  return process.memoryUsage().heapUsed
})

await Effect.gen(function* () {
  yield* open(100)
  const before = yield* heap
  yield* open(count)
  finish({ heap: ((yield* heap) - before) / count / 1000 })
}).pipe(
  Effect.provide(Host.layer({ model: Model.openaiCompatible("scripted", { baseUrl: job.baseURL }) })),
  Effect.runPromise
)
