import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as TestClock from "effect/TestClock"
import { FakeDynamicRunner } from "../../../src/testing.js"
import { eventsOf } from "../../support/sessions.js"
import { rig, until, wordCounter } from "./rig.js"

const client = "return { inject: ['slots'], apply(ctx) {} }"
const both = { host: wordCounter, client }
const outcomesOf = (session) => eventsOf(session, "cordis/request-run-resolved").map(({ outcome }) => outcome)
const codeOf = (effect) => Effect.map(Effect.flip(effect), ({ code }) => code)

it.scoped("asks in the console alone, starts the host half, and tells the model how the page got on", () =>
  Effect.gen(function* () {
    const { runner, plugins, define, call, approval, session, toolNames, told } = yield* rig()
    yield* runner.attachConsole()
    const changes = yield* runner.watch
    const ids = yield* define(both)
    expect(yield* call("cordis_run", { ...ids, mode: "run" })).toContain("awaiting-approval")
    expect(yield* call("cordis_run", { ...ids, mode: "run" })).toContain("still starting")
    expect([approval.requests, plugins.clientHalves]).toEqual([[], []])
    expect([...(yield* Stream.runCollect(Stream.take(changes, 1)))]).toEqual([
      { sessionId: session.id, pluginId: "test-1" }
    ])
    const requests = yield* runner.requests
    expect(requests).toMatchObject([{ requestId: "approval-1", agentId: session.id, ...ids, requiresApproval: true }])
    expect(eventsOf(session, "cordis/request-run")).toEqual(requests)

    expect(yield* plugins.answer("approval-1", { outcome: "approved" })).toEqual({ accepted: true })
    expect(yield* plugins.answer("approval-1", { outcome: "rejected" })).toEqual({ accepted: false })
    yield* until(() => plugins.clientHalves.length === 1)
    expect([plugins.clientHalves, toolNames()]).toMatchObject([[{ code: client, pending: true }], []])
    const seen = { pluginId: "test-1", pluginRunId: "run-1", method: "seen" }
    expect(yield* plugins.callHost(seen)).toEqual({ seen: 0 })
    expect(yield* codeOf(plugins.callHost({ ...seen, method: "x" }))).toBe("method-not-found")
    expect(yield* codeOf(plugins.callHost({ ...seen, pluginRunId: "run-9" }))).toBe("stale-run")

    const broken = { outcome: "failed", phase: "client-render", message: "Bad hook" }
    const reports = yield* Effect.forEach([{ outcome: "loaded" }, { outcome: "loaded" }, broken, broken], (report) =>
      plugins.reportClient("run-1", report)
    )
    expect(reports.map(({ accepted }) => accepted)).toEqual([true, false, true, false])
    expect([toolNames(), outcomesOf(session)]).toEqual([["count_words"], ["approved"]])
    expect(yield* told).toEqual([
      expect.stringContaining("is running pkg-1"),
      expect.stringContaining("client-render: Bad hook")
    ])
    yield* plugins.stop("test-1", "person")
    expect(yield* codeOf(plugins.callHost(seen))).toBe("plugin-not-running")
  })
)

it.scoped("covers future versions that inject nothing new, and keeps the old run when a new one fails to load", () =>
  Effect.gen(function* () {
    const fake = FakeDynamicRunner.make(() => ({ handlers: { boom: () => JSON.parse("{") } }))
    const { runner, plugins, start, session, told } = yield* rig({ overrides: fake.layer })
    yield* runner.attachConsole()
    const load = (runId: string, report) =>
      Effect.zipRight(
        until(() => plugins.clientHalves.at(-1)?.pending),
        plugins.reportClient(runId, report)
      )
    yield* start(both)
    yield* plugins.answer("approval-1", { outcome: "approved", futureVersions: true })
    yield* load("run-1", { outcome: "loaded" })
    expect(yield* codeOf(plugins.callHost({ pluginId: "test-1", pluginRunId: "run-1", method: "boom" }))).toBe(
      "handler-error"
    )

    expect(yield* start(both, "test-1")).toMatchObject({
      status: "starting",
      currentPackageId: "pkg-1",
      nextPackageId: "pkg-2"
    })
    yield* load("run-2", { outcome: "failed", phase: "client-load", message: "No" })
    expect(plugins.clientHalves).toMatchObject([{ pluginRunId: "run-1", pending: false }])

    const wider = { client, host: "return { inject: ['shell'], apply() {} }" }
    expect(yield* start(wider, "test-1")).toMatchObject({ status: "awaiting-approval" })
    yield* plugins.answer("approval-3", { outcome: "rejected" })
    yield* until(() => plugins.list[0].pendingRun === undefined)
    yield* session.prompt("Well?")
    expect([outcomesOf(session), fake.starts.length]).toEqual([["approved", "failed", "rejected"], 2])
    expect((yield* told).join("\n")).toMatch(
      /"boom" failed[^]*client-load: No\npkg-1 is still running[^]*Do not ask again/
    )
  })
)

it.scoped("fails at once with no console or under never, and cancels a request that can get no answer", () =>
  Effect.gen(function* () {
    const { runner, plugins, define, call, session } = yield* rig()
    const ids = yield* define({ client })
    const run = call("cordis_run", { ...ids, mode: "run" })
    expect(yield* run).toContain("no console is attached")

    const attached = yield* Scope.make()
    yield* Scope.extend(runner.attachConsole({ patience: "1 minute" }), attached)
    yield* session.setPermissions({ permission: "danger-full-access" })
    expect(yield* run).toContain("policy is never")
    yield* session.setPermissions({ permission: "workspace-write" })
    const endings = [plugins.stop("test-1", "model"), TestClock.adjust("1 minute"), Scope.close(attached, Exit.void)]
    for (const ending of endings) {
      expect(yield* run).toContain("awaiting-approval")
      yield* ending
      yield* until(() => plugins.list[0].state === "failed")
      expect(yield* runner.requests).toEqual([])
    }
    expect(outcomesOf(session)).toEqual(["rejected", "cancelled", "cancelled", "cancelled"])
  })
)
