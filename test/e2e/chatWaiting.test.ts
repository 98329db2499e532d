import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { chatServer, chunk, textOfMessage } from "../support/chatServer.js"
import { makeWorld, modelFlags, toolResults } from "../support/cli.js"
import { sse, startStream } from "../support/modelServer.js"
import { keys, openTerminal } from "../support/terminal.js"

const append = { tool: "bash", input: { command: "echo ran >> runs.txt", description: "Run it" } }

const flagsFor = (server) => [
  ...modelFlags(server),
  "--sandbox",
  "danger-full-access",
  "--approval",
  "ask",
  "--ask",
  "bash"
]

it("keeps an approval through kill -9, SIGTERM, a hang-up and Ctrl-D, and then runs the call once", async () => {
  const server = await chatServer([append, "Went on."])
  const world = makeWorld()
  let terminal = openTerminal(world, flagsFor(server))
  await terminal.sees("/help lists the commands")
  terminal.enter("Go.")
  for (const signal of ["SIGKILL", "SIGTERM", "SIGHUP", undefined]) {
    await terminal.sees("Allow?")
    if (signal === undefined) terminal.press(keys.ctrlD)
    else terminal.kill(signal)
    await terminal.exited
    terminal = openTerminal(world, [...flagsFor(server), "--continue"])
  }
  await terminal.sees("│ echo ran >> runs.txt")
  await terminal.sees("Allow?")
  terminal.enter("y")
  await terminal.sees("Went on.")
  expect([world.read("workspace/runs.txt"), server.refusals]).toEqual(["ran\n", []])
})

it("keeps the plan review of a turn that a command started", async () => {
  const server = await chatServer([{ tool: "exit_plan_mode", input: { plan: "1. Change nothing." } }, "Planned."])
  const world = makeWorld()
  const first = openTerminal(world, flagsFor(server))
  await first.sees("/help lists the commands")
  first.enter("/plan Tidy up.")
  await first.sees("Answer:")
  first.kill("SIGTERM")
  await first.exited

  const terminal = openTerminal(world, [...flagsFor(server), "--continue"])
  await terminal.sees("│ 1. Change nothing.")
  await terminal.sees("Answer:")
  terminal.enter("1")
  await terminal.sees("Planned.")
  expect(toolResults(server).at(-1)).toContain("accepted the plan")
})

it.each(["r", "d"])("offers to run or drop the queue that was left: %s", async (choice) => {
  const endless = { raw: (response) => startStream(response).write(sse(chunk({ content: "Never ending" }))) }
  const server = await chatServer([endless, "Went on."])
  const world = makeWorld()
  const first = openTerminal(world, flagsFor(server))
  await first.sees("/help lists the commands")
  first.enter("Go.")
  await first.sees("Never ending")
  first.enter("And more.")
  await first.sees("> And more.\n")
  const sessions = path.join(world.bridleHome, "sessions")
  const stored = () => fs.readdirSync(sessions).map((name) => fs.readFileSync(path.join(sessions, name), "utf8"))
  await expect.poll(() => stored().join(), { timeout: 60_000 }).toContain("And more.")
  first.kill()
  await first.exited

  const terminal = openTerminal(world, [...flagsFor(server), "--continue"])
  await terminal.sees("│ And more.")
  await terminal.sees("Run or drop?")
  terminal.enter(choice)
  await terminal.sees(choice === "r" ? "Sent." : "Dropped.")
  if (choice === "d") terminal.enter("Other.")
  await terminal.sees("Went on.")
  expect(server.requests.at(-1).messages.map(textOfMessage).join().includes("And more.")).toBe(choice === "r")
})

it("shows a background subagent's approval after kill -9", async () => {
  const delegate = { tool: "subagent", input: { description: "Scout", prompt: "Append.", run_in_background: true } }
  const reply = ({ messages }) => {
    const said = JSON.stringify(messages)
    const hasResult = messages.some(({ role }) => role === "tool")
    if (said.includes("You are now a subagent")) return hasResult ? "Appended." : append
    return said.includes("Appended.") ? "All done." : hasResult ? "Started." : delegate
  }
  const server = await chatServer(Array.from({ length: 6 }, () => reply))
  const world = makeWorld()
  const first = openTerminal(world, flagsFor(server))
  await first.sees("/help lists the commands")
  first.enter("Go.")
  await first.sees("Allow?")
  await expect.poll(() => server.requests.length).toBe(3)
  first.kill()
  await first.exited

  const terminal = openTerminal(world, [...flagsFor(server), "--continue"])
  await terminal.sees("Allow?")
  terminal.enter("y")
  await terminal.sees("All done.")
  expect(world.read("workspace/runs.txt")).toBe("ran\n")
})
