import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as FakeApproval from "../../../layers/requests/FakeApproval.js"
import { Sessions } from "../../../services/Sessions.js"
import { count } from "../render/describe.js"
import type { Scene } from "./Scene.js"

export const restart: Scene = {
  title: "An approval outlasts a restart",
  play: Effect.fnUntraced(function* (stage) {
    const file = path.join(stage.workspace, "VERSION")
    const describeFile = (): string =>
      fs.existsSync(file) ? `VERSION holds ${JSON.stringify(fs.readFileSync(file, "utf8"))}` : "VERSION is not written"
    const cast = { flags: { ask: ["write"] }, overrides: FakeApproval.make({ outcome: "deferred" }).layer }

    yield* stage.say("This time nobody is there to answer, so the request waits in the session's log.")
    const write = { tool: "write", input: { file_path: "VERSION", content: "1.1.0\n" } }
    yield* Effect.scoped(
      Effect.flatMap(stage.open({ ...cast, script: [write] }), (session) => stage.ask(session, "Set the version."))
    )
    yield* stage.say(`The host has stopped, and ${describeFile()}.`)

    const next = yield* stage.host({ ...cast, script: ["Version 1.1.0 is set."] })
    const sessions = yield* Effect.provide(Sessions.full, next)
    const waiting = yield* sessions.waiting()
    yield* stage.say(`A new host starts, and finds ${count(waiting.length, "request")} on disk. You allow it.`)
    for (const { sessionId, id } of waiting) yield* stage.allow(yield* sessions.resume(sessionId), id)
    yield* stage.say(`The original call ran, and its turn went on: ${describeFile()}.`)
  })
}
