import * as fs from "node:fs"
import * as net from "node:net"
import * as path from "node:path"
import { setTimeout } from "node:timers/promises"
import { once } from "node:events"
import { expect, it, vi } from "vitest"
import { chatServer, textOfMessage } from "../support/chatServer.js"
import { jsonLines, makeWorld, modelFlags } from "../support/cli.js"
import { type Body, status } from "../support/modelServer.js"
import { issueOpened, markPreset, secret, sendGitHub, startServe } from "../support/webhooks.js"

const profile = (more = "") => `
preset: plain
webhooks:
  concurrency: 3
  sources:
    - { kind: github, path: /github, secretEnv: GITHUB_HOOK }
  rules:
    - id: triage
      kind: github
      when: { event: issues, action: [opened], issue.author_association: [OWNER, MEMBER] }
      session:
        workspace: ../../workspace
        title: "Issue {{issue.number}}"
        prompt: "Triage issue {{issue.number}}: {{issue.title}}"
${more}`

const never = () => new Promise<never>(() => {})
const issueOf = ({ messages }: Body) => /Triage issue (\d+)/.exec(messages.map(textOfMessage).join())?.[1]
const eventually = <A>(check: () => A | Promise<A>) => vi.waitFor(check, { timeout: 90_000, interval: 20 })

const deliveries = async (world: ReturnType<typeof makeWorld>): Promise<Array<Body>> =>
  JSON.parse((await world.bridle(["webhooks", "list", "--json"])).stdout)

it("gives each acknowledged delivery one session, with every delivery sent twice and the server killed again and again", async () => {
  const world = makeWorld({ ...markPreset, "home/.bridle/profile.yml": profile() })
  const marksFile = path.join(world.workspace, "marks")
  const marks = () => (fs.existsSync(marksFile) ? fs.readFileSync(marksFile, "utf8").split("\n").slice(0, -1) : [])
  let onRequest = (_: Body) => {}
  const model = await chatServer((body) => {
    onRequest(body)
    return body.messages.some(({ role }: Body) => role === "tool")
      ? "Done."
      : { tool: "mark", input: { issue: issueOf(body) } }
  })

  const acknowledged = new Set<number>()
  const sent: Array<number> = []
  const send = (url: string, issue: number) =>
    sendGitHub(`${url}/github`, issueOpened(issue), { id: `d${issue}` }).then(
      (response) => (expect(response.status).toBe(202), acknowledged.add(issue)),
      () => "cut off"
    )

  type Server = Awaited<ReturnType<typeof startServe>>
  const points: Record<string, (server: Server) => Promise<unknown>> = {
    "while deliveries arrive": (server) => server.printed(/delivery queued/),
    "as a session is made": (server) => server.printed(/run started/),
    "in a model request": () => new Promise((resolve) => (onRequest = resolve)),
    "in a tool call": (_, before = marks().length) => eventually(() => expect(marks().length).toBeGreaterThan(before)),
    "as a turn ends": () =>
      new Promise(
        (resolve) => (onRequest = ({ messages }) => messages.at(-1).role === "tool" && resolve(setTimeout(5)))
      )
  }
  for (const reached of Object.values(points)) {
    const server = await startServe(world, modelFlags(model))
    const killed = reached(server).then(() => server.child.kill("SIGKILL"))
    const fresh = [1, 2, 3, 4].map((n) => sent.length + n)
    // The new ones twice at once, and the last server's once more.
    await Promise.all([...fresh, ...fresh, ...sent.slice(-2)].map((issue) => send(server.webhooks, issue)))
    sent.push(...fresh)
    await killed
    await server.done
  }

  const last = await startServe(world, modelFlags(model))
  const unfinished = (await deliveries(world)).filter(({ status }) => status !== "completed")
  for (const { id } of unfinished) await last.printed(new RegExp(`"run completed".*"${id}"`))
  const records = await deliveries(world)
  expect(records.map(({ id }) => id)).toEqual(expect.arrayContaining([...acknowledged].map((issue) => `d${issue}`)))
  expect(records.map(({ status, sessions }) => [status, sessions.length])).toEqual(records.map(() => ["completed", 1]))

  const files = fs.readdirSync(path.join(world.bridleHome, "sessions")).filter((name) => name.endsWith(".jsonl"))
  expect(files.sort()).toEqual(records.map(({ sessions }) => `${sessions[0]}.jsonl`).sort())
  let resumed = 0
  for (const { id, sessions } of records) {
    const events = jsonLines(world.read(`home/.bridle/sessions/${sessions[0]}.jsonl`))
    const dataOf = (type: string) => events.filter((event) => event.type === type).map(({ data }) => data)
    const [prompt, ...notes] = dataOf("user/message").map(({ content }) => content[0].text)
    expect(prompt).toContain(`Triage issue ${id.slice(1)}:`)
    for (const note of notes) expect(note).toMatch(/^This session was interrupted/)
    expect(dataOf("turn/end").filter(({ reason }) => reason.kind === "completed")).toHaveLength(1)
    resumed += notes.length
  }
  expect(resumed).toBeGreaterThan(0)
  expect(marks().length).toBe(new Set(marks()).size)
  expect(model.refusals).toEqual([])
}, 300_000)

it("refuses to start with a rule module that is no rule, or that declares a workspace which is not there", async () => {
  const start = (module: string) =>
    makeWorld({
      ...markPreset,
      "home/.bridle/profile.yml": profile("    - module: ./rule.mjs"),
      "home/.bridle/rule.mjs": module
    }).bridle(["serve", "--port", "0"])
  const [noRule, noWorkspace] = await Promise.all([
    start('export default { id: "r", kind: "github" }'),
    start('export default { id: "r", kind: "github", declares: { workspace: "/no/such/folder" }, run() {} }')
  ])
  expect(noRule).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/profile.yml:15: .* must be a rule.*run: is missing/)
  })
  expect(noWorkspace).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('rule "r", workspace: /no/such/folder is not')
  })
})

it("serves a profile's sources and rules, shows and retries deliveries while it runs, and stops cleanly", async () => {
  const world = makeWorld({
    ...markPreset,
    "home/.bridle/profile.yml": profile("    - module: ./stars.mjs"),
    "home/.bridle/stars.mjs": `
      import { WebhookRule } from "bridle/webhooks"
      import * as Effect from "effect/Effect"
      export default WebhookRule.make({
        id: "stars",
        kind: "github",
        run: ({ event }) => event.name === "star" ? Effect.fail(new Error("No stars, " + event.sender)) : null
      })`
  })
  const model = await chatServer([status(401, { error: { message: "Bad key" } }), "Triaged.", never, "Resumed."])
  const server = await startServe(world, ["--webhook-port", "0", ...modelFlags(model)])
  const url = `${server.webhooks}/github`
  expect(server.origin).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/)
  expect(await (await fetch(`${server.origin}/health`)).json()).toEqual({ status: "ok" })
  for (const other of ["/", "/health", "/api/sessions", "/github/"])
    expect((await fetch(server.webhooks + other)).status).toBe(404)
  expect((await sendGitHub(`${server.origin}/github`, {})).status).not.toBe(202)
  const slowHeaders = net.connect(Number(new URL(url).port), "127.0.0.1")
  const timedOut = once(slowHeaders.setEncoding("utf8"), "data")
  slowHeaders.write("POST /github HTTP/1.1\r\n")

  await sendGitHub(url, { zen: "Hello." }, { id: "ping", event: "ping" })
  await sendGitHub(url, { ...issueOpened(1), action: "closed" }, { id: "closed" })
  await sendGitHub(url, { sender: { login: "\x1b[2J\x9b" } }, { id: "star", event: "star" })
  await sendGitHub(`${url}?from=test`, issueOpened(2), { id: "two" })
  await server.printed(/run failed.*"two"/)
  const [second, table, shown] = await Promise.all([
    world.bridle(["serve", "--port", "0", ...modelFlags(model)]),
    world.bridle(["webhooks", "list"]),
    world.bridle(["webhooks", "show", "two"])
  ])
  expect(second).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("Another server is using") })
  expect(table.stdout).toMatch(
    /two .*issues.opened +failed[^]*star .*failed +stars: .*\\x1b[^]*closed .*ignored +No rule[^]*A ping/
  )
  const [, session] = /rule triage: failed\n {2}session {2}(\S+)\n {2}reason .*Bad key/.exec(shown.stdout) ?? []

  expect((await world.bridle(["webhooks", "retry", "two"])).code).toBe(0)
  await server.printed(/run completed.*"two"/)
  const [json, again, unknown] = await Promise.all([
    world.bridle(["webhooks", "show", "two", "--json"]),
    world.bridle(["webhooks", "retry", "two"]),
    world.bridle(["webhooks", "show", "nothing"])
  ])
  expect(JSON.parse(json.stdout)).toMatchObject({
    id: "two",
    status: "completed",
    sessions: [session],
    payload: issueOpened(2)
  })
  expect(again).toMatchObject({
    code: 1,
    stderr: "error: Delivery two is completed. Only one that failed, or waits for its next try, can be retried.\n"
  })
  expect(unknown.code).toBe(2)
  expect(await timedOut).toEqual([expect.stringContaining("408")])

  await sendGitHub(url, issueOpened(3), { id: "three" })
  await eventually(() => expect(model.requests).toHaveLength(3))
  server.child.kill("SIGTERM")
  const { code, stdout, stderr } = await server.done
  expect([code, stdout]).toEqual([
    0,
    `console: ${server.origin}/#token=${server.token}\nwebhooks: ${server.webhooks}\n`
  ])
  expect(jsonLines(stderr)).toContainEqual(
    expect.objectContaining({ level: "info", message: "delivery queued", delivery: "three" })
  )
  for (const hidden of [secret, server.token, "sha256=", "\x1b", "\x9b"]) expect(stderr).not.toContain(hidden)

  await (await startServe(world, modelFlags(model))).printed(/run completed.*"three"/)
  expect(
    model.requests[3].messages
      .map(textOfMessage)
      .join()
      .match(/Triage issue 3|interrupted/g)
  ).toEqual(["Triage issue 3", "interrupted"])
}, 300_000)
