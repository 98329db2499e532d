import { describe, expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { beforeAll, vi } from "vitest"
import { ClusterLive, ClusterNode, DatabaseLive } from "../../../src/cluster.js"
import { pool } from "../../../src/layers/cluster/postgres.js"
import { makeRoutes } from "../../../src/layers/cluster/routing.js"
import { Host, Preset, Session, Sessions, Tool } from "../../../src/index.js"
import { InboxLive, SessionGateway } from "../../../src/server.js"
import { McpSupervisor } from "../../../src/services/McpSupervisor.js"
import { ScriptedModel } from "../../../src/testing.js"
import { tempFolder } from "../../support/files.js"
import { initdb, startPostgres } from "../../support/postgres.js"

const until = <A, E>(look: Effect.Effect<A, E>, done: (value: A) => boolean) =>
  Effect.repeat(Effect.delay(look, "50 millis"), { until: done })

const say = (text: string) => ({ content: [{ type: "text", text }] }) as const

it.live("a call that follows its session to another node keeps its id, so that it is not made twice", () =>
  Effect.gen(function* () {
    const ids: Array<string> = []
    const Call = ({ callId }) => Effect.suspend(() => (ids.push(callId) === 1 ? Effect.interrupt : Effect.succeed({})))
    const runner = { sharding: { makeClient: () => Effect.succeed(() => ({ Call })) } }
    const routes = yield* makeRoutes(runner as never, (root) => Effect.succeed({ root, claimed: true }))
    yield* routes.call("s", "prompt", say("Once."))
    expect(ids).toEqual([ids[0], ids[0]])
  })
)

describe.skipIf(!initdb)("two nodes", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>
  beforeAll(async () => (postgres = await startPostgres()).remove)

  it.scopedLive("reach each other's sessions, subagents and MCP servers, and keep a held session alive", () =>
    Effect.gen(function* () {
      const url = Redacted.make(yield* Effect.promise(postgres.newDatabase))
      const workspace = tempFolder()
      const job = yield* Scope.make()
      const subagents: Array<string> = []
      const reconnected: Array<string> = []
      const work = Tool.make("work", {
        description: "Starts subagents and a job that outlast the turn.",
        parameters: Schema.Struct({}),
        execute: () =>
          Effect.gen(function* () {
            const [session, sessions] = [yield* Session, yield* Sessions]
            yield* session.hold
            for (let n = 0; n < 12; n++) subagents.push((yield* sessions.delegate(session)).id)
          }).pipe(Scope.extend(job))
      })

      const start = Effect.fnUntraced(function* (name: string) {
        const model = ScriptedModel.make(({ messages }) => (messages.length === 1 ? { tool: "work" } : "Done."))
        const status = { id: "1", name, transport: "stdio", state: { _tag: "Connecting" }, tools: 0 }
        const servers = Effect.succeed([{ status, reconnect: Effect.sync(() => reconnected.push(name)) }])
        const overrides = Layer.mergeAll(
          DatabaseLive.layer(url),
          InboxLive.layer(),
          Layer.succeed(McpSupervisor, { servers } as never)
        )
        const host = Host.layer({ model, workspace, presets: [Preset.make("p", [work])], overrides })
        const services = yield* Layer.build(Layer.provideMerge(ClusterLive.layer(), host))
        yield* Context.get(services, ClusterNode).settled
        const [gateway, sessions, sql] = yield* Effect.provide(Effect.all([SessionGateway, Sessions, pool]), services)
        return { gateway, sessions, sql }
      })
      const [a, b] = [yield* start("a"), yield* start("b")]
      yield* until(a.sql`SELECT 1 FROM bridle_cluster_locks`, (rows) => rows.length === 300)

      const ids = Array.from({ length: 24 }, (_, n) => `s${n}`)
      yield* Effect.forEach(ids, (id) => a.gateway.call(id, "create", {}), { concurrency: 4 })
      const [onA, onB] = [yield* a.sessions.live, yield* b.sessions.live].map((live) => live.map(({ id }) => id))
      expect([...onA, ...onB].sort()).toEqual(ids.toSorted())
      expect(Math.min(onA.length, onB.length)).toBeGreaterThan(0)
      const [id] = onB
      expect(yield* Effect.flip(a.gateway.call(id, "create", {}))).toMatchObject({ _tag: "Conflict" })
      for (const missing of ["missing", "../x"]) {
        expect((yield* Effect.flip(a.gateway.call(missing, "describe", {})))._tag).toBe("NotFound")
        expect((yield* Effect.flip(Stream.runDrain(a.gateway.events(missing, 0))))._tag).toBe("NotFound")
      }

      yield* a.gateway.call(id, "prompt", say("Work."))
      yield* Stream.runDrain(Stream.takeUntil(a.gateway.events(id, 2), ({ type }) => type === "turn/end"))
      expect(subagents).toHaveLength(12)
      for (const subagent of subagents) expect((yield* a.gateway.call(subagent, "describe", {})).status).toBe("idle")
      expect(yield* a.gateway.call("copy", "fork", { from: id })).toMatchObject({
        turn: 1,
        header: { parentSession: id }
      })

      const keptAlive = Effect.map(a.sql`SELECT entity_id FROM bridle_cluster_messages WHERE NOT processed`, (rows) =>
        rows.map((row) => row.entity_id)
      )
      expect(yield* until(keptAlive, (kept) => kept.length <= 1)).toEqual([id])
      yield* Scope.close(job, Exit.void)
      yield* until(keptAlive, (kept) => kept.length === 0)

      const { mcpServers } = yield* until(a.gateway.overview, ({ live }) => live.length === ids.length + 1)
      for (const server of mcpServers) expect(yield* a.gateway.reconnectMcp(server.id)).toEqual(server)
      expect(reconnected.toSorted()).toEqual(["a", "b"])
      yield* a.gateway.call(id, "delete", {})
      expect((yield* Effect.flip(b.sessions.read(id))).reason).toBe("not-found")

      // As when the cluster sends a call again, because its first node was lost before it could answer.
      vi.spyOn(crypto, "randomUUID").mockReturnValueOnce("0-0-0-0-0")
      yield* a.gateway.call("copy", "prompt", say("Once."))
      vi.spyOn(crypto, "randomUUID").mockReturnValueOnce("0-0-0-0-0")
      expect((yield* Effect.flip(a.gateway.call("copy", "prompt", say("Once.")))).code).toBe("outcome-unknown")
    }).pipe(Logger.withMinimumLogLevel(LogLevel.Warning))
  )
})
