import * as fs from "node:fs/promises"
import { createRequire } from "node:module"
import { MessageChannel, Worker } from "node:worker_threads"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import type * as Scope from "effect/Scope"
import type { Limits } from "../../../services/Limits.js"
import { resolveInstalled } from "../../shared/files/packageRoot.js"
import { describeError } from "../../shared/text/describeError.js"
import { mismatch } from "../../shared/text/mismatch.js"
import { makeContext } from "../guest/context.js"
import { makeGlobals } from "../guest/globals.js"
import { makeHarness } from "../guest/harness.js"
import { makeLink } from "../guest/link.js"
import { type GuestParts, startGuest } from "../guest/main.js"
import { makeTimers } from "../guest/timers.js"
import { type Failure, quotas, type WorkerMessage } from "./protocol.js"
import { type Wasm, type WorkerData, workerMain } from "./worker.js"

declare const WebAssembly: Wasm

export type QuickJsBuild = Pick<WorkerData, "quickJsPath" | "wasmModule">

/** Compiled once, and shared by every worker. */
export const compileQuickJs: Effect.Effect<QuickJsBuild, Failure> = Effect.tryPromise({
  try: async () => {
    const quickJsPath = resolveInstalled("quickjs-emscripten")
    const wasmPath = createRequire(quickJsPath).resolve("@jitl/quickjs-wasmfile-release-sync/wasm")
    return { quickJsPath, wasmModule: await WebAssembly.compile(await fs.readFile(wasmPath)) }
  },
  catch: (error) => ({ message: `QuickJS could not be loaded: ${describeError(error)}` })
})

export interface Thread {
  /** In order. Nothing that follows a `broken` counts. */
  readonly messages: Queue.Dequeue<WorkerMessage>
  readonly deliver: (json: string) => void
  readonly reply: (json: string) => void
}

/** How long past its deadline QuickJS gets to stop by itself. Some of its built-ins never look at the time. */
const graceMs = 2000

/** Compilers that keep function names, as tsx does, wrap inner functions in calls to `__name`. */
const sourceOf = (code: (...args: never) => unknown): string => `((__name) => ${code.toString()})((named) => named)`

const parts: GuestParts = { makeContext, makeGlobals, makeHarness, makeLink, makeTimers, mismatch }

/** Evaluates to a function from `Natives` to a `Guest`. */
const guestSource = (): string => {
  const members = Object.entries(parts).map(([name, part]) => `${name}: ${sourceOf(part)}`)
  return `"use strict"; (natives) => ${sourceOf(startGuest)}(natives, ${JSON.stringify(quotas)}, { ${members.join(", ")} })`
}

// Source text needs no file of its own, so the worker starts the same from the build, a bundle or the TypeScript.
const workerSource = (): string =>
  `const threads = require("node:worker_threads");
  ${sourceOf(workerMain)}(threads, require(threads.workerData.quickJsPath), WebAssembly)`

/** A worker of one run's own, so that ending it costs no other plugin anything. It ends with the scope. */
export const startThread = Effect.fnUntraced(function* (
  build: QuickJsBuild,
  source: string,
  limits: Limits
): Effect.fn.Return<Thread, never, Scope.Scope> {
  const messages = yield* Queue.unbounded<WorkerMessage>()
  const { port1: replies, port2 } = new MessageChannel()
  const replied = new Int32Array(new SharedArrayBuffer(4))
  const workerData: WorkerData = {
    ...build,
    guest: guestSource(),
    source,
    computeMs: limits.dynamicComputeMs,
    memoryBytes: limits.dynamicMemoryBytes,
    messageLength: quotas.messageLength,
    replies: port2,
    replied
  }
  let unfinished = 0
  let watchdog: NodeJS.Timeout | undefined
  let ended = false

  const worker = yield* Effect.acquireRelease(
    Effect.sync(
      () =>
        new Worker(workerSource(), {
          eval: true,
          workerData,
          transferList: [port2],
          env: {},
          execArgv: [],
          // Room for QuickJS to reach its own stack limit first, which it reports as an ordinary error.
          resourceLimits: { stackSizeMb: 16 }
        })
    ),
    (worker) =>
      Effect.promise(() => {
        ended = true
        clearTimeout(watchdog)
        replies.close()
        return worker.terminate()
      })
  )

  const broke = (message: string, overrun?: "compute"): void => {
    if (!ended) messages.unsafeOffer({ type: "broken", message, overrun })
  }

  // Computing takes real time, whatever the host's Clock says.
  const watch = (): void => {
    clearTimeout(watchdog)
    watchdog = undefined
    if (unfinished === 0 || ended) return
    // If it was this thread that stalled, the worker's answer is waiting, and is read before the check.
    const check = (): void => void setImmediate(() => watchdog === timer && broke("no answer", "compute"))
    const timer = (watchdog = setTimeout(check, limits.dynamicComputeMs + graceMs))
  }

  worker.on("message", (message: WorkerMessage) => {
    messages.unsafeOffer(message)
    if (message.type !== "idle") return
    unfinished--
    watch()
  })
  worker.on("error", (error) => broke(describeError(error)))
  worker.on("exit", () => broke("its worker ended"))

  return {
    messages,
    deliver: (json) => {
      worker.postMessage(json)
      if (++unfinished === 1) watch()
    },
    reply: (json) => {
      replies.postMessage(json)
      Atomics.store(replied, 0, 1)
      Atomics.notify(replied, 0)
    }
  }
})
