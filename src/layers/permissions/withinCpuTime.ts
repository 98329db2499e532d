import * as vm from "node:vm"
import { errorCode } from "../shared/config/configFile.js"

const script = new vm.Script("work()")

/**
 * Makes a runner for pure, synchronous work, which gives `undefined` if the work takes too much CPU time. Only a
 * script's timeout can stop a regular expression or a parser that backtracks. That timeout counts wall time, so work
 * that was only slowed by a busy machine is run again.
 */
export const withinCpuTime = (limitMs: number): (<A>(work: () => A) => A | undefined) => {
  const context = vm.createContext()
  return (work) => {
    context["work"] = work
    try {
      for (let timeout = limitMs + 100; ; timeout *= 2) {
        const before = process.cpuUsage()
        try {
          return script.runInContext(context, { timeout })
        } catch (error) {
          if (errorCode(error) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error
          const { user, system } = process.cpuUsage(before)
          if (user + system >= limitMs * 1000) return undefined
        }
      }
    } finally {
      context["work"] = undefined
    }
  }
}
