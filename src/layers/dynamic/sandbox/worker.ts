import type * as Threads from "node:worker_threads"
import type * as QuickJs from "quickjs-emscripten"
import type { Overrun, WorkerMessage } from "./protocol.js"

/** Node has this global, but its types come only with the DOM's. */
export interface Wasm {
  readonly compile: (bytes: Uint8Array) => Promise<object>
  readonly Memory: new (pages: { initial: number; maximum: number }) => { grow: (pages: number) => number }
}

export interface WorkerData {
  readonly quickJsPath: string
  readonly wasmModule: object
  readonly guest: string
  readonly source: string
  readonly computeMs: number
  readonly memoryBytes: number
  readonly messageLength: number
  /** The reply to a request is posted here, and then `replied` is set. */
  readonly replies: Threads.MessagePort
  readonly replied: Int32Array
}

/** The whole of a worker thread. It is sent as source text, so it can use nothing from outside its own body. */
export const workerMain = async (threads: typeof Threads, quickJs: typeof QuickJs, wasm: Wasm): Promise<void> => {
  const data: WorkerData = threads.workerData
  const post = (message: WorkerMessage): void => threads.parentPort?.postMessage(message)
  let deadline = Infinity
  let interrupted = false
  let exhausted = false
  let requests = 0

  // QuickJS's own memory limit misses buffers, so limit the WebAssembly memory. A failed `grow` means that it is full.
  const initial = 256
  const memory = new wasm.Memory({ initial, maximum: Math.max(initial, Math.floor(data.memoryBytes / 65536)) })
  const grow = memory.grow.bind(memory)
  memory.grow = (pages) => {
    exhausted = true
    const before = grow(pages)
    exhausted = false
    return before
  }

  const variant = quickJs.newVariant(quickJs.RELEASE_SYNC, { wasmMemory: memory, wasmModule: data.wasmModule })
  const runtime = (await quickJs.newQuickJSWASMModuleFromVariant(variant)).newRuntime()
  runtime.setMaxStackSize(512 * 1024)
  runtime.setInterruptHandler(() => (interrupted ||= performance.now() > deadline))
  const vm = runtime.newContext()

  const read = (handle: QuickJs.QuickJSHandle, maxLength: number): string => {
    const text = vm.getString(handle)
    if (text.length > maxLength) throw new Error(`A plugin can send at most ${maxLength} characters at once.`)
    return text
  }
  const natives = vm.newObject()
  const provide = (name: string, answer: (json: string) => string): void => {
    const native = vm.newFunction(name, (json) => vm.newString(answer(read(json, data.messageLength))))
    vm.setProp(natives, name, native)
  }
  provide("request", (json) => {
    if (performance.now() > deadline) {
      interrupted = true
      throw new Error("interrupted")
    }
    Atomics.store(data.replied, 0, 0)
    // This many requests at once can only be a runaway loop. Slow it down, so that it cannot keep the host busy.
    if (++requests > 1000) Atomics.wait(data.replied, 0, 0, 5)
    post({ type: "request", json })
    while (Atomics.load(data.replied, 0) === 0) Atomics.wait(data.replied, 0, 0)
    return threads.receiveMessageOnPort(data.replies)?.message
  })
  provide("transcode", (json) => {
    const [text, from, to] = JSON.parse(json)
    return JSON.stringify(Buffer.from(String(text), from).toString(to))
  })
  // The wrapper shares the source's first line, so that line numbers in stacks match the plugin's source.
  const compile = vm.newFunction("compile", () => vm.evalCode(`(async function(){${data.source}\n})`, "plugin.js"))
  vm.setProp(natives, "compile", compile)

  const guest = vm.callFunction(vm.evalCode(data.guest, "guest.js").unwrap(), vm.undefined, natives).unwrap()
  const receive = vm.getProp(guest, "receive")
  const collect = vm.getProp(guest, "collect")

  const overrun = (): Overrun | undefined => (exhausted ? "memory" : interrupted ? "compute" : undefined)

  const deliver = (json: string): WorkerMessage => {
    interrupted = exhausted = false
    requests = 0
    deadline = performance.now() + data.computeMs
    const text = vm.newString(json)
    if (exhausted) throw new Error("no room for a message")
    vm.callFunction(receive, vm.undefined, text).dispose()
    text.dispose()
    // Past the deadline each job is cut short in its turn, which ends an endless chain of them.
    while (runtime.hasPendingJob()) runtime.executePendingJobs().dispose()

    const hit = overrun()
    interrupted = false
    deadline = performance.now() + data.computeMs
    // After running out of memory, try to allocate 1 MiB. If the plugin still holds it all, this throws and ends the
    // run.
    if (hit === "memory") vm.evalCode("new ArrayBuffer(1 << 20), 0").unwrap().dispose()
    const outbox = vm.callFunction(collect, vm.undefined).unwrap()
    return { type: "idle", outbox: outbox.consume((handle) => read(handle, 4 * data.messageLength)), overrun: hit }
  }

  threads.parentPort?.on("message", (json: string) => {
    try {
      post(deliver(json))
    } catch (error) {
      post({ type: "broken", overrun: overrun(), message: String(error) })
    }
  })
  post({ type: "ready" })
}
