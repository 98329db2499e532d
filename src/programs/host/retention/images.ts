// Images are stored by content and shared between logs, so an image may be deleted only when no log refers to it.
import * as Effect from "effect/Effect"
import { foldPages } from "../../../layers/shared/log/pages.js"
import type { SessionEvent } from "../../../services/SessionEvent.js"
import type { FullSessionsService } from "../../../services/Sessions.js"
import type { StoreError } from "../../../services/SessionStore.js"

/** The image ids in any event, even a plugin's. Typed text cannot fake a match, since JSON escapes its quotes. */
export const imagesIn = (events: ReadonlyArray<SessionEvent>): ReadonlyArray<string> =>
  JSON.stringify(events).match(/(?<="attachmentId":")sha256:[0-9a-f]{64}/g) ?? []

export const imagesOf = (sessions: FullSessionsService, id: string): Effect.Effect<ReadonlyArray<string>, StoreError> =>
  Effect.catchIf(
    foldPages<ReadonlyArray<string>>(sessions, id, [], (found, { events }) => found.concat(imagesIn(events))),
    ({ reason }) => reason === "not-found",
    () => Effect.succeed([])
  )

/** The `images` that neither the sessions in `ids` nor any live session refers to. Fails if a log cannot be read. */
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
