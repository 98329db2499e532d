// Images are stored by content, so one may go only when no log shows it.
import * as Effect from "effect/Effect"
import { foldPages } from "../../../layers/shared/log/pages.js"
import type { SessionEvent } from "../../../services/SessionEvent.js"
import type { FullSessionsService } from "../../../services/Sessions.js"
import type { StoreError } from "../../../services/SessionStore.js"

/** In any event, a plugin's included. Inside a string its quotes would be escaped, so nobody can type one. */
export const imagesIn = (events: ReadonlyArray<SessionEvent>): ReadonlyArray<string> =>
  JSON.stringify(events).match(/(?<="attachmentId":")sha256:[0-9a-f]{64}/g) ?? []

export const imagesOf = (sessions: FullSessionsService, id: string): Effect.Effect<ReadonlyArray<string>, StoreError> =>
  Effect.catchIf(
    foldPages<ReadonlyArray<string>>(sessions, id, [], (found, { events }) => found.concat(imagesIn(events))),
    ({ reason }) => reason === "not-found",
    () => Effect.succeed([])
  )

/** Those of `images` that none of these sessions shows, nor a live one. A log that cannot be read may show any. */
export const unshown = (
  sessions: FullSessionsService,
  images: Iterable<string>,
  ids: Iterable<string>
): Effect.Effect<ReadonlySet<string>, StoreError> =>
  Effect.gen(function* () {
    const left = new Set(images)
    for (const id of ids) {
      if (left.size === 0) return left
      for (const image of yield* imagesOf(sessions, id)) left.delete(image)
    }
    for (const { log } of left.size === 0 ? [] : yield* sessions.live)
      for (const image of imagesIn(log)) left.delete(image)
    return left
  })
