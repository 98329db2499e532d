import type * as Clock from "effect/Clock"
import type * as Deferred from "effect/Deferred"
import type * as Effect from "effect/Effect"
import type { ApprovalService } from "../../services/Approval.js"
import type { AttachmentsService } from "../../services/Attachments.js"
import type { Usage } from "../../services/Message.js"
import type { ModelsService } from "../../services/Models.js"
import type { Notice } from "../../services/Notices.js"
import type { SessionHandle } from "../../services/Session.js"
import type { SessionStoreService } from "../../services/SessionStore.js"
import type { SettingsService } from "../../services/Settings.js"
import type { Outcome } from "../../services/Tool.js"
import type { SessionLog } from "./log/SessionLog.js"
import type { Composition } from "./mount/Composition.js"
import type { Generations } from "./mount/Generations.js"
import type { Mount, MountHost } from "./mount/Mount.js"
import type { Inbox } from "./turn/Inbox.js"

/** What all of a host's sessions share. */
export interface SessionHost extends MountHost {
  readonly settings: SettingsService
  readonly store: SessionStoreService
  readonly models: ModelsService
  readonly attachments: AttachmentsService
  readonly approval: ApprovalService
  readonly clock: Clock.Clock
  readonly plugins: Mount
  readonly generations: Generations
}

/** The running turn. */
export interface ActiveTurn {
  readonly number: number
  steps: number
  usage: Usage
  text: string
  /** Set by `stopTurn`. */
  stop: { readonly message: string | undefined } | undefined
  /** Results that wait for an earlier call's, to be logged in call order. */
  readonly finished: Map<string, Outcome>
  /** Done once no more approvals can be answered in it. */
  readonly over: Deferred.Deferred<void>
}

/** The inside of a live session, as the loop and the pipeline see it. */
export interface SessionRuntime {
  readonly host: SessionHost
  readonly handle: SessionHandle
  readonly log: SessionLog
  readonly inbox: Inbox
  readonly composition: Composition
  turn: ActiveTurn | undefined
  /** For a subagent: its parent, and the turn that was running there when it was opened. */
  readonly delegator: { readonly runtime: SessionRuntime; readonly turn: ActiveTurn | undefined } | undefined
  readonly notify: (notice: Notice) => Effect.Effect<void>
}
