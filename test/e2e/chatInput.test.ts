import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { chatServer, textOfMessage } from "../support/chatServer.js"
import { makeWorld, modelFlags } from "../support/cli.js"
import { status } from "../support/modelServer.js"
import { keys, openTerminal } from "../support/terminal.js"

const unconfined = ["--sandbox", "danger-full-access"]
const lastSaid = (server) => textOfMessage(server.requests.at(-1).messages.at(-1))
const allSaid = (server) => JSON.stringify(server.requests.at(-1).messages)

const dot = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="

it("attaches files and images with @, under the rules, and runs the person's own commands", async () => {
  const server = await chatServer(["Read them.", "Saw it."])
  const world = makeWorld({ "workspace/src/my notes.txt": "the notes", "workspace/secret.txt": "hush" })
  fs.writeFileSync(path.join(world.workspace, "dot.png"), Buffer.from(dot, "base64"))
  const terminal = openTerminal(world, [
    ...modelFlags(server),
    "--permission",
    "read-only",
    "--deny",
    "read(secret.txt)"
  ])
  await terminal.sees("/help lists the commands")
  terminal.press("Ask @types/node about @dot.png, and @not")
  await terminal.sees("→ src/my notes.txt")
  terminal.enter(keys.tab)
  await terminal.sees("1 step · ")
  expect(lastSaid(server)).toMatch(/^Ask @types\/node about @dot.png, and @"src\/my notes.txt" [^]*the notes/)
  expect(allSaid(server)).toContain("data:image/png;base64,")

  terminal.enter("Read @secret.txt now")
  await terminal.sees("Not sent.")
  terminal.enter("!echo made > own.txt; echo $((6 * 7)); exit 3")
  await terminal.sees("42\n[exit code: 3]")
  terminal.enter("!echo $((5 * 5)); sleep 600")
  await terminal.sees("    25")
  terminal.press(keys.esc)
  await terminal.sees("[stopped]")
  expect([server.requests.length, world.read("workspace/own.txt")]).toEqual([1, "made\n"])
  terminal.enter("Well?")
  await terminal.sees("Saw it.")
  expect(allSaid(server)).toContain("42\\n[exit code: 3]")
  expect(allSaid(server)).not.toContain("hush")
})

it("has /jobs, /init, and pickers for /model and /resume", async () => {
  const job = { tool: "bash", input: { command: "sleep 600", description: "Wait", run_in_background: true } }
  const routes = { "/v1/models": () => status(200, { data: [{ id: "scripted" }, { id: "bigger" }] }) }
  const server = await chatServer(["First answer.", job, "Started.", ...Array(3).fill("Fine.")], { routes })
  const world = makeWorld()
  const flags = [...modelFlags(server), ...unconfined]
  await world.bridle(["run", ...flags, "An earlier task"])
  const terminal = openTerminal(world, flags)
  await terminal.sees("/help lists the commands")
  terminal.press("/i")
  await terminal.sees("Draft an AGENTS.md")
  terminal.enter(keys.enter)
  await terminal.sees("2 steps · ")
  expect(allSaid(server)).toContain("Draft an AGENTS.md at the root")
  terminal.enter("/jobs")
  await terminal.sees("bash-1  running  sleep 600")
  terminal.enter("/jobs kill bash-1")
  await terminal.sees("bash-1  killed")

  terminal.enter("/model")
  await terminal.sees("openai-compatible/bigger")
  terminal.enter("big")
  await terminal.sees("Model: openai-compatible/bigger")
  terminal.enter("/resume")
  await terminal.sees("→ An earlier task")
  terminal.enter("")
  await terminal.sees("> An earlier task\n\nFirst answer.")
  terminal.enter("More.")
  await terminal.sees("1 step · ")
  expect([server.requests.at(-1).model, allSaid(server).includes("First answer.")]).toEqual(["scripted", true])
})

it("goes back when another process has the session to resume, and recaps an interrupted prompt with no answer", async () => {
  const server = await chatServer(["First answer.", { raw: () => {} }])
  const world = makeWorld()
  const flags = [...modelFlags(server), ...unconfined]
  const first = openTerminal(world, [...flags, "First question"])
  await first.sees("1 step · ")
  first.enter("Second question")
  await expect.poll(() => server.requests.length).toBe(2)
  first.press(keys.esc)
  await first.sees("The turn was cancelled.")

  const other = openTerminal(world, [...flags, "/resume"])
  await other.sees("→ First question")
  other.enter("")
  await other.sees("error: ")
  await other.sees("/help lists the commands")
  for (const terminal of [other, first]) terminal.press(keys.ctrlD)
  expect([await other.exited, await first.exited]).toEqual([0, 0])

  const again = openTerminal(world, [...flags, "--continue"])
  await again.sees("> Second question\nThe turn was cancelled.")
  expect(again.text()).not.toContain("First answer.")
})

it("takes a quoted prompt, never runs it as a command, and refuses a mistyped command", async () => {
  const server = await chatServer(["Only text."])
  const world = makeWorld()
  for (const args of [["sesions", "list"], ["hlep"], [...modelFlags(server), "run", "hi"]]) {
    expect(await world.bridle(args)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/Unknown command|Unexpected/)
    })
  }
  const terminal = openTerminal(world, ["!touch never.txt", ...modelFlags(server), ...unconfined])
  await terminal.sees("Only text.")
  expect([lastSaid(server), fs.readdirSync(world.workspace)]).toEqual(["!touch never.txt", []])
})

it("does not recap a prompt that was rewound, and lists the keys", async () => {
  const world = makeWorld()
  const flags = [...modelFlags(await chatServer(["First answer.", "Second answer."])), ...unconfined]
  await world.bridle(["run", ...flags, "First question"])
  await world.bridle(["run", ...flags, "--continue", "Second question"])
  await world.bridle(["run", ...flags, "--continue", "/rewind 2"])
  const terminal = openTerminal(world, [...flags, "--continue"])
  await terminal.sees("> First question\n\nFirst answer.")
  terminal.enter("/keys")
  await terminal.sees("Ctrl-G")
  terminal.enter("/rewind 1")
  await terminal.sees("Rewound")
  terminal.press(keys.ctrlD)
  await terminal.exited
  await openTerminal(world, [...flags, "--continue"]).sees("rewound to its start")
})

it("says what Esc dropped from behind a command of the person's", async () => {
  const server = await chatServer([])
  const terminal = openTerminal(makeWorld(), [...modelFlags(server), ...unconfined])
  await terminal.sees("/help lists the commands")
  for (const line of ["!sleep 600", "!echo later", "And then this."]) terminal.enter(line)
  await terminal.sees("> And then this.\n")
  terminal.press(keys.esc)
  await expect.poll(terminal.text, { timeout: 60_000 }).toContain("Not sent. Up brings it back.")
  await expect.poll(terminal.text, { timeout: 60_000 }).toContain("Not run: echo later")
  expect([server.requests, /^later$/m.test(terminal.text())]).toEqual([[], false])
})

it("says once, in words, why a turn failed, and after a crash that Bridle stopped", async () => {
  const server = await chatServer([status(400, { error: { message: "Not today." } }), { raw: () => {} }])
  const world = makeWorld()
  const first = openTerminal(world, modelFlags(server))
  await first.sees("/help lists the commands")
  first.enter("One.")
  await first.sees("error: ")
  first.enter("Two.")
  await expect.poll(() => server.requests.length, { timeout: 20_000 }).toBe(2)
  expect(first.text()).not.toContain("level=ERROR")
  first.kill()
  await first.exited
  await openTerminal(world, [...modelFlags(server), "--continue"]).sees("Bridle stopped during this turn.")
})
