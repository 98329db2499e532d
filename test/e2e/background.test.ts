import { setTimeout } from "node:timers/promises"
import { expect, it, onTestFinished } from "vitest"
import { chatServer, textOfMessage } from "../support/chatServer.js"
import { makeWorld, modelFlags } from "../support/cli.js"
import type { Body } from "../support/modelServer.js"
import { initdb, startPostgres } from "../support/postgres.js"
import { eventually, startServers } from "../support/servers.js"
import { openTerminal } from "../support/terminal.js"
import { issueOpened, markPreset, sendGitHub } from "../support/webhooks.js"

const files = (approval = "") => ({
  ...markPreset,
  "home/.bridle/presets/plain/agent.cordis.yml": `
- name: ./mark.mjs
- name: tool-bash
- name: tool-jobs
- name: tool-subagent
  config: { provider: spawn${approval && `, approval: ${approval}`} }`
})

/** The root starts a background subagent, which answers only after the root's turn and marks a word first. */
const script = async ({ messages }: Body) => {
  const texts = messages.map(textOfMessage)
  const last = messages.at(-1)
  const word = /Mark (\w+)/.exec(texts.join())?.[1]
  if (texts.join().includes("You are now a subagent")) {
    await (word === "never" ? new Promise(() => {}) : setTimeout(200))
    return last.role === "tool" ? `Marked ${word}.` : { tool: "mark", input: { issue: word } }
  }
  if (last.role === "tool") return "Started."
  if (texts.at(-1).includes("has ended")) return `It says: ${texts.at(-1).split("\n").at(-1)}`
  const delegate = {
    tool: "subagent",
    input: { description: "Scout", prompt: `Mark ${word}.`, run_in_background: true }
  }
  const serve = { tool: "bash", input: { command: "sleep 600", description: "Serve", run_in_background: true } }
  return word === "both" ? [delegate, serve] : delegate
}

const setUp = async (approval?: string) => {
  const world = makeWorld(files(approval))
  const model = await chatServer(script)
  const flags = [...modelFlags(model), "--preset", "plain", "--sandbox", "danger-full-access", "--approval", "ask"]
  return { world, flags, bridle: (...args: Array<string>) => world.bridle([...args, ...flags]) }
}

it("bridle run waits for a background subagent, and names the job that it ends", async () => {
  const { code, stdout, stderr } = await (await setUp()).bridle("run", "Mark both.")
  expect([code, stdout]).toEqual([0, "It says: Marked both.\n"])
  expect(stderr.match(/^warning.*/gm)).toEqual([expect.stringMatching(/bash-2 \(sleep 600\) was still running/)])
}, 60_000)

it("bridle inbox answers a background subagent, and finishes its parent's work", async () => {
  const { world, bridle } = await setUp("ask")
  const { code, stderr } = await bridle("run", "--defer", "--ask", "mark", "Mark one.")
  expect([code, stderr]).toEqual([4, expect.stringContaining("inbox allow")])
  const allowed = await bridle("inbox", "allow", /inbox allow ([\w-]+)/.exec(stderr)[1])
  expect([allowed.code, allowed.stdout, world.read("workspace/marks")]).toEqual([0, "It says: Marked one.\n", "one\n"])
}, 60_000)

it("the chat asks for a background subagent, and wakes for its answer", async () => {
  const { world, flags } = await setUp()
  const terminal = openTerminal(world, [...flags, "--ask", "mark"], { NO_COLOR: "1" })
  await terminal.sees("/help lists the commands")
  terminal.enter("Mark two.")
  await terminal.sees('Subagent "Scout" asks:')
  await terminal.sees("Allow?")
  await setTimeout(600)
  terminal.enter("y")
  await terminal.sees("It says: Marked two.")
}, 60_000)

it("a delivery waits for its background subagent, whose approval outlasts kill -9", async () => {
  const profile = `
preset: plain
rules: { ask: [mark] }
webhooks:
  sources: [{ kind: github, path: /github, secretEnv: GITHUB_HOOK }]
  rules:
    - { id: patient, kind: github, when: { issue.number: 1 }, session: { workspace: workspace, prompt: Mark hook. } }
    - { id: cut, kind: github, when: { issue.number: 3 }, session: { workspace: workspace, prompt: Mark never. } }
    - id: hasty
      kind: github
      when: { issue.number: 2 }
      session: { workspace: workspace, prompt: Mark late., answerTimeout: 1 }`
  const servers = await startServers({ profile, script, files: files() })
  const delivery = (id: string, wanted: object) =>
    eventually(async () => expect(await servers.api(`/deliveries/${id}`)).toMatchObject(wanted))
  for (const n of [3, 1, 2]) await sendGitHub(`${servers.next().webhooks}/github`, issueOpened(n), { id: `d${n}` })
  await delivery("d1", { status: "running", waiting: [{}] })
  await delivery("d2", { status: "failed", expired: true })
  await delivery("d3", { status: "running" })
  await servers.end("SIGKILL")
  await servers.start()
  await delivery("d3", { status: "completed" })
  const lastTexts = servers.model.requests.map(({ messages }) => textOfMessage(messages.at(-1)))
  expect(lastTexts.filter((text) => text.includes("its process ended"))).toHaveLength(1)

  const [{ sessionId, id }] = await servers.api("/inbox")
  await servers.api(`/sessions/${sessionId}/approvals/${id}`, { outcome: "allowed-once" })
  await delivery("d1", { status: "completed" })
  const told = servers.model.requests.filter(({ messages }) =>
    /has ended.*Marked hook/s.test(textOfMessage(messages.at(-1)))
  )
  expect([servers.marks(), told.length, servers.model.refusals]).toEqual([["hook"], 1, []])
}, 120_000)

it.each(initdb ? ["files", "PostgreSQL"] : ["files"])(
  "on %s, a background subagent goes on after a deploy, and after an approval that waited through one",
  async (store) => {
    const postgres = store === "files" ? undefined : await startPostgres()
    onTestFinished(() => postgres?.remove())
    let deploying = false
    // A cluster may add a note of the move after any message.
    const told = ({ messages }: Body) => messages.filter((each) => !textOfMessage(each).includes("on another machine"))
    // The subagent's first reply comes only once the servers have been told to stop.
    const slow = async (body: Body) => {
      if (JSON.stringify(body).includes("You are now a subagent")) await eventually(() => expect(deploying).toBe(true))
      return script({ messages: told(body) })
    }
    const servers = await startServers({
      profile: "preset: plain",
      script: slow,
      files: files(),
      database: await postgres?.newDatabase(),
      args: ["--drain", "20"]
    })
    const heard = (text: RegExp) => servers.model.requests.filter((body) => text.test(textOfMessage(told(body).at(-1))))
    const prompt = async (text: string) =>
      servers.api(`/sessions/${(await servers.api("/sessions", {})).header.id}/prompt`, { text })

    await prompt("Mark deploy.")
    await eventually(() => expect(servers.model.requests).toHaveLength(3))
    const ending = servers.end("SIGTERM")
    deploying = true
    await ending
    servers.world.put({ "profile.yml": `${servers.world.read("profile.yml")}\nrules: { ask: [mark] }` })
    await servers.start()
    await eventually(() => expect(heard(/has ended: completed.*Marked deploy/s)).toHaveLength(1))

    await prompt("Mark asked.")
    const [{ sessionId, id }] = await eventually(async () => {
      const waiting = await servers.api("/inbox")
      expect(waiting).toHaveLength(1)
      return waiting
    })
    await servers.end("SIGTERM")
    await servers.start()
    await servers.api(`/sessions/${sessionId}/approvals/${id}`, { outcome: "allowed-once" })
    await eventually(() => expect(heard(/has ended: completed.*Marked asked/s)).toHaveLength(1))
    expect([servers.marks(), heard(/has ended/).length]).toEqual([["deploy", "asked"], 2])
  },
  180_000
)

it.each([
  ["an answer that comes while the server drains", "20", "Nothing to mark."],
  ["a subagent that outlasts the drain", "1", "its process ended"]
])(
  "%s wakes the parent in the next process",
  async (_, drain, notice) => {
    const isSubagent = (body: Body) => JSON.stringify(body).includes("You are now a subagent")
    const servers = await startServers({
      profile: "preset: plain",
      script: async (body) => {
        if (!isSubagent(body)) return script(body)
        await eventually(() => expect(servers.logged()).toContain("stopping"))
        return drain === "1" ? new Promise(() => {}) : notice
      },
      files: files(),
      args: ["--drain", drain]
    })
    const woken = () => servers.model.requests.filter(({ messages }) => textOfMessage(messages.at(-1)).includes(notice))
    await servers.api(`/sessions/${(await servers.api("/sessions", {})).header.id}/prompt`, { text: "Mark late." })
    await eventually(() => expect(servers.model.requests).toHaveLength(3))
    await servers.end("SIGTERM")
    await servers.start()
    await eventually(() => expect(woken()).toHaveLength(1))
  },
  120_000
)
