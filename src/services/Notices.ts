import * as Context from "effect/Context"
import * as Effect from "effect/Effect"

export interface Notice {
  readonly level: "info" | "warning"
  readonly text: string
  /** Absent when it concerns the host or a whole preset. */
  readonly sessionId?: string | undefined
}

export interface NoticesService {
  /** Inside a session, the notice is also logged there. */
  readonly report: (notice: Notice) => Effect.Effect<void>
}

/** Words for the person, never for the model: a skipped config entry, a failed hook. */
export class Notices extends Context.Tag("bridle/host/Notices")<Notices, NoticesService>() {
  static readonly info = (text: string): Effect.Effect<void, never, Notices> =>
    Effect.flatMap(Notices, (notices) => notices.report({ level: "info", text }))

  static readonly warn = (text: string): Effect.Effect<void, never, Notices> =>
    Effect.flatMap(Notices, (notices) => notices.report({ level: "warning", text }))
}
