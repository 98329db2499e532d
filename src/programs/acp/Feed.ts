import type * as Acp from "@agentclientprotocol/sdk"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { chatOnly } from "../../layers/plugins/commands/leaving.js"
import type { CallItem, ViewChange } from "../../layers/shared/view/items.js"
import { SessionView } from "../../layers/shared/view/SessionView.js"
import { Attachments } from "../../services/Attachments.js"
import { Models } from "../../services/Models.js"
import type { Notice } from "../../services/Notices.js"
import type { WatchedEvent } from "../../services/Progress.js"
import type { SessionHandle } from "../../services/Session.js"
import type { EditorClient } from "./EditorClient.js"
import type { SessionOptionLists } from "./options.js"
import { noticeUpdates, updatesFor } from "./updates.js"

/** Keeps the editor up to date with one session. */
export interface Feed {
  /** Sends the history as it stood when the feed was made. */
  readonly replay: Effect.Effect<void>
  /** Starts sending, if it has not, and returns once the editor has been sent all that is logged. */
  readonly catchUp: Effect.Effect<void>
  /** Looks up the model's window, without which usage cannot be sent. */
  readonly measure: Effect.Effect<void>
  /** Sends a notice, after everything that has been logged so far. */
  readonly notice: (notice: Notice) => Effect.Effect<void>
  /** The calls that have not ended, oldest first. */
  readonly calls: () => ReadonlyArray<CallItem>
}

const commandsOf = ({ commands }: SessionHandle): Array<Acp.AvailableCommand> =>
  commands
    .filter(({ description }) => description !== chatOnly)
    .map(({ name, description, hint }) => ({ name, description, ...(hint !== undefined && { input: { hint } }) }))

export const makeFeed = (
  session: SessionHandle,
  editor: EditorClient,
  options: () => SessionOptionLists
): Effect.Effect<Feed, never, Scope.Scope | Attachments | Models> =>
  Effect.gen(function* () {
    const attachments = yield* Attachments
    const models = yield* Models
    const scope = yield* Effect.scope
    const inOrder = (yield* Effect.makeSemaphore(1)).withPermits(1)
    const view = new SessionView(session.header, session.log)
    const takesNotices = Boolean(editor.capabilities.session?.notices)
    let contextWindow: number | undefined

    const send = (updates: ReadonlyArray<Acp.SessionUpdate>): Effect.Effect<void> =>
      Effect.forEach(updates, (update) => editor.update(session.id, update), { discard: true })
    const sendChanges = (changes: ReadonlyArray<ViewChange>, isReplay: boolean): Effect.Effect<void> =>
      Effect.forEach(
        changes,
        (change) => Effect.flatMap(updatesFor(change, { workspace: session.workspace, isReplay }), send),
        { discard: true }
      ).pipe(Effect.provideService(Attachments, attachments))

    const optionUpdates = ({ configOptions, modes } = options()): Array<Acp.SessionUpdate> => [
      { sessionUpdate: "config_option_update", configOptions },
      { sessionUpdate: "current_mode_update", currentModeId: modes.currentModeId }
    ]
    const status = (): Array<Acp.SessionUpdate> => {
      const { title, contextTokens: used, usage } = view.state
      const cost = usage.cost === undefined ? null : { amount: usage.cost, currency: "USD" }
      const all: Array<Acp.SessionUpdate> = [
        { sessionUpdate: "available_commands_update", availableCommands: commandsOf(session) },
        ...optionUpdates()
      ]
      if (title !== undefined) all.push({ sessionUpdate: "session_info_update", title })
      if (contextWindow !== undefined) all.push({ sessionUpdate: "usage_update", used, size: contextWindow, cost })
      return all
    }
    /** The last update of each kind that the editor has. It got the options in the answer that opened the session. */
    const told = new Map(optionUpdates().map((update) => [update.sessionUpdate, JSON.stringify(update)]))
    const isNews = (update: Acp.SessionUpdate): boolean => {
      const [before, now] = [told.get(update.sessionUpdate), JSON.stringify(update)]
      told.set(update.sessionUpdate, now)
      return now !== before
    }
    const sendStatus = Effect.suspend(() => send(status().filter(isNews)))

    let streamed = view.nextSeq
    const onEvent = (event: WatchedEvent): Effect.Effect<void> =>
      Effect.suspend(() => {
        if (event.seq !== undefined) streamed = event.seq + 1
        // `catchUp` has gone past this point, and sent what these deltas added up to.
        else if (streamed < view.nextSeq) return Effect.void
        const before = view.state
        const changes = view.apply(event)
        return Effect.zipRight(sendChanges(changes, false), view.state === before ? Effect.void : sendStatus)
      }).pipe(inOrder)
    const start = yield* Effect.once(
      Effect.forkIn(Effect.interruptible(Stream.runForEach(session.watch(streamed), onEvent)), scope)
    )

    const sendLogged = Effect.suspend(() => {
      const changes = session.log.slice(view.nextSeq).flatMap((event) => view.apply(event))
      return Effect.zipRight(sendChanges(changes, false), sendStatus)
    })
    const catchUp = Effect.zipRight(start, inOrder(Effect.uninterruptible(sendLogged)))
    return {
      replay: Effect.suspend(() =>
        sendChanges(
          view.items.map((item) => ({ item })),
          true
        )
      ),
      catchUp,
      measure: Effect.suspend(() => models.get(session.model ?? "")).pipe(
        Effect.flatMap(({ info }) => info),
        Effect.timeout("2 seconds"),
        Effect.match({
          onSuccess: (info) => void (contextWindow = info.contextWindow),
          onFailure: () => void (contextWindow = undefined)
        })
      ),
      notice: (notice) => Effect.zipRight(catchUp, inOrder(send(noticeUpdates(notice, takesNotices)))),
      calls: () => view.unfinished.filter((item) => item.kind === "call")
    }
  })
