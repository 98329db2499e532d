import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { events, type RunRequest } from "../../services/DynamicPlugin.js"
import type { McpSupervisorService } from "../../services/McpSupervisor.js"
import type { SessionHandle } from "../../services/Session.js"
import type { Overview, Waiting } from "../../services/SessionOperations.js"
import { expiry, latest, statusOf } from "./describe.js"
import type { Parts } from "./handlers.js"

/** Keeps track until the scope closes, and gives the effect that reads this process's overview. */
export const makeOverview = (
  { sessions, runner, inbox }: Parts,
  mcp: McpSupervisorService
): Effect.Effect<Effect.Effect<Overview>, never, Scope.Scope> =>
  Effect.gen(function* () {
    const revisions = new WeakMap<SessionHandle, string>()
    const revise = Effect.map(Option.map((session: SessionHandle) => revisions.set(session, crypto.randomUUID())))
    yield* Effect.forkScoped(
      Effect.interruptible(Stream.runForEach(yield* runner.watch, ({ sessionId }) => revise(sessions.get(sessionId))))
    )

    const titles = new WeakMap<SessionHandle, { readonly read: number; readonly title: string | undefined }>()
    const titleOf = (session: SessionHandle): string | undefined => {
      const known = titles.get(session)
      const title = latest(session.log.slice(known?.read), "session/title")?.title ?? known?.title
      titles.set(session, { read: session.log.length, title })
      return title
    }

    const describe = Effect.fnUntraced(function* (session: SessionHandle) {
      const pluginsRevision = revisions.get(session)
      const halves = pluginsRevision === undefined ? [] : (yield* runner.pluginsOf(session)).clientHalves
      const awaitsPage = halves.some(({ pending }) => pending)
      const { id, parent } = session
      return {
        id,
        parentId: parent?.id,
        status: statusOf(session),
        title: titleOf(session),
        pluginsRevision,
        awaitsPage
      }
    })

    const waitingRun = Effect.fnUntraced(function* (request: RunRequest) {
      const { requestId: id, agentId: sessionId } = request
      const logged = Option.getOrUndefined(yield* sessions.get(sessionId))?.log.findLast(
        (event) => events.requested.is(event) && event.data.requestId === id
      )
      const askedAt = logged?.time ?? (yield* Clock.currentTimeMillis)
      return { kind: "run", id, sessionId, request, askedAt, expiresAt: expiry(askedAt, inbox.timeout) } as const
    })

    return Effect.gen(function* () {
      const runs: Array<Waiting> = yield* Effect.forEach(yield* runner.requests, waitingRun)
      return {
        live: yield* Effect.forEach(yield* sessions.live, describe),
        waiting: [...inbox.approvals.waiting, ...inbox.questions.waiting, ...runs].sort(
          (a, b) => a.askedAt - b.askedAt
        ),
        mcpServers: (yield* mcp.servers).map(({ status }) => status)
      }
    })
  })
