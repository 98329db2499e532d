// npm run smoke -- PROVIDER/NAME [--base-url URL]: takes one short session on a real provider through what tends to break.
import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import { parseArgs } from "node:util"
import { Effect, Either, Fiber, Schema, Scope, Stream } from "effect"
import { AutoCompaction, CompactCommand, Host, Model, Models, Persona, Preset, Sessions, Tool } from "../dist/index.js"
import { describeCause } from "../dist/layers/shared/text/describeError.js"
import { describeUsage } from "../dist/layers/shared/text/describeUsage.js"
import { printable } from "../dist/layers/shared/text/printable.js"

const redSquare = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAQAAAAEAAQMAAABmvDolAAAAA1BMVEX/AAAZ4gk3AAAACXBIWXMAAAPoAAAD6AG1e1JrAAAAH0lEQVRo3u3BAQ0AAADCoPdPbQ43oAAAAAAAAAAAvg0hAAABfxmcpwAAAABJRU5ErkJggg==",
  "base64"
)

/** Its code is new at each run, so a right answer can only have come through the tool. */
const codeTool = (name) => {
  const code = String(Math.floor(100_000 + Math.random() * 900_000))
  const options = { description: "Gives a code.", access: "read", parameters: Schema.Struct({}) }
  return { code, tool: Tool.make(name, { ...options, execute: () => Effect.succeed(code) }) }
}
const [door, safe] = [codeTool("door_code"), codeTool("safe_code")]
const persona = Persona.make("You are being tested. Do exactly as you are asked, briefly.")
const preset = Preset.make("smoke", [persona, door.tool, AutoCompaction.plugin, CompactCommand.plugin])

const expectAnswer = (session, prompt, wanted) =>
  Effect.flatMap(session.prompt(prompt), ({ text, stopReason }) =>
    new RegExp(`\\b${wanted}\\b`, "i").test(text)
      ? Effect.void
      : Effect.fail(`Expected "${wanted}". The turn ended as ${stopReason}, with: ${text.slice(0, 200)}`)
  )

/** Each is given the state, and may replace its session. A string as the result says why it was skipped. */
const checks = {
  "a tool call": ({ session }) => expectAnswer(session, "Call door_code, and tell me the code.", door.code),

  "an image": Effect.fnUntraced(function* ({ session }) {
    const info = (yield* (yield* Models).get(session.model)).info
    if (!(yield* info).images) return "this model takes no images"
    const prompt = { text: "What colour is this image? One word.", images: [{ bytes: redSquare }] }
    const seen = yield* Effect.either(expectAnswer(session, prompt, "red"))
    // Some servers say so only once they are sent one.
    return (yield* info).images ? yield* seen : "this model takes no images"
  }),

  "a changed tool list": ({ session }) =>
    Effect.zipRight(
      Scope.extend(session.registry.tool(safe.tool), session.scope),
      expectAnswer(session, "Call safe_code, and tell me the code.", safe.code)
    ),

  compaction: Effect.fnUntraced(function* ({ session }) {
    const { kind, text } = yield* session.command("/compact Keep both codes.")
    if (kind !== "success") return yield* Effect.fail(text)
    return yield* expectAnswer(session, "With no tool: what was the door's code?", door.code)
  }),

  resume: Effect.fnUntraced(function* (state) {
    yield* state.session.close()
    state.session = yield* Sessions.resume(state.session.id)
    yield* expectAnswer(state.session, "With no tool: what was the safe's code?", safe.code)
  }),

  cancel: Effect.fnUntraced(function* ({ session }) {
    const started = Stream.runHead(Stream.filter(session.events, ({ data }) => data?.kind === "text"))
    const [waiting, turn] = [yield* Effect.fork(started), yield* Effect.fork(session.prompt("Count from 1 to 2000."))]
    yield* Effect.raceFirst(Fiber.join(waiting), Fiber.join(turn))
    yield* session.cancel()
    const { stopReason } = yield* Fiber.join(turn)
    if (stopReason !== "aborted") return "the reply was over before it could be cancelled"
    return yield* expectAnswer(session, 'Stop counting. Say "ready".', "ready")
  })
}

const print = (line) => Effect.sync(() => console.log(printable(line)))

const run = Effect.gen(function* () {
  const state = { session: yield* Sessions.open() }
  let passed = true
  for (const [name, check] of Object.entries(checks)) {
    const outcome = yield* Effect.either(Effect.sandbox(Effect.timeout(check(state), "2 minutes")))
    passed &&= Either.isRight(outcome)
    if (Either.isLeft(outcome)) yield* print(`FAILED   ${name}: ${describeCause(outcome.left)}`)
    else yield* print(outcome.right === undefined ? `ok       ${name}` : `skipped  ${name}: ${outcome.right}`)
  }
  yield* print(describeUsage(state.session.usage))
  return passed ? 0 : 1
})

const main = Effect.gen(function* () {
  const { values, positionals } = yield* Effect.try({
    try: () => parseArgs({ allowPositionals: true, options: { "base-url": { type: "string" } } }),
    catch: (error) => error
  })
  if (positionals.length !== 1) return yield* Effect.fail("Usage: npm run smoke -- PROVIDER/NAME [--base-url URL]")
  const model = yield* Model.fromName(positionals[0], { baseUrl: values["base-url"] })
  const home = yield* Effect.acquireRelease(
    Effect.sync(() => fs.mkdtempSync(path.join(os.tmpdir(), "bridle-smoke-"))),
    (folder) => Effect.sync(() => fs.rmSync(folder, { recursive: true }))
  )
  const onNotice = ({ level, text }) => (level === "warning" ? print(`warning: ${text}`) : Effect.void)
  const host = Host.layer({ model, presets: [preset], home, workspace: home, limits: { maxSteps: 4 }, onNotice })
  return yield* Effect.provide(Effect.scoped(run), host)
})

process.exitCode = await Effect.scoped(main).pipe(
  Effect.catchAllCause((cause) => Effect.as(print(describeCause(cause)), 2)),
  Effect.runPromise
)
