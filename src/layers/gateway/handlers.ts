import * as fs from "node:fs/promises"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import { requireAdmin } from "../../services/ActingUser.js"
import type { AttachmentsService } from "../../services/Attachments.js"
import type { DynamicRunnerService, SessionPlugins } from "../../services/DynamicRunner.js"
import { type Content, userMessage } from "../../services/Message.js"
import { isDurable } from "../../services/Pending.js"
import type { CommandResult, SessionHandle } from "../../services/Session.js"
import { is, type SessionEvent, type SessionHeader } from "../../services/SessionEvent.js"
import { BadRequest, Conflict, NotFound } from "../../services/SessionGateway.js"
import type { Input, AnyOperation, Output } from "../../services/SessionOperations.js"
import type { FullSessionsService } from "../../services/Sessions.js"
import type { StoredSession } from "../../services/SessionStore.js"
import type { SettingsService } from "../../services/Settings.js"
import { isPending, pendingAfter } from "../shared/log/pendingIn.js"
import { widens } from "../shared/permissions/widens.js"
import { queueOf } from "../shared/log/queueOf.js"
import { resolutionOf } from "../shared/log/lookBack.js"
import { describeStored, makeDescribeLive } from "./describe.js"
import { goOn } from "./goOn.js"
import { HostCalls } from "./HostCalls.js"
import type { InboxService } from "./Inbox.js"
import type { OperationError } from "./refusals.js"
import { submitCommand } from "./submitCommand.js"
import { workspaceOf } from "../../services/workspaceMoves.js"

export type OperationHandlers = {
  readonly [Name in AnyOperation]: (id: string, input: Input<Name>) => Effect.Effect<Output<Name>, OperationError>
}

export interface GatewayState {
  readonly sessions: FullSessionsService
  readonly settings: SettingsService
  readonly attachments: AttachmentsService
  readonly runner: DynamicRunnerService
  readonly inbox: InboxService
  readonly workspaces: ReadonlyArray<string>
  /** The sessions that the gateway loaded itself, so that no program has their handles. */
  readonly loadedHere: WeakSet<SessionHandle>
  /** Released when a call has resumed a session, so that its followers join before the reply's first delta. */
  readonly resumed: Effect.Latch
}

const cutShort: CommandResult = { kind: "error", text: "The session was closed." }
const done = Effect.as({})

/** Each operation, on the sessions of this process. */
export const makeHandlers = ({
  sessions,
  settings,
  attachments,
  runner,
  inbox,
  workspaces,
  loadedHere,
  resumed
}: GatewayState): OperationHandlers => {
  const describeLive = makeDescribeLive()

  const load = (loading: Effect.Effect<SessionHandle, OperationError>): Effect.Effect<SessionHandle, OperationError> =>
    Effect.tap(loading, (session) =>
      Effect.zipRight(
        Effect.sync(() => loadedHere.add(session)),
        resumed.release
      )
    )

  const served = (workspace: string): Effect.Effect<string, BadRequest> =>
    Effect.filterOrFail(
      Effect.promise(() => fs.realpath(workspace).catch(() => workspace)),
      (real) => workspaces.includes(real),
      () =>
        new BadRequest({
          code: "workspace-not-served",
          message: `This server does not open sessions in ${workspace}. It serves ${workspaces.join(", ")}. See --workspace.`
        })
    )

  const ifLive = <A, E, E2>(
    id: string,
    onLive: (session: SessionHandle) => Effect.Effect<A, E>,
    otherwise: () => Effect.Effect<A, E2>
  ): Effect.Effect<A, E | E2> =>
    Effect.flatMap(sessions.get(id), (live): Effect.Effect<A, E | E2> =>
      Option.isSome(live) ? onLive(live.value) : otherwise()
    )

  const describe: OperationHandlers["describe"] = (id) =>
    ifLive(id, describeLive, () => Effect.map(sessions.outline(id), describeStored))

  const notDelegated = ({ origin, id }: SessionHeader): Effect.Effect<void, Conflict> =>
    origin === "subagent"
      ? new Conflict({ code: "subagent", message: `Session ${id} is a subagent's. Talk to its parent.` })
      : Effect.void

  const resume = (id: string): Effect.Effect<SessionHandle, OperationError> =>
    Effect.flatMap(sessions.outline(id), ({ header, workspace }) =>
      Effect.all([notDelegated(header), served(workspace)]).pipe(Effect.zipRight(load(sessions.revive(id))))
    )

  /** Runs `use` on the session, resuming it if need be, and keeps it from being unloaded until `use` ends. */
  const loaded = <A>(
    id: string,
    use: (session: SessionHandle) => Effect.Effect<A, OperationError>
  ): Effect.Effect<A, OperationError> =>
    ifLive(id, Effect.succeed, () => resume(id)).pipe(
      Effect.tap((session) => Effect.zipRight(notDelegated(session.header), session.hold)),
      Effect.flatMap(use),
      Effect.scoped
    )

  /** For work that a server already took on, so also for a subagent, or in a workspace that a webhook rule named. */
  const attended = <A>(
    id: string,
    use: (session: SessionHandle) => Effect.Effect<A, OperationError>
  ): Effect.Effect<A, OperationError> =>
    ifLive(id, Effect.succeed, () => load(sessions.revive(id))).pipe(
      Effect.tap((session) => session.hold),
      Effect.flatMap(use),
      Effect.scoped
    )

  /** Loads the session only if that request is still open in its log. */
  const answered = (
    sessionId: string,
    id: string,
    answer: Effect.Effect<boolean, OperationError>
  ): Effect.Effect<Output<"answerApproval">, OperationError> => {
    const refused = (events: ReadonlyArray<SessionEvent>): Output<"answerApproval"> => {
      const winner = resolutionOf(events, id)
      return { accepted: false, ...(winner && { winner }) }
    }
    const give = (session: SessionHandle): Effect.Effect<Output<"answerApproval">, OperationError> =>
      Effect.flatMap(answer, (accepted) =>
        accepted ? Effect.as(session.flush, { accepted }) : Effect.succeed(refused(session.log))
      )
    const toStored = (stored: StoredSession): Effect.Effect<Output<"answerApproval">, OperationError> => {
      const open = pendingAfter(stored.header, stored.events).requests.find(({ waiting }) => waiting.id === id)
      if (open === undefined || !isDurable(open)) return Effect.succeed(refused(stored.events))
      // A deferred request may come from a CLI run in any folder, so check that this server serves its workspace.
      return Effect.zipRight(
        open.parked?.deferred ? served(workspaceOf(stored)) : Effect.void,
        attended(sessionId, give)
      )
    }
    return ifLive(sessionId, give, () =>
      Effect.matchEffect(sessions.read(sessionId), {
        onSuccess: toStored,
        onFailure: (error) => (error.reason === "not-found" ? Effect.succeed(refused([])) : error)
      })
    )
  }

  const mayAllow = (sessionId: string, id: string): Effect.Effect<void, Conflict> =>
    Effect.flatMap(sessions.get(sessionId), (live) => {
      const asked = Option.getOrUndefined(live)?.log.filter(is("approval/asked"))
      if (!asked?.some(({ data }) => data.id === id && data.escalation !== undefined)) return Effect.void
      return Effect.mapError(
        requireAdmin("allow an escalation"),
        (message) => new Conflict({ code: "needs-admin", message })
      )
    })

  const stop: OperationHandlers["stop"] = (id) =>
    ifLive(
      id,
      (session) => session.cancel(),
      () =>
        Effect.flatMap(sessions.outline(id), ({ pending, queued }) =>
          isPending(pending) || queued.length > 0
            ? attended(id, (session) => session.cancel())
            : Effect.succeed<Output<"stop">>({ dropped: [] })
        )
    )

  /** A session whose log names an image that is not there could never make another request. */
  const checked = (block: Content): Effect.Effect<Content, OperationError> =>
    block.type === "text"
      ? Effect.succeed(block)
      : Effect.map(attachments.read(block.attachment.attachmentId), ({ bytes, mediaType }) => ({
          type: "image",
          attachment: { ...block.attachment, mediaType, bytes: bytes.length }
        }))

  const send =
    (how: "followup" | "steer"): OperationHandlers["prompt"] =>
    (id, { content, messageId }) =>
      Effect.flatMap(Effect.forEach(content, checked), (blocks) =>
        done(
          loaded(id, (session) =>
            Effect.uninterruptible(session[how](userMessage(blocks), { messageId, promised: true }))
          )
        )
      )

  /** Dynamic plugins keep their session loaded, so one that is unloaded has none. */
  const withPlugins = <A>(
    id: string,
    use: (plugins: SessionPlugins, session: SessionHandle) => Effect.Effect<A, OperationError>,
    otherwise: Effect.Effect<A, OperationError> = new NotFound({
      code: "plugin-missing",
      message: `Session ${id} has no plugins.`
    })
  ): Effect.Effect<A, OperationError> =>
    ifLive(
      id,
      (session) => Effect.flatMap(runner.pluginsOf(session), (plugins) => use(plugins, session)),
      () => otherwise
    )

  const hostCalls = new HostCalls()
  const tooLate = Effect.succeed({ accepted: false })

  return {
    describe,
    create: (id, { workspace = workspaces[0] ?? "", knobs, ...options }) =>
      Effect.flatMap(served(workspace), (real) =>
        Effect.flatMap(load(sessions.start({ ...options, ...knobs, id, workspace: real })), describeLive)
      ),
    fork: (id, { from, title }) =>
      Effect.gen(function* () {
        yield* served((yield* sessions.outline(from)).workspace)
        return yield* describeLive(yield* load(sessions.start({ forkOf: from, id, title })))
      }),
    delete: (id) => done(sessions.delete(id)),
    prompt: send("followup"),
    steer: send("steer"),
    cancel: (id) => done(stop(id, {})),
    stop,
    queue: (id) =>
      ifLive(
        id,
        ({ queue: { messages } }) => Effect.succeed({ messages }),
        () =>
          Effect.flatMap(sessions.outline(id), ({ queued }) =>
            queued.length === 0
              ? Effect.succeed({ messages: [] })
              : Effect.map(sessions.read(id), (stored) => ({ messages: queueOf(stored) }))
          )
      ),
    removeQueued: (id, { messageId }) =>
      loaded(id, ({ queue }) => Effect.map(queue.remove(messageId), (removed) => ({ removed }))),
    startQueue: (id) => loaded(id, ({ queue }) => done(queue.start)),
    attend: (id, { startQueue }) =>
      done(attended(id, (session) => Effect.zipRight(goOn(session), startQueue ? session.queue.start : Effect.void))),
    recompose: (id, { preset }) =>
      loaded(id, (session) => Effect.zipRight(session.recompose(preset), describeLive(session))),
    commands: (id) => loaded(id, ({ commands }) => Effect.succeed({ commands })),
    command: (id, { line }) =>
      loaded(id, (session) =>
        // In the session's scope, so that a caller who goes away, as a reloaded page does, cancels nothing.
        Effect.scoped(Effect.zipRight(session.hold, session.command(line, { promised: true }))).pipe(
          Effect.interruptible,
          Effect.forkIn(session.scope),
          Effect.flatMap(Fiber.await),
          Effect.flatMap((exit) => (Exit.isInterrupted(exit) ? Effect.succeed(cutShort) : exit)),
          Effect.map(({ kind, text }) => ({ kind, text }))
        )
      ),
    submitCommand: (id, { line, images, messageId }) =>
      Effect.flatMap(Effect.forEach(images, checked), (found) =>
        loaded(id, (session) => submitCommand(session, line, { images: found, messageId }))
      ),
    configure: (id, { title, model, permission }) =>
      loaded(id, (session) =>
        Effect.gen(function* () {
          if (permission !== undefined && widens(settings, session.permissions, { permission })) {
            yield* Effect.mapError(
              requireAdmin("widen a session's permissions"),
              (message) => new Conflict({ code: "needs-admin", message })
            )
          }
          if (model !== undefined) yield* session.setModel(model)
          if (permission !== undefined) yield* session.setPermissions({ permission })
          if (title !== undefined) yield* session.setTitle(title)
          return yield* describeLive(session)
        })
      ),
    answerApproval: (sessionId, { id, answer }) =>
      answered(
        sessionId,
        id,
        Effect.zipRight(
          answer.outcome === "allowed-once" ? mayAllow(sessionId, id) : Effect.void,
          inbox.approvals.answer(sessionId, id, answer)
        )
      ),
    answerQuestions: (sessionId, { id, answers }) =>
      answered(sessionId, id, inbox.questions.answer(sessionId, id, answers)),
    answerRun: (sessionId, { id, answer }) =>
      answered(
        sessionId,
        id,
        Effect.map(
          withPlugins(sessionId, (plugins) => plugins.answer(id, answer), tooLate),
          ({ accepted }) => accepted
        )
      ),
    plugins: (id) =>
      withPlugins(
        id,
        ({ list, clientHalves }) => Effect.succeed({ plugins: list, clientHalves }),
        Effect.as(
          Effect.suspend(() => sessions.outline(id)),
          { plugins: [], clientHalves: [] }
        )
      ),
    runPlugin: (id, { pluginId, packageId }) =>
      withPlugins(id, (plugins) => plugins.run({ pluginId, packageId, by: "person" })),
    stopPlugin: (id, { pluginId }) => withPlugins(id, (plugins) => done(plugins.stop(pluginId, "person"))),
    reportClient: (id, { pluginRunId, report }) =>
      withPlugins(id, (plugins) => plugins.reportClient(pluginRunId, report), tooLate),
    callHost: (id, { ticket, ...call }) =>
      ticket
        ? hostCalls.collect(id, ticket)
        : withPlugins(id, (plugins, session) =>
            ticket === undefined
              ? Effect.map(plugins.callHost(call), (value) => ({ value }))
              : hostCalls.start(session, plugins.callHost(call))
          )
  }
}
