import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { RunRequest } from "../../services/DynamicPlugin.js"
import type { McpSupervisorService } from "../../services/McpSupervisor.js"
import type { SessionHandle } from "../../services/Session.js"
import type { FullSessionGatewayService } from "../../services/SessionGateway.js"
import { mergeWaiting, type Waiting } from "../../services/Waiting.js"
import { expiry, statusOf } from "./describe.js"
import type { GatewayState } from "./handlers.js"
import { refusalOf } from "./refusals.js"

/** Keeps track until the scope closes, and gives the effect that reads this process's overview. */
export const makeOverview = (
  { sessions, runner, inbox }: GatewayState,
  mcp: McpSupervisorService
): Effect.Effect<FullSessionGatewayService["overview"], never, Scope.Scope> =>
  Effect.gen(function* () {
    const revisions = new WeakMap<SessionHandle, string>()
    const revise = Effect.map(Option.map((session: SessionHandle) => revisions.set(session, crypto.randomUUID())))
    yield* Effect.forkScoped(
      Effect.interruptible(Stream.runForEach(yield* runner.watch, ({ sessionId }) => revise(sessions.get(sessionId))))
    )

    const describe = Effect.fnUntraced(function* (session: SessionHandle) {
      const pluginsRevision = revisions.get(session)
      const halves = pluginsRevision === undefined ? [] : (yield* runner.pluginsOf(session)).clientHalves
      const awaitsPage = halves.some(({ pending }) => pending)
      const { id, parent } = session
      return {
        id,
        owner: session.header.owner,
        parentId: parent?.id,
        status: statusOf(session),
        title: session.title,
        pluginsRevision,
        awaitsPage
      }
    })

    /** A runner of the program's own keeps its requests outside the logs. */
    const unlogged = (request: RunRequest, askedAt: number): Waiting => {
      const { requestId: id, agentId: sessionId } = request
      return { kind: "run", id, sessionId, request, askedAt, expiresAt: expiry(askedAt, inbox.timeout) }
    }

    return Effect.gen(function* () {
      const now = yield* Clock.currentTimeMillis
      const runs = (yield* runner.requests).map((request) => unlogged(request, now))
      const logged = yield* Effect.mapError(sessions.waiting(), refusalOf)
      return {
        live: yield* Effect.forEach(yield* sessions.live, describe),
        waiting: mergeWaiting([...logged, ...inbox.approvals.waiting, ...inbox.questions.waiting, ...runs]),
        mcpServers: (yield* mcp.servers).map(({ status }) => status)
      }
    })
  })
