// `bridle serve` in a process of its own, so that its readers' work is not counted.
import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { once } from "node:events"
import * as path from "node:path"
import { job } from "./worker.mjs"

export const cli = path.join(import.meta.dirname, "../../dist/cli/bridle.cjs")

const token = "a-token-for-the-benchmark-alone"

export const serve = async () => {
  const probe = path.join(import.meta.dirname, "ageProbe.cjs")
  const model = ["--model", "openai-compatible/scripted", "--base-url", job.baseURL]
  const child = spawn(process.execPath, ["--require", probe, cli, "serve", "--port", "0", ...model], {
    env: { ...process.env, BRIDLE_CONSOLE_TOKEN: token },
    stdio: ["ignore", "pipe", "ignore", "ipc"]
  })
  const [printed] = await once(child.stdout, "data")
  const [origin] = /http:\/\/[\d.:]+/.exec(printed)

  /** `ageProbe.cjs` says what it gives. */
  const look = async (message = "look") => (child.send(message), (await once(child, "message"))[0])
  return {
    look,
    get: async (route, options) => {
      const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" }
      const response = await fetch(origin + route, { headers, ...options })
      if (!response.ok) assert.fail(`${route}: ${response.status} ${await response.text()}`)
      return response
    },
    /** The server's CPU time for one request, once it is warm. */
    cpuOf: async (request, repeats = 200) => {
      for (let done = 0; done < repeats; done++) await request()
      const before = await look()
      for (let done = 0; done < repeats; done++) await request()
      return ((await look()).cpu - before.cpu) / repeats
    },
    stop: () => (child.kill("SIGKILL"), once(child, "exit"))
  }
}
