// Everything of tenant 7's has the mark "mark07": its owner, key, MCP credential, user, prompts and data.
import { describe, expect, it } from "@effect/vitest"
import * as PgClient from "@effect/sql-pg/PgClient"
import { SqlClient } from "@effect/sql/SqlClient"
import { Cause, Context, Effect, Exit, Fiber, Layer, Logger, Random, Redacted, Schedule, Scope } from "effect"
import { beforeAll } from "vitest"
import { ClusterLive, ClusterNode, DatabaseLive } from "../../../src/cluster.js"
import { ActingUser, Approval, Host, Model, Preset, Session, Sessions } from "../../../src/index.js"
import * as Mcp from "../../../src/mcp.js"
import { listen } from "../../../src/programs/server/listen.js"
import { ConsoleApp, InboxLive } from "../../../src/server.js"
import { ScriptedModel } from "../../../src/testing.js"
import { unsafeVerified, Webhooks } from "../../../src/webhooks.js"
import { chatServer, textOfMessage } from "../../support/chatServer.js"
import { tempFolder } from "../../support/files.js"
import { mcpHttpServer } from "../../support/mcp/httpServer.js"
import { initdb, startPostgres } from "../../support/postgres.js"
import { toolOf } from "../../support/sessions.js"

class Tenant extends Session.Tag("Tenant")<Tenant, string>() {}

const tenants = Array.from({ length: 20 }, (_, n) => `mark${String(n).padStart(2, "0")}`)
const marksIn = (seen: unknown) => [...new Set(JSON.stringify(seen).match(/mark\d\d/g))]
const patiently = Schedule.upTo(Schedule.spaced("100 millis"), "90 seconds")
const until = <A, E>(look: Effect.Effect<A, E>, done: (value: A) => unknown) =>
  Effect.retry(
    Effect.filterOrFail(
      look,
      (value) => Boolean(done(value)),
      (value) => new Error(`Still ${JSON.stringify(value)}`)
    ),
    patiently
  )

describe.skipIf(!initdb)("on PostgreSQL", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>
  beforeAll(async () => (postgres = await startPostgres()).remove)

  it.scopedLive.each(["the same database", "another database", "files"])(
    "a store on %s joins no transaction of the caller's",
    (place) =>
      Effect.gen(function* () {
        const url = Redacted.make(yield* Effect.promise(postgres.newDatabase))
        const storeUrl =
          place === "the same database" ? url : Redacted.make(yield* Effect.promise(postgres.newDatabase))
        const sql = Context.get(yield* Layer.build(PgClient.layer({ url })), SqlClient)
        const host = Host.layer({
          model: ScriptedModel.make([{ tool: "refund" }]),
          presets: [Preset.make("p", [toolOf("refund", () => Effect.void, { access: "external" })])],
          home: tempFolder(),
          overrides: [
            Approval.layer(() => Effect.succeed({ outcome: "deferred" })),
            ...(place === "files" ? [] : [DatabaseLive.layer(storeUrl)])
          ]
        })
        const sessions = Context.get(yield* Layer.build(host), Sessions)
        const image = { bytes: Buffer.from("89504e470d0a1a0a0000000d49484452", "hex") }
        const work = Effect.gen(function* () {
          yield* sql`CREATE TABLE undone (id INT)`
          const session = yield* sessions.open({ id: "s", owner: "north" })
          yield* session.prompt({ text: "Refund.", images: [image] })
          expect(
            [yield* sessions.waiting(), yield* sessions.list({ owner: "north" })].map(({ length }) => length)
          ).toEqual([1, 1])
        })
        expect(yield* Effect.flip(sql.withTransaction(Effect.zipRight(Effect.scoped(work), Effect.fail("undo"))))).toBe(
          "undo"
        )
        expect(yield* sql`SELECT 1 FROM pg_tables WHERE tablename IN ('undone', 'logs')`).toEqual([])
        expect(yield* sessions.waiting({ owner: "north" })).toHaveLength(1)
      })
  )

  it.scopedLive(
    "20 tenants work at once through two nodes that restart, and none is shown another's mark",
    () =>
      Effect.gen(function* () {
        const url = Redacted.make(yield* Effect.promise(postgres.newDatabase))
        const workspace = tempFolder()
        const [logLines, refunds, responses] = [[], [], []]
        const crm = yield* Effect.promise(() => mcpHttpServer())
        // A prompt that ends in "use TOOL MARK" calls that tool.
        const provider = yield* Effect.promise(() =>
          chatServer(({ messages }) => {
            const last = messages.at(-1)
            const [, tool, text] = (last.role === "user" && /use (\w+) (\w+)$/.exec(textOfMessage(last))) || []
            return tool ? { tool, input: { text } } : `Done: ${textOfMessage(last)}`
          })
        )

        const whoFor = Effect.all([Tenant, Effect.serviceOption(ActingUser)])
        const preset = Preset.make("support", [
          toolOf("lookup", (text) =>
            Effect.tap(
              Effect.map(whoFor, (who) => ["data", text, ...who]),
              (found) => Effect.logInfo(JSON.stringify(found))
            )
          ),
          toolOf("crash", () => Effect.flatMap(Tenant, (tenant) => Effect.dieMessage(`crash of ${tenant}`))),
          toolOf(
            "refund",
            (text) =>
              Effect.map(
                Effect.all([Tenant, ActingUser]),
                ([tenant, { name }]) => void refunds.push([text, tenant, name])
              ),
            { access: "external" }
          ),
          Mcp.server(
            Effect.map(Tenant, (tenant) => ({
              serverName: "crm",
              url: crm.url,
              headers: { Authorization: Redacted.make(`Bearer crm-${tenant}`) }
            }))
          )
        ])
        const logger = Logger.make(({ message, annotations, cause }) =>
          logLines.push([message, [...annotations], Cause.isEmpty(cause) ? "" : Cause.pretty(cause)])
        )

        const startNode = Effect.gen(function* () {
          const scope = yield* Effect.acquireRelease(Scope.make(), (own) => Scope.close(own, Exit.void))
          const host = Host.layer({
            model: Model.openaiCompatible("m", {
              baseUrl: provider.baseUrl,
              apiKey: Effect.map(Tenant, (tenant) => Redacted.make(`key-${tenant}`))
            }),
            workspace,
            presets: [preset],
            rules: { allow: ["mcp__crm__*"] },
            requireOwner: true,
            sessionServices: ({ owner }) => Layer.succeed(Tenant, owner),
            overrides: [DatabaseLive.layer(url), InboxLive.layer()]
          })
          const serving = Effect.gen(function* () {
            const services = yield* Layer.build(Layer.provideMerge(ClusterLive.layer(), host))
            const authenticate = ({ headers }) =>
              Effect.succeed({ name: `user-${headers["x-tenant"]}`, owner: headers["x-tenant"] })
            const app = yield* Effect.provide(ConsoleApp.make({ authenticate }), services)
            const webhooks = Context.get(services, Webhooks)
            yield* webhooks.register({
              id: "ticket",
              kind: "desk",
              run: ({ deliveryId }) => ({ workspace, owner: deliveryId, prompt: `use lookup ${deliveryId}` })
            })
            const origin = yield* listen(app, { host: "127.0.0.1", port: 0, field: "port" })
            yield* Context.get(services, ClusterNode).settled
            return {
              origin,
              webhooks,
              sessions: Context.get(services, Sessions).acrossOwners,
              stop: Scope.close(scope, Exit.void)
            }
          })
          return yield* Effect.provide(Scope.extend(serving, scope), Logger.replace(Logger.defaultLogger, logger))
        })
        const nodes = yield* Effect.all([startNode, startNode], { concurrency: 2 })

        /** Tries a node at random until one answers. A stream is read until it has shown a turn's end. */
        const send = (tenant: string, line: string, body?: object) =>
          Effect.flatMap(Random.nextIntBetween(0, 2), (node) =>
            Effect.tryPromise(async (signal) => {
              const [method, route] = line.split(" ")
              const headers = { "x-tenant": tenant, "content-type": "application/json" }
              const response = await fetch(`${nodes[node].origin}/api${route}`, {
                method,
                headers,
                signal,
                body: JSON.stringify(body)
              })
              let text = ""
              for await (const piece of response.body ?? [])
                if ((text += Buffer.from(piece).toString()).includes('"turn/end"')) break
              responses.push({ tenant, line, text })
              if (response.status >= 500) throw new Error(text)
              return { status: response.status, text, body: /^[[{]/.test(text) && JSON.parse(text) }
            })
          ).pipe(Effect.retry(patiently))
        const ask = (tenant: string, id: string, tool: string) =>
          Effect.tap(
            send(tenant, `POST /sessions/${id}/prompt`, {
              text: `use ${tool} ${tenant}`,
              messageId: crypto.randomUUID()
            }),
            ({ status }) => expect(status).toBe(202)
          )
        const forAll = <A, E>(round: number, work: (tenant: string, n: number) => Effect.Effect<A, E>) =>
          Effect.forEach(
            tenants,
            (tenant, n) => Effect.withRandom(work(tenant, n), Random.make(`${round} ${tenant}`)),
            { concurrency: "unbounded" }
          )

        const ids = yield* forAll(0, (tenant) =>
          Effect.gen(function* () {
            const create = Effect.map(send(tenant, "POST /sessions", {}), ({ body, text }) => {
              expect(body.header, text).toBeDefined()
              return body.header.id
            })
            const [chat, refund] = [yield* create, yield* create]
            yield* ask(tenant, refund, "refund")
            yield* until(send(tenant, "GET /inbox"), ({ body }) => body.length === 1)
            return { chat, refund }
          })
        )
        for (const { sessions } of nodes) expect((yield* sessions.live).length).toBeGreaterThan(0)

        const busy = (round: number) =>
          forAll(round, (tenant, n) =>
            Effect.gen(function* () {
              for (const tool of yield* Random.shuffle(["lookup", "mcp__crm__echo", "crash"])) {
                yield* ask(tenant, ids[n].chat, tool)
                yield* send(tenant, `GET /${yield* Random.choice(["sessions?subagents=true", "overview", "inbox"])}`)
                const { refund } = ids[(n + (yield* Random.nextIntBetween(1, 20))) % 20]
                const probe = yield* Random.choice(["", "/events", "/queue", "/plugins"])
                expect((yield* send(tenant, `GET /sessions/${refund}${probe}`)).status).toBe(404)
              }
              expect((yield* send(tenant, `GET /sessions/${ids[n].chat}/events`)).text).toContain(tenant)
            })
          )
        for (const node of [0, 1]) {
          const before = provider.requests.length
          const working = yield* Effect.fork(busy(node + 1))
          yield* until(
            Effect.sync(() => provider.requests.length),
            (count) => count > before + 10
          )
          yield* nodes[node].stop
          nodes[node] = yield* startNode
          yield* Fiber.join(working)
        }

        yield* forAll(3, (tenant, n) =>
          Effect.gen(function* () {
            const {
              body: [{ id }]
            } = yield* until(send(tenant, "GET /inbox"), ({ body }) => body.length === 1)
            const route = `POST /sessions/${ids[n].refund}/approvals/${id}`
            expect((yield* send(tenants[(n + 1) % 20], route, { outcome: "rejected" })).status).toBe(404)
            yield* send(tenant, route, { outcome: "allowed-once" })
            expect((yield* send(tenant, `GET /sessions/${ids[n].refund}/events`)).text).toContain(
              `"by":"user-${tenant}"`
            )
            yield* ask(tenant, ids[n].chat, "mcp__crm__echo")
            yield* nodes[n % 2].webhooks.dispatch(
              unsafeVerified({
                kind: "desk",
                source: "desk",
                deliveryId: tenant,
                event: { name: "ticket", payload: {} },
                receivedAt: Date.now()
              })
            )
          })
        )
        const calledBy = () =>
          crm.seen.filter(({ method }) => method === "tools/call").flatMap(({ headers }) => marksIn(headers))
        yield* until(Effect.sync(calledBy), (marks) => new Set(marks).size === 20)
        yield* until(nodes[0].webhooks.list({ status: "completed" }), (done) => done.length === 20)

        expect(refunds.toSorted()).toEqual(tenants.map((tenant) => [tenant, tenant, `user-${tenant}`]))
        const crossed = (all: Array<unknown>) => all.filter((seen) => marksIn(seen).length > 1)
        expect(crossed(provider.requests.map((body, n) => [body, provider.headers[n]]))).toEqual([])
        expect(provider.headers.filter((headers) => marksIn(headers).length !== 1)).toEqual([])
        expect(crossed(crm.seen)).toEqual([])
        expect(crossed(responses)).toEqual([])
        expect(crossed(logLines)).toEqual([])
        for (const word of ["data", "crash of"])
          expect(marksIn(logLines.filter((line) => JSON.stringify(line).includes(word)))).toHaveLength(20)
        const logs = yield* Effect.flatMap(
          nodes[0].sessions.list(),
          Effect.forEach(({ id }) => nodes[0].sessions.read(id))
        )
        expect(logs.filter(({ header }) => header.origin === "webhook")).toHaveLength(20)
        expect(crossed(logs)).toEqual([])
        expect(JSON.stringify(logs)).not.toMatch(/key-mark|crm-mark|needs the service|crash of/)
      }),
    240_000
  )
})
