// Finding one session among many: the API's first page, and whole runs of the CLI with --continue and --resume.
import assert from "node:assert/strict"
import { spawnSync } from "node:child_process"
import * as os from "node:os"
import * as path from "node:path"
import { shellAnswer, shellPrompt } from "../script.mjs"
import { writeLog } from "./ageHome.mjs"
import { cli, serve } from "./ageServer.mjs"
import { finish, job } from "./worker.mjs"

const home = path.join(os.homedir(), ".bridle")
const model = ["--model", "openai-compatible/scripted", "--base-url", job.baseURL]

/** The CPU time of one run, its children included. */
const run = (...flags) => {
  const argv = ["-c", '"$@" && times', "bash", process.execPath, cli, "run", ...model, ...flags, shellPrompt]
  const { stdout, stderr } = spawnSync("bash", argv, { encoding: "utf8" })
  assert.ok(stdout.includes(shellAnswer), stdout + stderr)
  const times = [...stdout.matchAll(/(\d+)m([\d.]+)s/g)].slice(-2)
  const cpu = times.reduce((sum, [, minutes, seconds]) => sum + minutes * 60_000 + seconds * 1000, 0)
  return { cpu, id: /^session (\S+)/m.exec(stderr)?.[1] }
}
const median = (measure) =>
  Array.from({ length: 3 }, measure)
    .sort((a, b) => a - b)
    .at(1)

// A bot's sessions in the same folder are all newer than the person's.
const { id } = run()
for (let made = 1; made < job.sessions; made++) {
  writeLog(home, { id: crypto.randomUUID(), cwd: process.cwd(), time: Date.now() + 3_600_000, origin: "webhook" })
}
const goOn = (...flags) => {
  const ran = run(...flags)
  assert.equal(ran.id, id)
  return ran.cpu
}
const firstContinue = goOn("--continue")
const [continued, resumed] = [median(() => goOn("--continue")), median(() => goOn("--resume", id.slice(0, 13)))]

const server = await serve()
await server.get("/api/overview")
const firstPage = await server.cpuOf(async () => {
  const { sessions } = await (await server.get("/api/sessions")).json()
  assert.equal(sessions.length, 50)
})
await server.stop()
finish({ firstPage, continued, resumed, firstContinue })
