import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Notices } from "../../../services/Notices.js"
import * as Plugin from "../../../services/Plugin.js"
import type { Registry } from "../../../services/Registry.js"
import type { Settings } from "../../../services/Settings.js"
import type { Shell } from "../../../services/Shell.js"
import { CheckpointLimits } from "./limits.js"

const registering = Effect.promise(() => import("./register.js"))

/** The `checkpoints` row: records what each call changes in the workspace, for `/diff`, `/undo`, `/redo` and `/rewind`. */
export const plugin: Plugin.Configurable<
  typeof CheckpointLimits.Encoded,
  never,
  Registry | Settings | Shell | Notices
> = Plugin.make({
  name: "checkpoints",
  config: CheckpointLimits,
  standing: (limits) => Layer.scopedDiscard(Effect.flatMap(registering, ({ register }) => register(limits)))
})
