import * as v8 from "node:v8"
import * as vm from "node:vm"
import { expect, it } from "@effect/vitest"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FastCheck from "effect/FastCheck"
import { onTestFinished } from "vitest"
import { FakeDynamicRunner } from "../../../src/testing.js"
import { toolOf } from "../../support/sessions.js"
import { rig, withTools } from "./rig.js"

const operation = FastCheck.record({
  kind: FastCheck.constantFrom(
    "new",
    "version",
    "version",
    "run",
    "run",
    "run",
    "update",
    "update",
    "update",
    "stop",
    "undefine"
  ),
  plugin: FastCheck.nat(1000),
  version: FastCheck.nat(1000),
  fails: FastCheck.constantFrom(false, false, true)
})

it.scoped("keeps pointers and registrations as a model of them does", () =>
  Effect.gen(function* () {
    // The real runner and registry, without a worker for each start: a source here is the JSON of what it does.
    const fake = FakeDynamicRunner.make(({ source }) => {
      const [names, fails] = JSON.parse(source)
      const tools = names.map((name) => toolOf(name, Effect.succeed))
      // A name that is taken fails the start after the others were added.
      return { tools: fails ? [...tools, toolOf("echo", Effect.succeed)] : tools }
    })
    const { plugins, define, toolNames } = yield* rig({ overrides: fake.layer })
    const model = []
    const outcomes = new Set()
    for (const [index, step] of FastCheck.sample(operation, { seed: 6, numRuns: 400 }).entries()) {
      const kind = model.length === 0 ? "new" : step.kind === "new" && model.length > 2 ? "version" : step.kind
      if (kind === "new") model.push({ shared: `shared_${index}`, versions: [] })
      const plugin = kind === "new" ? model.at(-1) : model[step.plugin % model.length]
      const { pluginId, versions, current } = plugin

      if (kind === "new" || kind === "version") {
        const ids = yield* define(JSON.stringify([[plugin.shared, `own_${index}`], step.fails]), pluginId)
        plugin.pluginId = ids.pluginId
        versions.push({ ...ids, index, fails: step.fails })
      } else if (kind === "stop") {
        yield* plugins.stop(pluginId, "model")
        plugin.active = undefined
      } else if (kind === "undefine") {
        expect(yield* plugins.undefine(pluginId, "model")).toEqual({ wasRunning: plugin.active !== undefined })
        model.splice(model.indexOf(plugin), 1)
      } else {
        const target = versions[step.version % versions.length]
        const changes = current !== undefined && current !== target
        const valid = kind === "update" ? changes : !changes || target.started || target.index < current.index
        const outcome = yield* plugins
          .run({ pluginId, packageId: target.packageId, mode: kind, by: "model" })
          .pipe(Effect.match({ onSuccess: ({ status }) => status, onFailure: ({ code }) => code }))
        expect(outcome).toBe(!valid ? "invalid-mode" : target.fails ? "host-half-failed" : "running")
        outcomes.add(`${kind} ${outcome}`)
        if (valid) plugin.next = target
        if (valid && !target.fails) Object.assign(plugin, { current: target, active: target, next: undefined })
        target.started ||= plugin.current === target
      }

      expect(
        plugins.list.map((p) => [
          p.pluginId,
          p.packages.length,
          p.currentPackageId,
          p.nextPackageId,
          p.activeRun?.packageId
        ])
      ).toEqual(
        model.map((p) => [p.pluginId, p.versions.length, p.current?.packageId, p.next?.packageId, p.active?.packageId])
      )
      expect(toolNames()).toEqual(model.flatMap((p) => (p.active ? [p.shared, `own_${p.active.index}`] : [])).sort())
    }
    expect(outcomes.size).toBe(6)
  })
)

it.scopedLive(
  "leaves no worker, timer or memory behind after 200 runs, or after the session",
  () =>
    Effect.gen(function* () {
      const workers = new Set()
      let started = 0
      const track = (worker) => {
        started++
        workers.add(worker)
        worker.once("exit", () => workers.delete(worker))
      }
      process.on("worker", track)
      onTestFinished(() => void process.off("worker", track))
      v8.setFlagsFromString("--expose-gc")
      const memory = () => (vm.runInNewContext("gc")(), process.memoryUsage())

      const clock = Clock.make()
      let timers = 0
      const count = (by: number) => Effect.sync(() => (timers += by))
      const sleep = (duration) =>
        Effect.acquireUseRelease(
          count(1),
          () => clock.sleep(duration),
          () => count(-1)
        )
      yield* Effect.withClockScoped(Object.assign(Clock.make(), { sleep }))

      const { plugins, define, session, toolNames } = yield* rig()
      const setup = "ctx.interval(() => {}, 1000); globalThis.kept = new Uint8Array(4 << 20).fill(1)"
      // Side by side, since most of a cycle is the start of its worker thread.
      const lanes = yield* Effect.forEach(["a", "b", "c", "d"], (name) =>
        define(withTools({ [name]: "" }, ["timer"], setup))
      )
      expect(started).toBe(0)
      const cycle = (ids) => Effect.zipRight(plugins.run({ ...ids, by: "model" }), plugins.stop(ids.pluginId, "model"))
      const cycles = (count: number) =>
        Effect.forEach(lanes, (ids) => Effect.repeatN(cycle(ids), count / lanes.length - 1), {
          concurrency: "unbounded"
        })
      yield* cycles(20)
      const before = memory()
      yield* cycles(180)
      const after = memory()
      expect([started, workers.size, timers, toolNames()]).toEqual([200, 0, 0, []])
      // Kept memories alone would come to over 700 MiB.
      expect(after.rss - before.rss).toBeLessThan(150 << 20)
      expect(after.heapUsed - before.heapUsed).toBeLessThan(5 << 20)

      yield* plugins.run({ ...lanes[0], by: "model" })
      expect([workers.size, timers > 0]).toEqual([1, true])
      yield* session.close()
      expect([workers.size, timers]).toEqual([0, 0])
    }),
  600_000
)
