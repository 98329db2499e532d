import { expect, it } from "vitest"
import { chatServer } from "../support/chatServer.js"
import { makeWorld, modelFlags, toolResults } from "../support/cli.js"
import type { Script } from "../support/modelServer.js"
import { markPreset, startServe } from "../support/webhooks.js"

const mark = (issue: string) => ({ tool: "mark", input: { issue } })

const setUp = async (script: Script, profile = "preset: plain\nrules: { ask: [mark] }") => {
  const world = makeWorld({ ...markPreset, "home/.bridle/profile.yml": profile })
  const model = await chatServer(script)
  const bridle = (...args: Array<string>) => world.bridle([...args, ...modelFlags(model)])
  const waiting = async () => JSON.parse((await world.bridle(["inbox", "list", "--json"])).stdout)
  return { world, model, bridle, waiting }
}

it("leaves approvals open, and finishes the turn as they are answered", async () => {
  const { world, model, bridle, waiting } = await setUp([mark("1"), mark("2"), "Finished."])
  const deferred = await bridle("run", "--defer", "Mark.")
  const [first] = await waiting()
  expect(deferred).toMatchObject({ code: 4, stdout: "", stderr: expect.stringContaining(`inbox allow ${first.id}`) })
  expect(first).toMatchObject({ kind: "approval", request: { toolName: "mark", arguments: { issue: "1" } } })

  const again = await bridle("run", "--continue", "And now?")
  expect(again).toMatchObject({ code: 4, stderr: expect.stringMatching(new RegExp(`not sent[^]*${first.id}`)) })

  expect((await bridle("inbox", "allow", first.id.slice(0, 6))).code).toBe(4)
  expect(await bridle("inbox", "allow", first.id)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("No request")
  })
  const [second] = await waiting()
  expect(await bridle("inbox", "reject", second.id, "not", "today")).toMatchObject({ code: 0, stdout: "Finished.\n" })
  expect(world.read("workspace/marks")).toBe("1\n")
  expect(toolResults(model)[1]).toContain("not today")
  expect(model.refusals).toEqual([])
}, 60_000)

it("takes answers to questions and to a plan's review", async () => {
  const options = [{ label: "Red" }, { label: "Blue" }]
  const questions = [
    { id: "a", question: "Which colour?", options },
    { id: "b", question: "Which name?" }
  ]
  const { model, bridle, waiting } = await setUp(
    [
      { tool: "ask_user_question", input: { questions } },
      { tool: "exit_plan_mode", input: { plan: "# Paint it" } },
      "Painted."
    ],
    "preset: standard"
  )
  expect((await bridle("run", "--defer", "/plan Paint.")).code).toBe(4)
  const [{ id }] = await waiting()
  expect((await bridle("inbox", "show", id)).stdout).toMatch(/Which colour\?\n {2}- Red/)
  expect(await bridle("inbox", "allow", id)).toMatchObject({ code: 2, stderr: expect.stringContaining("inbox answer") })
  expect((await bridle("inbox", "answer", id, "blue", "Old Tom")).code).toBe(4)
  expect(await bridle("inbox", "allow", (await waiting())[0].id)).toMatchObject({ code: 0, stdout: "Painted.\n" })
  expect(toolResults(model)).toEqual([expect.stringMatching(/Blue[^]*Old Tom/), expect.stringContaining("accepted")])
}, 60_000)

it("says that a server holds the session, and names the queue that it left", async () => {
  const { world, model, bridle, waiting } = await setUp([mark("1"), () => new Promise(() => {})])
  const server = await startServe(world, modelFlags(model))
  const post = (route: string, body: object) =>
    fetch(`${server.origin}/api${route}`, {
      method: "POST",
      headers: { authorization: `Bearer ${server.token}`, "content-type": "application/json" },
      body: JSON.stringify(body)
    })
  const { header } = JSON.parse(await (await post("/sessions", {})).text())
  await post(`/sessions/${header.id}/prompt`, { text: "Mark." })
  await expect.poll(waiting, { timeout: 30_000 }).toHaveLength(1)
  const [{ id }] = await waiting()
  expect(await bridle("inbox", "allow", id)).toMatchObject({ code: 2, stderr: expect.stringContaining("bridle serve") })

  await post(`/sessions/${header.id}/approvals/${id}`, { outcome: "allowed-once" })
  await post(`/sessions/${header.id}/prompt`, { text: "Then tidy up." })
  await expect.poll(() => model.requests.length, { timeout: 30_000 }).toBe(2)
  server.child.kill("SIGKILL")
  await server.done
  expect(await bridle("run", "--continue", "Hello.")).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/queue.*\n +Then tidy up/)
  })
}, 90_000)
