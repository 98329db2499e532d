import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as QuestionsLive from "../../../layers/requests/QuestionsLive.js"
import { Approval } from "../../../services/Approval.js"
import type { Questions } from "../../../services/Questions.js"

const defer = (): Effect.Effect<{ readonly outcome: "deferred" }> => Effect.succeed({ outcome: "deferred" })

/** For a host's `overrides`: every request is left open in its session's log. */
export const deferring: Layer.Layer<Approval | Questions> = Layer.merge(
  Approval.layer(defer),
  QuestionsLive.layerWith(defer)
)
