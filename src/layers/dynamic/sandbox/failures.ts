import type { Limits } from "../../../services/Limits.js"
import { type Failure, type Overrun, quotas } from "./protocol.js"

const MiB = 1024 * 1024

export const overran = (overrun: Overrun, { dynamicComputeMs, dynamicMemoryBytes }: Limits): Failure =>
  overrun === "compute"
    ? {
        code: "COMPUTE_LIMIT",
        message: `The plugin was interrupted at its time limit, ${dynamicComputeMs} ms of uninterrupted computing (limits.dynamicComputeMs). Look for an endless loop.`
      }
    : {
        code: "MEMORY_LIMIT",
        message: `The plugin ran out of memory: its limit is ${dynamicMemoryBytes / MiB} MiB (limits.dynamicMemoryBytes).`
      }

export const outOfPatience = (ms: number): Failure => ({
  code: "TOOL_TIMEOUT",
  message: `The plugin timed out: it gave no answer in ${ms / 1000} s. Look for a promise that never settles, or an endless loop that awaits.`
})

export const tooLarge: Failure = {
  message: `A plugin can be sent at most ${quotas.messageLength} characters of JSON at once.`
}

const maxMessageLength = 2000
const maxFrames = 5

/** A failure in the guest's words, cut to size, with only the frames of the plugin's own source. */
export const tidy = ({ message, stack = "", code }: Failure): Failure => {
  const frames = stack.split("\n").filter((line) => line.includes("plugin.js:"))
  const hint = message.endsWith("stack overflow") ? ". Look for endless recursion." : ""
  return {
    message: message.slice(0, maxMessageLength) + hint,
    stack: frames.slice(0, maxFrames).join("\n").slice(0, maxMessageLength) || undefined,
    code: code?.slice(0, 64)
  }
}

export const withStack = ({ message, stack }: Failure): string =>
  stack === undefined ? message : `${message}\n${stack}`
