// Each measurement is a fresh process with an empty environment and a home of its own.
import assert from "node:assert/strict"
import { spawnSync } from "node:child_process"
import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"

const inFreshHome = (command, args, { files = {}, earlierRuns = 0 } = {}) => {
  const root = fs.mkdtempSync(path.join(os.tmpdir(), "bridle-bench-"))
  const [home, cwd, temp] = ["home", "work", "temp"].map((name) => path.join(root, name))
  try {
    for (const folder of [home, cwd, temp]) fs.mkdirSync(folder)
    for (const [name, content] of Object.entries(files)) {
      fs.mkdirSync(path.dirname(path.join(home, name)), { recursive: true })
      fs.writeFileSync(path.join(home, name), JSON.stringify(content))
    }
    const env = { PATH: process.env.PATH, HOME: home, TMPDIR: temp, PI_OFFLINE: "1" }
    const stdio = ["ignore", "pipe", "pipe", "pipe"]
    const run = () => spawnSync(command, args, { cwd, env, stdio, encoding: "utf8", timeout: 600_000 })
    for (let done = 0; done < earlierRuns; done++) run()
    const started = performance.now()
    const { status, error, output } = run()
    if (status !== 0) throw error ?? new Error(output[2].trim() || `exit code ${status}`)
    return { stdout: output[1], times: output[3], wall: performance.now() - started }
  } finally {
    fs.rmSync(root, { recursive: true, force: true })
  }
}

/** A module of `workers/`, which measures itself. */
export const worker = (name, job) => {
  const file = path.join(import.meta.dirname, "workers", `${name}.mjs`)
  return JSON.parse(inFreshHome(process.execPath, ["--expose-gc", file, JSON.stringify(job)]).stdout)
}

/** A whole program, children included, which must print `prints`. */
export const program = (argv, { prints = "", ...options } = {}) => {
  const { stdout, times, wall } = inFreshHome("bash", ["-c", '"$@" 3>&- && times >&3', "bash", ...argv], options)
  assert.ok(stdout.includes(prints), `Expected "${prints}", got: ${stdout}`)
  const ofChildren = [...times.matchAll(/(\d+)m([\d.]+)s/g)].slice(2)
  return { wall, cpu: ofChildren.reduce((sum, [, minutes, seconds]) => sum + minutes * 60_000 + seconds * 1000, 0) }
}
