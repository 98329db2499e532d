import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { CommandInfo } from "../../../services/Command.js"
import type { Notices } from "../../../services/Notices.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import { Session } from "../../../services/Session.js"
import type { Settings } from "../../../services/Settings.js"
import type { Shell } from "../../../services/Shell.js"
import { diff, type CheckpointCommand, redo, rewind, undo } from "./commands.js"
import { recordCall, recordCrash, recordRework, recordTurn } from "./record.js"
import { makeShadows } from "./Shadows.js"
import { CheckpointLimits } from "./snapshot.js"

const commands: ReadonlyArray<readonly [CommandInfo, CheckpointCommand]> = [
  [{ name: "diff", description: "Show what the last turn changed, or the whole session.", hint: "[all]" }, diff],
  [{ name: "undo", description: "Take back the last turn's changes to files." }, undo],
  [{ name: "redo", description: "Put back what /undo or /rewind took back." }, redo],
  [{ name: "rewind", description: "Return files, conversation or both to a prompt.", hint: "[number [what]]" }, rewind]
]

const register = Effect.fnUntraced(function* (limits: CheckpointLimits) {
  const [shadows, registry] = yield* Effect.all([makeShadows(limits), Registry])
  yield* registry.on("tools/execute", (input) => recordCall(shadows, input))
  yield* registry.on("workspace/rework", () => recordRework(shadows))
  yield* registry.on("agent/session-start", ({ source }) => (source === "resume" ? recordCrash(shadows) : Effect.void))
  yield* registry.on("agent/turn-end", ({ turn }) => recordTurn(shadows, turn))
  for (const [info, run] of commands) {
    const handler = (args: string): Effect.Effect<string, unknown, Session> =>
      Effect.flatMap(Session, (session) => run(shadows, session, args))
    yield* registry.command({ ...info, handler }, { fallback: true })
  }
})

/** The `checkpoints` row: records what each call changes in the workspace, for `/diff`, `/undo`, `/redo` and `/rewind`. */
export const plugin: Plugin.Configurable<
  typeof CheckpointLimits.Encoded,
  never,
  Registry | Settings | Shell | Notices
> = Plugin.make({
  name: "checkpoints",
  config: CheckpointLimits,
  standing: (limits) => Layer.scopedDiscard(register(limits))
})
