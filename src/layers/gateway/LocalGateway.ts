import * as fs from "node:fs/promises"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { Attachments } from "../../services/Attachments.js"
import { ConfigError } from "../../services/ConfigError.js"
import { DynamicRunner } from "../../services/DynamicRunner.js"
import { McpSupervisor } from "../../services/McpSupervisor.js"
import { isLive } from "../../services/Progress.js"
import { Questions } from "../../services/Questions.js"
import type { SessionHandle } from "../../services/Session.js"
import { NotFound, SessionGateway, type FullSessionGatewayService } from "../../services/SessionGateway.js"
import type { Sessions } from "../../services/Sessions.js"
import { servedSessions } from "../shared/log/servedSessions.js"
import { Settings } from "../../services/Settings.js"
import { describeError } from "../shared/text/describeError.js"
import { attendStored } from "./attendStored.js"
import { follow } from "./follow.js"
import { makeHandlers } from "./handlers.js"
import { handOver } from "./handOver.js"
import { Inbox } from "./Inbox.js"
import { makeOverview } from "./overview.js"
import { refusalOf } from "./refusals.js"
import { unloadIdle } from "./unloadIdle.js"

export interface Options {
  /** Where sessions may be opened. By default, the host's workspace. */
  readonly workspaces?: ReadonlyArray<string> | undefined
  /** A session that is quiet for this long, and holds nothing but its log, is unloaded. Ten minutes by default. */
  readonly idleTimeout?: Duration.DurationInput | undefined
  /** When it stops, how long each running step gets to finish, so that its turn goes on unbroken. None by default. */
  readonly drain?: Duration.DurationInput | undefined
}

export type Requirements = Sessions | Settings | Attachments | Questions | DynamicRunner | McpSupervisor | Inbox

const realFolder = (folder: string): Effect.Effect<string, ConfigError> =>
  Effect.tryPromise({
    try: () => fs.realpath(folder),
    catch: (error) => new ConfigError({ field: "workspaces", problem: describeError(error) })
  })

/** Until the scope closes, it also takes the host's questions and client halves, and unloads idle sessions. */
export const make = ({ workspaces: given, idleTimeout = "10 minutes", drain }: Options = {}): Effect.Effect<
  FullSessionGatewayService,
  ConfigError,
  Requirements | Scope.Scope
> =>
  Effect.gen(function* () {
    const workspaces = yield* Effect.forEach(given ?? [(yield* Settings).workspace], realFolder)
    const [sessions, attachments, runner, inbox, mcp] = yield* Effect.all([
      servedSessions,
      Attachments,
      DynamicRunner,
      Inbox,
      McpSupervisor
    ])
    const parts = {
      sessions,
      settings: yield* Settings,
      attachments,
      runner,
      inbox,
      workspaces,
      loadedHere: new WeakSet<SessionHandle>(),
      resumed: yield* Effect.makeLatch()
    }
    const handlers = makeHandlers(parts)

    yield* Effect.mapError(
      (yield* Questions).provide(inbox.askQuestions),
      ({ message }) => new ConfigError({ field: "overrides", problem: message })
    )
    yield* runner.attachConsole({ patience: inbox.timeout })
    if (drain !== undefined) {
      const own = Effect.map(sessions.live, (live) => live.filter((session) => parts.loadedHere.has(session)))
      yield* Effect.addFinalizer(() => Effect.flatMap(own, (live) => handOver(live, drain)))
    }
    const timeout = Duration.decode(idleTimeout)
    if (Duration.isFinite(timeout)) yield* Effect.forkScoped(Effect.interruptible(unloadIdle(parts, timeout)))

    return {
      workspaces,
      call: (sessionId, operation, input) => Effect.mapError(handlers[operation](sessionId, input), refusalOf),
      events: (sessionId, from) =>
        Stream.mapError(Stream.filter(follow(parts, sessionId, from, false), isLive), refusalOf),
      watch: (sessionId, from) => Stream.mapError(follow(parts, sessionId, from, true), refusalOf),
      overview: yield* makeOverview(parts, mcp),
      reconnectMcp: (id) =>
        Effect.gen(function* () {
          const server = (yield* mcp.servers).find(({ status }) => status.id === id)
          if (server === undefined)
            return yield* new NotFound({ code: "not-found", message: `There is no MCP server ${id}.` })
          yield* server.reconnect
          return (server.successor ?? server).status
        })
    }
  })

/** The gateway to the sessions of this process. It goes on with what an earlier server left. */
export const layer = (options?: Options): Layer.Layer<SessionGateway, ConfigError, Requirements> =>
  Layer.scoped(
    SessionGateway,
    Effect.tap(make(options), (gateway) =>
      Effect.flatMap(Effect.all([servedSessions, Inbox]), ([sessions, { timeout }]) =>
        Effect.forkScoped(attendStored(sessions, gateway, timeout))
      )
    )
  )
