import * as fs from "node:fs"
import * as path from "node:path"
import pg from "pg"
import { beforeAll, describe, expect, it, onTestFailed, onTestFinished, vi } from "vitest"
import { chatServer, textOfMessage } from "../support/chatServer.js"
import { jsonLines, makeWorld, modelFlags } from "../support/cli.js"
import type { Body, Reply } from "../support/modelServer.js"
import { initdb, startPostgres } from "../support/postgres.js"
import { issueOpened, markPreset, sendGitHub, startServe } from "../support/webhooks.js"

const profile = (more: string) => `
preset: plain
presetRoots: [home/.bridle/presets]
${more}
webhooks:
  concurrency: 20
  sources: [{ kind: github, path: /github, secretEnv: GITHUB_HOOK }]
  rules: [{ id: triage, kind: github, session: { workspace: workspace, prompt: "Triage issue {{issue.number}}." } }]`

const token = "one-token-for-every-node"
const eventually = <A>(check: () => A | Promise<A>) => vi.waitFor(check, { timeout: 120_000, interval: 100 })
const textOf = ({ messages }: Body): string => messages.map(textOfMessage).join("\n")

const newGate = () => {
  let resolve = () => {}
  const promise = new Promise<void>((open) => (resolve = open))
  return { promise, resolve }
}

describe.skipIf(!initdb)("several nodes", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>
  beforeAll(async () => (postgres = await startPostgres()).remove)

  /** Real nodes with a home each. The model tells which node asks by its key. */
  const startCluster = async (
    count: number,
    reply: (body: Body, node: number) => Reply | Promise<Reply>,
    more = ""
  ) => {
    const url = (await postgres.newDatabase()).replace("@", ":hunter2@")
    const world = makeWorld({ ...markPreset, "profile.yml": profile(more) })
    const model = await chatServer((body) => reply(body, Number(model.headers.at(-1)?.authorization?.at(-1))))
    const args = ["--profile", path.join(world.root, "profile.yml"), ...modelFlags(model)]
    const start = (index: number) => {
      const own = { BRIDLE_HOME: path.join(world.root, `node${index}`), BRIDLE_API_KEY: `node${index}` }
      return startServe(world, args, { env: { ...own, BRIDLE_DATABASE_URL: url, BRIDLE_CONSOLE_TOKEN: token } })
    }
    const query = async (text: string): Promise<Array<Body>> => {
      const client = new pg.Client(url)
      await client.connect()
      return (await client.query(text).finally(() => client.end())).rows
    }
    const spreadOver = (nodes: number) =>
      eventually(async () => {
        const held = await query(
          "SELECT count(*)::int AS n FROM bridle_cluster_locks WHERE acquired_at > now() - interval '3s' GROUP BY address"
        )
        expect([held.length, held.reduce((sum, { n }) => sum + n, 0)]).toEqual([nodes, 300])
      })
    const nodes = await Promise.all(Array.from({ length: count }, (_, index) => start(index)))
    onTestFailed(() => nodes.forEach(({ output }, index) => console.error(`node ${index}:\n${output.stderr}`)))
    await spreadOver(count)
    return { url, world, model, nodes, query, spreadOver }
  }

  it("give each delivery one session, through a kill, a pause and a restart of the database", async () => {
    let gate = newGate()
    const waitingOn = new Map<number, number>()
    const { url, world, model, nodes, query, spreadOver } = await startCluster(3, async (body, node) => {
      const issue = Number(/Triage issue (\d+)/.exec(textOf(body))?.[1])
      if (body.messages.some(({ role }: Body) => role === "tool")) return "Done."
      waitingOn.set(issue, node)
      await gate.promise
      return { tool: "mark", input: { issue: `${issue} on ${node}` } }
    })
    let alive = nodes
    let sent = 0
    const send = (node: (typeof nodes)[number], issue: number) =>
      sendGitHub(`${node.webhooks}/github`, issueOpened(issue), { id: `d${issue}` })

    /** Sends each of some deliveries to two nodes, and waits until all are in mid-turn. Gives a node that runs one. */
    const inMidTurn = async () => {
      gate = newGate()
      const issues = Array.from({ length: 6 }, () => ++sent)
      const sending = issues.flatMap((issue) => [0, 1].map((next) => send(alive[(issue + next) % alive.length], issue)))
      for (const { status } of await Promise.all(sending)) expect(status).toBe(202)
      await eventually(() => expect(issues.filter((issue) => !waitingOn.has(issue))).toEqual([]))
      return nodes[waitingOn.get(sent) ?? -1]
    }
    const allDone = async () => {
      gate.resolve()
      await eventually(async () =>
        expect(await query("SELECT * FROM bridle_runs WHERE status <> 'completed'")).toEqual([])
      )
    }
    const marks = () => world.read("workspace/marks").split("\n").slice(0, -1)
    const events = () => query("SELECT * FROM bridle_events ORDER BY session, seq")

    const killed = await inMidTurn()
    killed.child.kill("SIGKILL")
    alive = nodes.filter((node) => node !== killed)
    await allDone()
    await spreadOver(2)

    const paused = await inMidTurn()
    const itsIssue = sent
    paused.child.kill("SIGSTOP")
    // This also sends the paused node its reply, which is a tool call.
    await allDone()
    const before = { marks: marks(), events: await events() }
    paused.child.kill("SIGCONT")
    await spreadOver(2)
    expect({ marks: marks(), events: await events() }).toEqual(before)
    expect(marks()).not.toContain(`${itsIssue} on ${nodes.indexOf(paused)}`)

    /** For long enough that every node gives up its sessions. */
    const stopDatabase = async () => {
      const seen = alive.map(({ output }) => output.stderr.length)
      await postgres.stop()
      await eventually(() => {
        for (const [index, { output }] of alive.entries())
          expect(output.stderr.slice(seen[index])).toContain("storage is unhealthy")
      })
    }
    await inMidTurn()
    await stopDatabase()
    gate.resolve()
    for (const node of alive) {
      const { status, headers } = await send(node, sent + 1)
      expect([status, headers.get("retry-after")]).toEqual([503, "60"])
      expect((await fetch(`${node.origin}/health`)).status).toBe(503)
    }
    await postgres.start()
    await allDone()
    await inMidTurn()
    await allDone()

    const cli = async (...args: Array<string>) => (await world.bridle([...args, "--json", "--database", url])).stdout
    const [deliveries, sessions] = (await Promise.all([cli("webhooks", "list"), cli("sessions", "list")])).map((text) =>
      JSON.parse(text)
    )
    expect(deliveries.map(({ status, duplicates, sessions }: Body) => [status, duplicates, sessions.length])).toEqual(
      Array(sent).fill(["completed", 1, 1])
    )
    expect(sessions.map(({ id }: Body) => id).sort()).toEqual(
      deliveries.flatMap(({ sessions }: Body) => sessions).sort()
    )
    const lines = (await events()).map(({ event }) => event)
    expect(lines.filter((line) => line.includes("Triage issue"))).toHaveLength(sent)
    expect(lines.filter((line) => /"turn\/end".*"completed"/.test(line))).toHaveLength(sent)
    expect(new Set(marks().map((mark) => parseInt(mark))).size).toBe(marks().length)
    expect(model.refusals).toEqual([])
    for (const { output } of nodes) expect(output.stdout + output.stderr).not.toContain("hunter2")
    expect(fs.existsSync(path.join(world.root, "node0/webhooks.db"))).toBe(false)

    await stopDatabase()
    onTestFinished(postgres.start)
    for (const { child, done } of alive) expect(child.kill("SIGTERM") && (await done).code).toBe(0)
  }, 600_000)

  it("give up their shards at SIGTERM, so that nobody waits for the locks to expire", async () => {
    const { nodes, query } = await startCluster(1, () => "Done.")
    const locks = () => query("SELECT shard_id FROM bridle_cluster_locks")
    expect(await locks()).toHaveLength(300)
    expect(nodes[0].child.kill("SIGTERM") && (await nodes[0].done).code).toBe(0)
    expect(await locks()).toHaveLength(0)
  })

  it("take any API call on any node, and hand sessions over when one stops or dies", async () => {
    const asked: Array<number> = []
    const { world, model, nodes, query, url } = await startCluster(
      3,
      (body, node) => {
        asked.push(node)
        const last = textOfMessage(body.messages.at(-1))
        return last === "Wait."
          ? new Promise(() => {})
          : last === "Mark."
            ? { tool: "mark", input: { issue: "1" } }
            : "Done."
      },
      "rules: { ask: [mark] }"
    )
    let alive = nodes
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" }
    const api = async ({ origin }: (typeof nodes)[number], route: string, body?: object): Promise<Body> => {
      const response = await fetch(`${origin}/api${route}`, {
        headers,
        ...(body && { method: "POST", body: JSON.stringify(body) })
      })
      const text = await response.text()
      expect(response.ok, text).toBe(true)
      return text && JSON.parse(text)
    }
    const owner = () => nodes[asked.at(-1) ?? -1]
    const other = () => alive.find((node) => node !== owner()) ?? owner()

    const { id } = (await api(nodes[0], "/sessions", {})).header
    const streamed = nodes.map(() => "")
    for (const [index, { origin }] of nodes.entries()) {
      const { body } = await fetch(`${origin}/api/sessions/${id}/events`, { headers })
      const sink = new WritableStream({ write: (text) => void (streamed[index] += text) })
      body
        ?.pipeThrough(new TextDecoderStream())
        .pipeTo(sink)
        .catch(() => {})
    }
    const eventsAt = (node: (typeof nodes)[number]): Array<Body> =>
      [...streamed[nodes.indexOf(node)].matchAll(/^data: (.*)\n/gm)].map(([, json]) => JSON.parse(json))
    const turnsEnd = (...kinds: Array<string>) =>
      eventually(() => {
        for (const node of alive) {
          expect(eventsAt(node).flatMap(({ type, data }) => (type === "turn/end" ? data.reason.kind : []))).toEqual(
            kinds
          )
        }
      })

    await api(nodes[1], `/sessions/${id}/prompt`, { text: "Mark." })
    const waiting = await eventually(
      async () => (await api(other(), "/inbox"))[0] ?? Promise.reject(new Error("None yet."))
    )
    const answer = () => api(other(), `/sessions/${id}/approvals/${waiting.id}`, { outcome: "allowed-once" })
    expect([await answer(), await answer()]).toEqual([
      { accepted: true },
      { accepted: false, winner: { outcome: "allowed-once" } }
    ])
    await turnsEnd("completed")
    expect(world.read("workspace/marks")).toBe("1\n")
    expect(eventsAt(other()).map(({ type }) => type)).toContain("assistant/delta")

    const loseOwnerInMidTurn = async (signal: NodeJS.Signals) => {
      const requests = asked.length
      await api(other(), `/sessions/${id}/prompt`, { text: "Wait." })
      await eventually(() => expect(asked.length).toBeGreaterThan(requests))
      alive = alive.filter((node) => node !== owner())
      owner().child.kill(signal)
      return (await owner().done).code
    }
    expect(await loseOwnerInMidTurn("SIGTERM")).toBe(0)
    await turnsEnd("completed", "aborted", "completed")
    await loseOwnerInMidTurn("SIGKILL")
    await turnsEnd("completed", "aborted", "completed", "interrupted", "completed")
    await api(alive[0], `/sessions/${id}/prompt`, { text: "Go on." })
    await turnsEnd("completed", "aborted", "completed", "interrupted", "completed", "completed")
    expect(textOf(model.requests.at(-1)).match(/may now be on another machine/g)).toHaveLength(2)

    const shown = await world.bridle(["sessions", "show", id, "--json", "--database", url])
    expect(eventsAt(alive[0]).filter(({ seq }) => seq !== undefined)).toEqual(jsonLines(shown.stdout))
    const left = "SELECT id FROM bridle_cluster_messages UNION ALL SELECT id FROM bridle_cluster_replies"
    await eventually(async () => expect(await query(left)).toEqual([]))
  }, 600_000)
})
