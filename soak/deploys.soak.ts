// Two nodes through rolling restarts, `kill -9` and restarts of PostgreSQL, with every kind of work under way.
import { setTimeout } from "node:timers/promises"
import pg from "pg"
import { expect, it, onTestFinished, vi } from "vitest"
import { textOfMessage } from "../test/support/chatServer.js"
import type { Body } from "../test/support/modelServer.js"
import { startPostgres } from "../test/support/postgres.js"
import { startServers } from "../test/support/servers.js"
import { sendGitHub } from "../test/support/webhooks.js"
import { report, scaled, seeded, tally } from "./support/run.js"

const everyMs = 5_000
const stepsInATask = 4
const profile = `
preset: plain
schedules:
  - { id: tick, cron: "*/5 * * * * *", session: { workspace: workspace, prompt: "Tick." } }
webhooks:
  sources: [{ kind: github, path: /github, secretEnv: GITHUB_HOOK }]
  rules:
    - id: follow
      kind: github
      thread: "{{issue}}"
      session: { workspace: workspace, prompt: "Task {{n}}.", rules: { ask: [mark] } }`

const patiently = <A>(check: () => Promise<A>) => vi.waitFor(check, { timeout: 120_000, interval: 500 })

it("deploys and faults on two nodes", async () => {
  const [rounds, people, random] = [scaled(10), 20, seeded()]
  const postgres = await startPostgres()
  onTestFinished(postgres.remove)
  const database = await postgres.newDatabase()
  const query = async (text: string): Promise<Array<Body>> => {
    const client = new pg.Client(database)
    await client.connect()
    return (await client.query(text).finally(() => client.end())).rows
  }

  // Each call has an argument of its own, so one that ran twice shows as a mark that is there twice.
  let calls = 0
  const script = async ({ messages }: Body) => {
    const task = messages.findLastIndex((message: Body) => /(Task|Person) \d+\./.test(textOfMessage(message)))
    const wanted = task === -1 ? 0 : textOfMessage(messages[task]).includes("Person") ? stepsInATask : 1
    await setTimeout(task === -1 ? 0 : 1_000)
    const made = messages.slice(task).filter(({ role }: Body) => role === "tool").length
    return made < wanted ? { tool: "mark", input: { issue: String(++calls) } } : "Done."
  }
  const servers = await startServers({ profile, script, database, args: ["--answer-timeout", "0"] })
  const { api, start, end } = servers
  const ids: Array<string> = []
  for (let n = 0; n < people; n++) ids.push((await patiently(() => api("/sessions", {}))).header.id)

  const sent = { prompts: 0, deliveries: 0 }
  const load = async () => {
    for (let n = 0; n < 6; n++) {
      const payload = { n: ++sent.deliveries, issue: random.below(3) }
      const send = () => sendGitHub(`${servers.next().webhooks}/github`, payload, { id: `d${payload.n}` })
      for (let times = 0; times < 2; times++) await patiently(async () => expect((await send()).status).toBe(202))
    }
    await Promise.all(
      ids.map((id) => {
        const body = { text: `Person ${++sent.prompts}.`, messageId: `m${sent.prompts}` }
        return patiently(() => api(`/sessions/${id}/prompt`, body))
      })
    )
  }
  const answerAll = async () => {
    for (const { sessionId, id } of await api("/inbox"))
      await api(`/sessions/${sessionId}/approvals/${id}`, { outcome: "allowed-once" })
  }
  const events = async () =>
    (await query("SELECT session, event FROM bridle_events ORDER BY session, seq")).map(({ session, event }) => ({
      session,
      ...JSON.parse(event)
    }))
  const endsOfPeople = async () =>
    (await events()).flatMap(({ session, type, data }) =>
      ids.includes(session) && type === "turn/end" ? data.reason.kind : []
    )
  const peopleDone = () =>
    patiently(async () => {
      await answerAll()
      expect(tally(await endsOfPeople()).completed).toBe(sent.prompts)
    })

  const outage = async (ms: number) => {
    await postgres.stop()
    await setTimeout(ms)
    await postgres.start()
  }
  const faults: Record<string, () => Promise<unknown>> = {
    "rolling restart": async () => {
      for (const index of [0, 1]) {
        expect(await end("SIGTERM", [index])).toEqual([0])
        await start([index])
      }
    },
    "kill -9": async (index = random.below(2)) => (await end("SIGKILL", [index]), start([index])),
    "2 s outage": () => outage(2_000),
    "20 s outage": () => outage(20_000)
  }
  const cutBy: Record<string, number> = {}
  for (let round = 0; round < rounds; round++) {
    for (const [name, fault] of Object.entries(faults)) {
      const before = (await endsOfPeople()).length
      await load()
      await setTimeout(random.below(1_000))
      await fault()
      await peopleDone()
      cutBy[name] = (cutBy[name] ?? 0) + (await endsOfPeople()).length - before - people
    }
  }
  await patiently(async () => {
    await answerAll()
    expect(await query("SELECT delivery, status, reason FROM bridle_runs WHERE status <> 'completed'")).toEqual([])
  })
  const firings = await query(
    "SELECT delivery, session_id FROM bridle_runs WHERE rule = 'schedule:tick' AND status = 'completed' ORDER BY seq"
  )
  await end("SIGTERM")

  const logged = await events()
  const messages = logged.filter(({ type }) => type === "user/message")
  const numbers = (word: string, all = messages) =>
    all.flatMap(({ data }) => new RegExp(`${word} (\\d+)\\.`).exec(data.content[0].text)?.[1] ?? []).map(Number)
  const upTo = (count: number) => Array.from({ length: count }, (_, index) => index + 1)
  const sorted = (all: Array<number>) => all.toSorted((a, b) => a - b)
  expect(sorted(numbers("Person"))).toEqual(upTo(sent.prompts))
  expect(sorted(numbers("Task"))).toEqual(upTo(sent.deliveries))
  const threads = await query("SELECT DISTINCT thread, thread_session FROM bridle_runs WHERE thread IS NOT NULL")
  expect(threads.length).toBe(new Set(threads.map(({ thread }) => thread)).size)
  for (const { thread_session: id } of threads) {
    const order = numbers(
      "Task",
      messages.filter(({ session }) => session === id)
    )
    expect(order).toEqual(sorted(order))
  }

  for (const { session_id: id } of firings) {
    expect(
      messages.filter(({ session, data }) => session === id && data.content[0].text.endsWith("Tick."))
    ).toHaveLength(1)
  }
  // A time has no firing only if one before it was late, which then stands for it, or was still running.
  const ticks = await query(
    "SELECT d.id, r.updated_at FROM bridle_deliveries d JOIN bridle_runs r ON r.delivery = d.id WHERE kind = 'schedule' ORDER BY d.seq"
  )
  const skipped = servers.logged().match(/"firing skipped"/g)?.length ?? 0
  const times = ticks.map(({ id }) => Date.parse(id.split("@")[1]))
  expect(times).toEqual(sorted([...new Set(times)]))
  for (const [index, time] of times.slice(1).entries())
    expect(time).toBeLessThanOrEqual(Number(ticks[index].updated_at) + everyMs)

  const marks = servers.marks()
  expect(new Set(marks).size).toBe(marks.length)
  expect(servers.model.refusals).toEqual([])
  const decisions = logged.filter(({ type }) => type === "approval/decided").map(({ data }) => data)
  // A fault may cancel a request between its first write and its second, when nobody can have seen it, but no later.
  const waited = new Set(logged.filter(({ type }) => type === "request/waiting").map(({ data }) => data.id))
  expect(decisions.filter(({ id, outcome }) => waited.has(id) && outcome !== "allowed-once")).toEqual([])
  const approvals = decisions.map(({ outcome, cause }) => (cause ? `${outcome} (${cause})` : outcome))
  const paused = logged.filter(({ type }) => type === "turn/paused").length
  report("deploys", {
    ...sent,
    firings: firings.length,
    skipped,
    calls: marks.length,
    approvals: tally(approvals),
    paused,
    cutBy
  })
})
