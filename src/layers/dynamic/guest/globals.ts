import type { GlobalName } from "../facade/builtIns.js"
import type { Natives } from "../sandbox/protocol.js"
import type { GuestLink } from "./link.js"

/** What a plugin finds besides the language's own globals and `harness`. */
export const makeGlobals = (link: GuestLink, natives: Natives): Record<GlobalName, unknown> => {
  const transcode = (text: unknown, from: BufferEncoding, to: BufferEncoding): string =>
    JSON.parse(natives.transcode(JSON.stringify([String(text), from, to])))

  const show = (value: unknown): string => {
    if (typeof value !== "object" || value instanceof Error) return String(value)
    try {
      return JSON.stringify(value)
    } catch {
      return "[not JSON]"
    }
  }
  const write = (...values: Array<unknown>): void => link.log(values.map(show).join(" "))

  const trap = (name: string, instead: string) => (): never => {
    throw new Error(`${name} is not available in a plugin. ${instead}`)
  }
  const useTimer =
    "Add 'timer' to inject, and use ctx.timeout or ctx.interval. Each returns a function that cancels it."

  return {
    console: { log: write, info: write, warn: write, error: write, debug: write },
    btoa: (text: unknown) => transcode(text, "utf8", "base64"),
    atob: (text: unknown) => transcode(text, "base64", "utf8"),
    TextEncoder: class {
      encode(text: unknown = ""): Uint8Array {
        return Uint8Array.from(transcode(text, "utf8", "latin1"), (byte) => byte.charCodeAt(0))
      }
    },
    TextDecoder: class {
      constructor(encoding: unknown = "utf-8") {
        if (!/^utf-?8$/i.test(String(encoding))) throw new RangeError("A plugin's TextDecoder reads only UTF-8.")
      }
      decode(input: ArrayBuffer | ArrayBufferView = new ArrayBuffer(0)): string {
        const bytes = ArrayBuffer.isView(input)
          ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
          : new Uint8Array(input)
        return transcode(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""), "latin1", "utf8")
      }
    },
    require: trap("require", "There are no modules. Inject 'fs' for files, or 'shell' for programs."),
    fetch: trap("fetch", "Inject 'shell' and run curl."),
    setTimeout: trap("setTimeout", useTimer),
    setInterval: trap("setInterval", useTimer),
    setImmediate: trap("setImmediate", useTimer),
    clearTimeout: trap("clearTimeout", useTimer),
    clearInterval: trap("clearInterval", useTimer)
  }
}
