import { Message, Notices, Plugin, Registry, Session } from "bridle"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"

const Config = Schema.Struct({
  command: Schema.NonEmptyString,
  maxRetries: Schema.optionalWith(Schema.NonNegativeInt, { default: () => 2 })
})

const standing = ({ command }) =>
  Registry.section({ name: "checks", text: `After you change files, "${command}" must pass.` })

// Runs once for each session, so these variables are that session's own.
const session = ({ command, maxRetries }) =>
  Effect.gen(function* () {
    const self = yield* Session
    let changed = false
    let retries = 0

    // Through the pipeline, so the session's rules, hooks and sandbox apply.
    const run = Effect.map(self.callTool("bash", { command }, { caller: "checks" }), ({ content, value }) => ({
      passed: value?.exitCode === 0,
      output: Message.textOf(content)
    }))

    yield* Registry.command({
      name: "check",
      description: `Run ${command}`,
      handler: () =>
        Effect.flatMap(run, ({ passed, output }) => (passed ? Effect.succeed("Passed.") : Effect.fail(output)))
    })

    yield* Registry.on("tools/result", ({ call, outcome }) =>
      Effect.sync(() => {
        changed ||= ["write", "edit"].includes(call.name) && !outcome.isError
      })
    )

    yield* Registry.on("agent/turn-stopping", () =>
      Effect.gen(function* () {
        if (!changed) return
        const { passed, output } = yield* run
        if (passed) return
        if (retries++ === maxRetries) return yield* Notices.warn(`"${command}" still fails.`)
        yield* self.steer(Message.pluginMessage("checks", `"${command}" fails. Fix it.\n${output}`))
      })
    )

    yield* Registry.on("agent/turn-end", () =>
      Effect.sync(() => {
        changed = false
        retries = 0
      })
    )
  })

export default Plugin.make({
  name: "checks",
  config: Config,
  standing: (config) => Layer.scopedDiscard(standing(config)),
  session: (config) => Layer.scopedDiscard(session(config))
})
