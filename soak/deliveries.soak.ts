// Deliveries through `kill -9`: none that was acknowledged is lost, and none gets two sessions.
import * as fs from "node:fs"
import * as path from "node:path"
import { setTimeout } from "node:timers/promises"
import { expect, it, vi } from "vitest"
import { chatServer, textOfMessage } from "../test/support/chatServer.js"
import { jsonLines, makeWorld, modelFlags } from "../test/support/cli.js"
import type { Body } from "../test/support/modelServer.js"
import { startServe } from "../test/support/webhooks.js"
import { deliver, deliveriesOf, triageFiles } from "./support/triage.js"
import { report, scaled, seeded, tally } from "./support/run.js"

const senders = 8

it("deliveries through kills", async () => {
  const [total, kills, random] = [scaled(2_000), scaled(20), seeded()]
  const world = makeWorld(triageFiles)
  let onRequest = () => {}
  const model = await chatServer(({ messages }) => {
    onRequest()
    const [, issue] = /Triage issue (\d+)/.exec(messages.map(textOfMessage).join()) ?? []
    return messages.some(({ role }: Body) => role === "tool") ? "Done." : { tool: "mark", input: { issue } }
  })

  const acknowledged = new Set<number>()
  const cutOff = new Set<number>()
  let next = 0
  /** Every tenth is sent twice. Half of those that a kill cut off are never sent again, as with GitHub. */
  const sendUpTo = async (url: string, end: number, onAnswer = () => {}) => {
    const again = [...cutOff].filter((issue) => issue % 2 === 0 && !acknowledged.has(issue))
    const sender = async () => {
      while (again.length > 0 || next < end) {
        const issue = again.pop() ?? next++
        const answers = await Promise.all((issue % 10 === 0 ? [1, 2] : [1]).map(() => deliver(url, issue)))
        if (answers.includes(202)) acknowledged.add(issue)
        if (answers.includes(undefined)) return cutOff.add(issue)
        expect(answers).toEqual(answers.map(() => 202))
        onAnswer()
      }
    }
    await Promise.all(Array.from({ length: senders }, sender))
  }

  const share = Math.ceil(total / (kills + 1))
  for (let round = 1; round <= kills; round++) {
    const [moment, count, delay] = [
      random.pick(["answers", "requests", "requests", "start"]),
      random.below(share),
      random.below(20)
    ]
    if (moment === "start") {
      // While it opens the inbox and takes up what the last one left.
      const server = world.start(["serve", "--port", "0", ...modelFlags(model)], { env: { GITHUB_HOOK: "unused" } })
      const opened = () => fs.readdirSync(`/proc/${server.child.pid}/fd`).some((fd) => isInbox(server.child.pid, fd))
      await vi.waitUntil(opened, { timeout: 120_000, interval: 2 })
      await setTimeout(delay)
      server.child.kill("SIGKILL")
      await server.done
      continue
    }
    const server = await startServe(world, modelFlags(model))
    let seen = 0
    const tick = () => void (seen++ === count && setTimeout(delay).then(() => server.child.kill("SIGKILL")))
    onRequest = moment === "requests" ? tick : () => {}
    await sendUpTo(server.webhooks, Math.min(total, share * round), moment === "answers" ? tick : undefined)
    await server.done
    expect(server.child.signalCode, server.output.stderr.slice(-2000)).toBe("SIGKILL")
  }

  onRequest = () => {}
  await sendUpTo((await startServe(world, modelFlags(model))).webhooks, total)
  const settled = async () => {
    const records = await deliveriesOf(world)
    return records.every(({ status }) => status !== "queued" && status !== "running") && records
  }
  const records = await vi.waitUntil(settled, { timeout: 900_000, interval: 3_000 })

  const ids = new Set(records.map(({ id }) => id))
  const logs = fs.readdirSync(path.join(world.bridleHome, "sessions")).filter((name) => name.endsWith(".jsonl"))
  const events = logs.map((name) => jsonLines(world.read(`home/.bridle/sessions/${name}`)))
  const prompts = events.flat().flatMap(({ type, data }) => (type === "user/message" ? data.content[0].text : []))
  const firstPrompts = prompts.filter((text) => text.includes("Triage issue"))
  const marks = world.read("workspace/marks").trim().split("\n")
  const figures = {
    lost: [...acknowledged].filter((issue) => !ids.has(`d${issue}`)).length,
    promptedTwice: firstPrompts.length - new Set(firstPrompts).size,
    toolRanTwice: marks.length - new Set(marks).size
  }
  const resumed = prompts.length - firstPrompts.length
  const statuses = tally(records.map(({ status }) => status))
  report("deliveries", {
    total,
    kills,
    acknowledged: acknowledged.size,
    cutOff: cutOff.size,
    ...statuses,
    resumed,
    ...figures
  })

  expect(figures).toEqual({ lost: 0, promptedTwice: 0, toolRanTwice: 0 })
  expect(records.filter(({ status, sessions }) => status !== "completed" || sessions.length !== 1)).toEqual([])
  expect(logs.sort()).toEqual(records.map(({ sessions }) => `${sessions[0]}.jsonl`).sort())
  expect(firstPrompts).toHaveLength(records.length)
  const completions = events.map((log) => log.filter(({ data }) => data?.reason?.kind === "completed").length)
  expect(tally(completions)).toEqual({ 1: records.length })
  expect(model.refusals).toEqual([])
})

const isInbox = (pid: number, fd: string) => {
  try {
    return /\.(db|sqlite)/.test(fs.readlinkSync(`/proc/${pid}/fd/${fd}`))
  } catch {
    return false
  }
}
