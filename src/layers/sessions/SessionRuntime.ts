import type * as Clock from "effect/Clock"
import type * as Effect from "effect/Effect"
import type * as FiberRefs from "effect/FiberRefs"
import type { ApprovalService } from "../../services/Approval.js"
import type { AttachmentsService } from "../../services/Attachments.js"
import type { ModelsService, SessionModelsService } from "../../services/Models.js"
import type { Notice } from "../../services/Notices.js"
import type { Question } from "../../services/Question.js"
import type { RequestDeskService } from "../../services/Requests.js"
import type { SessionError, SessionHandle } from "../../services/Session.js"
import type { SessionStoreService } from "../../services/SessionStore.js"
import type { SettingsService } from "../../services/Settings.js"
import type { Outcome } from "../../services/Tool.js"
import type { Interruption } from "../../services/Waiting.js"
import type { TurnProgress } from "../shared/log/lookBack.js"
import type { LiveLog } from "./log/LiveLog.js"
import type { Composition } from "./mount/Composition.js"
import type { Generations } from "./mount/Generations.js"
import type { Mount, MountHost } from "./mount/Mount.js"
import type { RequestControl } from "./requests/RequestControl.js"
import type { RebuildServices } from "./sessionServices.js"
import type { MessageQueues } from "./turn/MessageQueues.js"

/** What all of a host's sessions share. */
export interface SessionHost extends MountHost {
  readonly settings: SettingsService
  readonly store: SessionStoreService
  readonly models: ModelsService
  readonly attachments: AttachmentsService
  readonly approval: ApprovalService
  readonly desk: RequestDeskService | undefined
  /** Opened when a loaded session has a request that will expire. */
  readonly newDeadline: Effect.Latch
  readonly clock: Clock.Clock
  /** The FiberRefs that the host was built with. A turn uses them when its prompter is gone, as after a restart. */
  readonly refs: FiberRefs.FiberRefs
  readonly requireOwner: boolean
  readonly sessionServices: RebuildServices | undefined
  readonly plugins: Mount
  readonly generations: Generations
}

/** The open turn. */
export interface ActiveTurn extends TurnProgress {
  readonly number: number
  /** Results that wait for an earlier call's, to be logged in call order. */
  readonly finished: Map<string, Outcome>
  /** The calls that are running side by side now. */
  group?: ReadonlyArray<{ readonly callId: string }> | undefined
  /** By call, the questions that a resumed tool asked in its earlier runs and has yet to ask again. */
  replays?: Map<string, Array<{ readonly id: string; readonly questions: ReadonlyArray<Question> }>>
  /** The turn is waiting for a person, and no fiber runs for it. */
  paused: boolean
  /** An error that ends the turn once the current step is over. */
  fault?: SessionError | undefined
}

export interface TurnControl {
  /** No further step or turn is to start in this process. */
  readonly draining: boolean
  wake(): Effect.Effect<void>
  /** Ends the turn's fibers if the turn is only waiting for a person. It stays open in the log. */
  pauseIfWaiting(): void
}

/** The inside of a live session, as the loop and the pipeline see it. */
export interface SessionRuntime {
  readonly host: SessionHost
  readonly handle: SessionHandle
  readonly log: LiveLog
  readonly inbox: MessageQueues
  readonly composition: Composition
  readonly requests: RequestControl
  readonly turns: TurnControl
  readonly models: SessionModelsService
  /** Runs a program's own code that belongs to no plugin, such as a key's Effect, with the session's services. */
  withServices<A, E>(effect: Effect.Effect<A, E>): Effect.Effect<A, E>
  turn: ActiveTurn | undefined
  /** Why its work is being cut short, if it is. */
  readonly interruption: Interruption | undefined
  /** How long a request may wait: the session's own setting, or else its parent's. */
  readonly answerTimeoutMs: number | undefined
  /** For a subagent: its parent, and the turn that was running there when it was opened. */
  readonly delegator: { readonly runtime: SessionRuntime; readonly turn: ActiveTurn | undefined } | undefined
  readonly notify: (notice: Notice) => Effect.Effect<void>
}
