import * as Effect from "effect/Effect"
import type { ModelDefinition, ModelError } from "../../services/Models.js"
import { SessionError } from "../../services/Session.js"
import { pricedClient } from "../shared/log/costLimit.js"
import type { LiveLog } from "./log/LiveLog.js"
import type { SessionHost, SessionRuntime } from "./SessionRuntime.js"

export interface ModelChoice {
  readonly name: string | undefined
  /** A definition that the host does not list. */
  readonly given: ModelDefinition | undefined
}

/** Picks the first that is set: the opener's `asked`, the log's model, `otherwise`, the host's default. */
export const chooseModel = (
  { models }: SessionHost,
  { header: { id: sessionId }, state }: LiveLog,
  asked: ModelDefinition | string | undefined,
  {
    inherited,
    otherwise
  }: { readonly inherited?: ModelDefinition | undefined; readonly otherwise?: string | undefined }
): Effect.Effect<ModelChoice, SessionError> => {
  if (typeof asked === "object") {
    if (models.lists) return Effect.succeed({ name: asked.name, given: models.lists(asked) ? undefined : asked })
    const message = "This host has a Models service of its own, which takes only names."
    return new SessionError({ reason: "invalid-option", sessionId, message })
  }
  const name = asked ?? state.model ?? otherwise ?? models.defaultModel
  if (state.unregisteredModel && name === state.model && inherited?.name !== name) {
    const message = `Session ${sessionId} was opened with a model ${name} that was not the host's. Give that definition again.`
    return new SessionError({ reason: "not-resumable", sessionId, message })
  }
  return Effect.succeed({ name, given: inherited })
}

export const differsFromLog = ({ state }: LiveLog, { name, given }: ModelChoice): boolean =>
  name !== undefined && (name !== state.model || (given?.name === name) !== state.unregisteredModel)

export const logModel = (log: LiveLog, choice: ModelChoice): void => {
  const { name: model, given } = choice
  if (model === undefined || !differsFromLog(log, choice)) return
  log.append("model/selected", { model, ...(given?.name === model && { unregistered: true }) })
}

/** Fails if the session could not use the model. */
export const checkModel = (runtime: SessionRuntime, name: string): Effect.Effect<unknown, ModelError> =>
  runtime.withServices(pricedClient(runtime.host.models, name, runtime.handle.limits.maxCost))
