import { setTimeout } from "node:timers/promises"
import { beforeAll, describe, expect, it } from "vitest"
import { textOfMessage } from "../support/chatServer.js"
import type { Body } from "../support/modelServer.js"
import { initdb, startPostgres } from "../support/postgres.js"
import { eventually, startServers } from "../support/servers.js"
import { issueOpened, sendGitHub } from "../support/webhooks.js"

const profile = `
preset: plain
rules: { ask: [mark] }
webhooks:
  concurrency: 1
  sources: [{ kind: github, path: /github, secretEnv: GITHUB_HOOK }]
  rules:
    - { id: patient, kind: github, when: { issue.number: 1 }, session: { workspace: workspace, prompt: Mark hook. } }
    - id: hasty
      kind: github
      when: { issue.number: 2 }
      session: { workspace: workspace, prompt: Mark late., answerTimeout: 6 }`

/** One call for each message that asks for one. */
const script = ({ messages }: Body) => {
  const texts = messages.map(textOfMessage)
  const asked = texts.filter((text: string) => /Mark \w+|another try/.test(text)).length
  const made = messages.filter(({ role }: Body) => role === "tool").length
  return made < asked ? { tool: "mark", input: { issue: /Mark (\w+)/.exec(texts.join())?.[1] } } : "Done."
}

const throughAKill = async (database?: string) => {
  const servers = await startServers({ profile, script, database, args: ["--answer-timeout", "0"] })
  const { api, model, marks } = servers
  const requestFor = (word: string) =>
    eventually(async () => {
      const found = (await api("/inbox")).find(({ request }: Body) => request.arguments.issue === word)
      expect(found).toBeDefined()
      return found
    })
  const allow = ({ sessionId, id }: Body) => api(`/sessions/${sessionId}/approvals/${id}`, { outcome: "allowed-once" })
  const delivery = (id: string, wanted: object) =>
    eventually(async () => expect(await api(`/deliveries/${id}`)).toMatchObject(wanted))

  const { id } = (await api("/sessions", {})).header
  await api(`/sessions/${id}/prompt`, { text: "Mark person." })
  await api(`/sessions/${id}/prompt`, { text: "Then this." })
  for (const n of [1, 2]) await sendGitHub(`${servers.next().webhooks}/github`, issueOpened(n), { id: `d${n}` })
  const [person, hook, late] = await Promise.all(["person", "hook", "late"].map(requestFor))
  expect(late.expiresAt - late.askedAt).toBe(6_000)
  await delivery("d1", { status: "running", waiting: [{ id: hook.id, sessionId: hook.sessionId }] })
  expect((await api(`/sessions/${hook.sessionId}`)).status).toBe("unloaded")

  await servers.end("SIGKILL")
  await setTimeout(Math.max(0, late.expiresAt - Date.now()))
  await servers.start()
  expect((await api("/inbox")).map(({ id }: Body) => id).sort()).toEqual([person.id, hook.id].sort())
  await delivery("d2", { status: "failed", expired: true })

  for (const request of [person, hook]) {
    expect(await allow(request)).toEqual({ accepted: true })
    expect(await allow(request)).toEqual({ accepted: false, winner: { outcome: "allowed-once" } })
  }
  await delivery("d1", { status: "completed" })
  await eventually(() =>
    expect(model.requests.filter(({ messages }) => textOfMessage(messages.at(-1)) === "Then this.")).toHaveLength(1)
  )

  await api("/deliveries/d2/retry", {})
  await allow(await requestFor("late"))
  await delivery("d2", { status: "completed", sessions: [late.sessionId] })
  expect(await api("/deliveries/d2")).not.toHaveProperty("expired")
  expect(marks().sort()).toEqual(["hook", "late", "person"])
  expect(model.refusals).toEqual([])
}

it("keeps requests, their expiry and a queue through kill -9, on files", () => throughAKill(), 180_000)

describe.skipIf(!initdb)("on two nodes", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>
  beforeAll(async () => (postgres = await startPostgres()).remove)
  it("does the same", async () => throughAKill(await postgres.newDatabase()), 300_000)
})
