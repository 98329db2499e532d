// A server with one long log: describing it, opening its latest page, and with `readers`, following it.
import assert from "node:assert/strict"
import * as os from "node:os"
import * as path from "node:path"
import { setTimeout } from "node:timers/promises"
import { writeLog } from "./ageHome.mjs"
import { serve } from "./ageServer.mjs"
import { finish, job } from "./worker.mjs"

const id = crypto.randomUUID()
const home = path.join(os.homedir(), ".bridle")
const length = writeLog(home, { id, cwd: process.cwd(), time: Date.now(), bytes: job.megabytes * 1e6 })
const server = await serve()

/** Reads up to the last event, checking that none is missing, and gives the function that hangs up. */
const read = async (from) => {
  const reader = (await server.get(`/api/sessions/${id}/events?from=${from}`)).body.getReader()
  let [next, rest] = [from, ""]
  while (next < length) {
    const frames = (rest + Buffer.from((await reader.read()).value).toString("latin1")).split("\n\n")
    rest = frames.pop()
    for (const frame of frames) if (frame !== ":") assert.ok(frame.startsWith(`id: ${next++}\n`))
  }
  return () => reader.cancel()
}
const readers = (count, from) => Promise.all(Array.from({ length: count }, () => read(from)))
const describe = async () => {
  const { nextSeq } = await (await server.get(`/api/sessions/${id}`)).json()
  assert.ok(nextSeq >= length)
}

await describe()
const figures = {}
if (job.readers) {
  if (job.loaded) await server.get(`/api/sessions/${id}/commands`)
  await setTimeout(1000)
  const idle = await server.look("watch")
  const hangUps = await readers(10, 0)
  const { peak, stall } = await server.look()
  Object.assign(figures, { memory: peak - idle.size, stall })
  if (!job.loaded) {
    await Promise.all(hangUps.slice(5).map((hangUp) => hangUp()))
    await setTimeout(1000)
    await server.look()
    // Longer than the time between two looks at the file.
    await setTimeout(12_000)
    figures.opened = (await server.look()).opened
  }
} else {
  figures.describe = await server.cpuOf(describe)
  figures.latestPage = await server.cpuOf(async () => (await read(length - 200))(), 50)
}
await server.stop()
finish(figures)
