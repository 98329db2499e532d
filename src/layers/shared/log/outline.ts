import type { Outline, SessionOutline } from "../../../services/Outline.js"
import { is, type SessionEvent, type SessionHeader } from "../../../services/SessionEvent.js"
import { foldState, initialState } from "../view/state.js"
import { pendingAfter } from "./pendingIn.js"

const queuedAfter = (header: SessionHeader, events: ReadonlyArray<SessionEvent>, from?: Outline): Array<string> => {
  const queued = new Set(from?.queued)
  for (const event of events) {
    if (event.seq < (header.seedLength ?? 0)) continue
    if (is(event, "user/message")) queued.delete(event.data.id)
    if (!is(event, "agent/inbox/spliced")) continue
    for (const { id } of event.data.inserted) queued.add(id)
    for (const id of event.data.removed) queued.delete(id)
  }
  return [...queued]
}

/** Folds in the events that follow `from`, whose data must have been checked. */
export const outlineAfter = (
  header: SessionHeader,
  events: ReadonlyArray<SessionEvent>,
  from?: SessionOutline
): SessionOutline => {
  const { workspace, title, preset, model, turn, usage } = events.reduce(foldState, {
    ...initialState(header),
    ...from
  })
  return {
    header,
    workspace,
    title,
    preset,
    model,
    turn,
    usage,
    queued: queuedAfter(header, events, from),
    nextSeq: (from?.nextSeq ?? 0) + events.length,
    pending: pendingAfter(header, events, from?.pending)
  }
}
