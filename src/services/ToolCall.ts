import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Subject } from "./Permissions.js"
import type { AskToReach, Confinement } from "./Shell.js"

export interface ToolCallService {
  readonly callId: string
  readonly name: string
  /**
   * Whether a deny rule refuses `subject` to the tool `toolName`. For a call that reaches more than its own subject.
   */
  readonly isDenied?: ((toolName: string, subject: Subject) => Effect.Effect<boolean>) | undefined
  /** The sandbox for this call: the session's, unless a listener narrowed it or a person approved a wider one. */
  readonly confinement: Effect.Effect<Confinement>
  /** Shows more of the call's output to whoever watches the session. It is not logged, and the model does not see it. */
  readonly showOutput?: ((text: string) => void) | undefined
  /** For a call that learns only as it runs which hosts it needs. */
  readonly askToReach?: AskToReach | undefined
  /** For a `resumable` tool that is being interrupted: whether it will be run again, since its turn only waits. */
  readonly paused?: boolean | undefined
}

/** The call that a tool is running for. */
export class ToolCall extends Context.Tag("bridle/session/ToolCall")<ToolCall, ToolCallService>() {}
