import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { type ModelError, Models } from "../../services/Models.js"
import { Presets } from "../../services/Presets.js"
import type { SessionHandle } from "../../services/Session.js"
import { is } from "../../services/SessionEvent.js"
import type { StoreError } from "../../services/SessionStore.js"
import type { SessionPlan } from "../../services/WebhookRunner.js"

/** What a new session on this preset would get. Undefined if that cannot be told. */
const defaultFor = (preset: string): Effect.Effect<string | undefined> =>
  Effect.gen(function* () {
    const { model } = yield* (yield* Effect.serviceOptional(Presets)).resolve(preset)
    return model ?? (yield* Effect.serviceOptional(Models)).defaultModel
  }).pipe(Effect.option, Effect.map(Option.getOrUndefined))

/** For a retry: a session that no model ever answered takes the one that is configured now, unless a person has chosen since. */
export const correctModel = (session: SessionHandle, plan: SessionPlan): Effect.Effect<void, ModelError | StoreError> =>
  Effect.gen(function* () {
    const last = session.log.findLast(({ type }) => type === "turn/end" || type === "model/selected")
    if (last?.type !== "turn/end" || session.log.some(is("assistant/message"))) return
    const model = plan.model ?? (yield* defaultFor(session.preset))
    if (model !== undefined && model !== session.model) yield* session.setModel(model)
  })
