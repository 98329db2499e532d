import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { CommandInfo } from "../../../services/Command.js"
import type { Notices } from "../../../services/Notices.js"
import { type RegistrationError, Registry } from "../../../services/Registry.js"
import { Session } from "../../../services/Session.js"
import type { Settings } from "../../../services/Settings.js"
import type { Shell } from "../../../services/Shell.js"
import { diff, type CheckpointCommand, redo, rewind, undo } from "./commands.js"
import type { CheckpointLimits } from "./limits.js"
import { recordCall, recordCrash, recordRework, recordTurn } from "./record.js"
import { makeShadows } from "./Shadows.js"

const commands: ReadonlyArray<readonly [CommandInfo, CheckpointCommand]> = [
  [{ name: "diff", description: "Show what the last turn changed, or the whole session.", hint: "[all]" }, diff],
  [{ name: "undo", description: "Take back the last turn's changes to files." }, undo],
  [{ name: "redo", description: "Put back what /undo or /rewind took back." }, redo],
  [{ name: "rewind", description: "Return files, conversation or both to a prompt.", hint: "[number [what]]" }, rewind]
]

export const register: (
  limits: CheckpointLimits
) => Effect.Effect<void, RegistrationError, Registry | Settings | Shell | Notices | Scope.Scope> = Effect.fnUntraced(
  function* (limits: CheckpointLimits) {
    const [shadows, registry] = yield* Effect.all([makeShadows(limits), Registry])
    yield* registry.on("tools/execute", (input) => recordCall(shadows, input))
    yield* registry.on("workspace/rework", () => recordRework(shadows))
    yield* registry.on("agent/session-start", ({ source }) =>
      source === "resume" ? recordCrash(shadows) : Effect.void
    )
    yield* registry.on("agent/turn-end", ({ turn }) => recordTurn(shadows, turn))
    for (const [info, run] of commands) {
      const handler = (args: string): Effect.Effect<string, unknown, Session> =>
        Effect.flatMap(Session, (session) => run(shadows, session, args))
      yield* registry.command({ ...info, handler }, { fallback: true })
    }
  }
)
