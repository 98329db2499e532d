import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Diagnostic } from "../../../services/DynamicPlugin.js"
import { pluginMessage } from "../../../services/Message.js"
import type { SessionHandle } from "../../../services/Session.js"
import type { EventType } from "../../../services/SessionEvent.js"
import { insideListeners } from "../sandbox/Task.js"
import type { Hub } from "./Hub.js"
import type { ServiceTable } from "./ServiceTable.js"

/** What one session's plugins have in common. */
export interface RunnerEnvironment {
  readonly hub: Hub
  readonly session: SessionHandle
  readonly services: ServiceTable
  /** Closes with the session, once every plugin has stopped. */
  readonly scope: Scope.Scope
}

/** The source of the runner's messages to the model. */
const runnerName = "cordis-host-runner"

/**
 * Sends the model a message. Failures are ignored, since a closed session or a failed store leaves nobody to tell.
 * `insideListeners` is cleared, so that every plugin hears the calls of a turn that this starts.
 */
export const tell = (session: SessionHandle, how: "steer" | "inject", text: string): Effect.Effect<void> =>
  Effect.ignore(Effect.locally(session[how](pluginMessage(runnerName, text)), insideListeners, []))

/** A store's failure must not leave a plugin half stopped. The session's next write reports it. */
export const record = <Data>(session: SessionHandle, type: EventType<Data>, data: NoInfer<Data>): Effect.Effect<void> =>
  Effect.ignore(session.append(type, data))

export const describeDiagnostic = ({ pluginId, packageId, pluginRunId, phase, message, stack }: Diagnostic): string =>
  `Plugin ${pluginId} (${packageId}, ${pluginRunId}) failed in ${phase}: ${message}${stack ? `\n${stack}` : ""}`
