import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { WhenCalled } from "../../../services/Lifetime.js"
import type { Notices } from "../../../services/Notices.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import type { Settings } from "../../../services/Settings.js"
import { perSession } from "../../shared/effect/perSession.js"

const Config = Schema.Struct({
  /** The size limit for all the files that the model is given at one time. */
  maxBytes: Schema.optionalWith(Schema.Int.pipe(Schema.positive()), { default: () => 65_536 })
})

const register = Effect.fnUntraced(function* ({ maxBytes }: typeof Config.Type) {
  const { Briefing } = yield* Effect.promise(() => import("./Briefing.js"))
  const briefing = perSession((session) => new Briefing(session, maxBytes))
  yield* Registry.section({ name: "instructions", order: 500, text: Effect.map(briefing, ({ text }) => text) })
  yield* Registry.on("agent/session-start", () => Effect.flatMap(briefing, (it) => it.start()))
  yield* Registry.on("tools/result", ({ call, executed }) =>
    Effect.map(briefing, (it) => void (executed && call.caller === undefined && it.workedOn(call)))
  )
  yield* Registry.on("agent/pre-step", ({ step, messages }) =>
    briefing.pipe(
      Effect.flatMap((it) => it.news(step)),
      Effect.map((news) =>
        news.length === 0 ? undefined : { kind: "enter" as const, messages: [...news, ...messages] }
      )
    )
  )
  yield* Registry.on("compaction/end", () => Effect.map(briefing, (it) => ({ context: it.compactedAway() })))
})

type Needs = Registry | Settings | Notices | WhenCalled<Scope.Scope>

/** The `agent-instructions` row: `AGENTS.md`, `CLAUDE.md`, what they import, and `.claude/rules`. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Needs> = Plugin.make({
  name: "agent-instructions",
  config: Config,
  standing: (config) => Layer.scopedDiscard(register(config))
})
