import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { chatServer, chunk, textOfMessage } from "../support/chatServer.js"
import { makeWorld, modelFlags, toolResults } from "../support/cli.js"
import { sse, startStream, status } from "../support/modelServer.js"
import { keys, openTerminal, pasted } from "../support/terminal.js"

const bash = (command) => ({ tool: "bash", input: { command, description: "Run it" } })

const lastSaid = (server) => textOfMessage(server.requests.at(-1).messages.at(-1))

/** A reply that streams its start, and ends when the test says so. */
const slowReply = (start) => {
  let response
  return {
    reply: { raw: (given) => startStream((response = given)).write(sse(chunk({ content: start }))) },
    finish: () => response.end(`${sse(chunk({}, "stop"))}data: [DONE]\n\n`)
  }
}

// The sandbox has tests of its own. These run on any machine.
const unconfined = ["--sandbox", "danger-full-access", "--approval", "ask"]

it("takes a prompt, approvals, a question, steering and Ctrl-C", async () => {
  const [steered, interrupted] = [slowReply("Streaming now"), slowReply("Never ending")]
  const sneaky = "echo hi > made.txt # \x1b[2K\rls\x1b]0;title\x07"
  const options = [{ label: "Tabs" }, { label: "Spaces", description: "Two of them" }]
  const server = await chatServer([
    ["Starting \x1b[31mnow.", bash(sneaky)],
    bash("rm made.txt"),
    bash("echo again"),
    bash("echo again"),
    { tool: "write", input: { file_path: "new.txt", content: "fresh\n" } },
    { tool: "ask_user_question", input: { questions: [{ id: "style", question: "Which indent?", options }] } },
    steered.reply,
    "Steered.",
    interrupted.reply,
    bash("touch never.txt")
  ])
  const world = makeWorld()
  const terminal = openTerminal(world, [...modelFlags(server), ...unconfined, "--ask", "bash", "--ask", "write"])
  const answer = async (shown, typed) => {
    await terminal.sees(shown)
    await terminal.sees("Allow?")
    terminal.enter(typed)
  }

  await terminal.sees("/help lists the commands")
  terminal.enter(pasted("first line\r\tsecond line"))
  await terminal.sees("Starting \\x1b[31mnow.")
  expect(lastSaid(server)).toBe("first line\n\tsecond line")

  await answer("│ echo hi > made.txt # \\x1b[2K\\x0dls\\x1b]0;title\\x07", "yes please")
  await answer("Type one of these", "y")
  await answer("│ rm made.txt", "n keep that file")
  await answer("│ bash(echo again)", "a")
  await answer("│ +fresh", "y")
  await terminal.sees("2. Spaces - Two of them")
  await terminal.sees("Answer:")
  terminal.enter("2")

  await terminal.sees("Streaming now")
  expect([world.read("workspace/made.txt"), world.read("workspace/new.txt")]).toEqual(["hi\n", "fresh\n"])
  const results = toolResults(server)
  expect(results[1]).toContain("keep that file")
  expect(results[3]).toContain("again")
  expect(results[5]).toBe('{"answers":[{"id":"style","selected":["Spaces"]}]}')
  expect(terminal.raw()).toContain("\x1b[32m  │ +fresh")
  for (const sequence of ["\x1b[2K", "\x1b]0;", "title\x07", "\x1b[31mnow"])
    expect(terminal.raw()).not.toContain(sequence)

  terminal.enter("also this")
  await terminal.sees("> also this\n")
  steered.finish()
  await terminal.sees("Steered.")
  await terminal.sees("8 steps · ")
  expect(lastSaid(server)).toBe("also this")

  terminal.enter(keys.up)
  await terminal.sees("Never ending")
  expect(lastSaid(server)).toBe("also this")
  terminal.press(keys.ctrlC)
  await terminal.sees("The turn was cancelled.")

  terminal.enter("once more")
  await terminal.sees("Allow?")
  terminal.press(keys.ctrlC)
  await terminal.sees("The turn was cancelled.")
  terminal.press(keys.ctrlC)
  expect(await terminal.exited).toBe(130)
  expect(fs.existsSync(path.join(world.workspace, "never.txt"))).toBe(false)
  expect(terminal.raw().lastIndexOf("\x1b[?2004l")).toBeGreaterThan(terminal.raw().lastIndexOf("\x1b[?2004h"))
  expect(server.refusals).toEqual([])
})

it("queues approvals, shows todos, subagents, plans and errors, and goes on after /clear and a restart", async () => {
  const read = (file_path) => ({ tool: "read", input: { file_path } })
  const server = await chatServer([
    [read("a.txt"), read("b.txt")],
    { tool: "todo_write", input: { todos: [{ content: "Look around", status: "in_progress" }] } },
    { tool: "subagent", input: { description: "Scout", prompt: "Find the text files." } },
    { tool: "glob", input: { pattern: "*.txt" } },
    "Two files.",
    { tool: "exit_plan_mode", input: { plan: "1. Change nothing." } },
    "Planned.",
    status(401, { error: { message: "bad key" } }),
    "Remembered.",
    "Resumed."
  ])
  const world = makeWorld({ "workspace/a.txt": "A", "workspace/b.txt": "B" })
  const flags = [...modelFlags(server), ...unconfined]
  const terminal = openTerminal(world, [...flags, "--ask", "read"], { NO_COLOR: "1" })

  await terminal.sees("/help lists the commands")
  terminal.enter("/hlep")
  await terminal.sees("Did you mean /help?")
  terminal.enter(`/pla${keys.tab}Tidy up.`)
  await terminal.sees("1 more waiting")
  terminal.enter("y")
  await terminal.sees("Allowed once.")
  await terminal.sees("Allow?")
  terminal.enter("n")
  for (const shown of [
    "✗ read",
    "[>] Look around",
    "✓ Scout › glob *.txt",
    "✓ subagent Scout",
    "│ 1. Change nothing.",
    "Answer:"
  ]) {
    await terminal.sees(shown)
  }
  terminal.enter("1")
  await terminal.sees("Planned.")
  await terminal.sees(" out, cost unknown\n")
  expect(toolResults(server).at(-1)).toContain("accepted the plan")
  terminal.enter("Fail.")
  await terminal.sees("error: ")

  terminal.enter("/permission read-only")
  await terminal.sees("Permission: read-only")
  terminal.enter("/clear")
  await terminal.sees("standard · read-only")
  terminal.enter("Remember me.")
  await terminal.sees(" out, cost unknown\n")
  expect(JSON.stringify(server.requests.at(-1).messages)).not.toContain("Tidy up")
  terminal.enter("/clear")
  await terminal.sees("/help lists the commands")
  terminal.enter("/exit")
  expect(await terminal.exited).toBe(0)
  // oxlint-disable-next-line no-control-regex
  expect(terminal.raw()).not.toMatch(/\x1b\[\d+m|⠋|⠙/)

  const again = openTerminal(world, [...flags, "--continue"])
  await again.sees("Remembered.")
  again.enter(keys.up)
  await again.sees("Resumed.")
  expect(lastSaid(server)).toBe("Remember me.")
  again.press(keys.ctrlD)
  expect(await again.exited).toBe(0)
})

it("shows a hook's status, and Esc cancels an approval", async () => {
  const server = await chatServer([bash("touch never.txt")])
  const hook = { type: "command", command: "until [ -e seen ]; do sleep 0.05; done", statusMessage: "Linting..." }
  const world = makeWorld({ "home/.claude/settings.json": { hooks: { PreToolUse: [{ hooks: [hook] }] } } })
  const flags = [...modelFlags(server), ...unconfined, "--ask", "bash"]
  const terminal = openTerminal(world, [...flags, "--hooks", "claude-code"])
  await terminal.sees("/help lists the commands")
  terminal.enter("Go.")
  await terminal.sees("Linting… Type to steer")
  world.put({ "workspace/seen": "" })
  await terminal.sees("Allow?")
  terminal.press(keys.esc)
  await terminal.sees("The turn was cancelled.")
  expect(fs.existsSync(path.join(world.workspace, "never.txt"))).toBe(false)
  expect(server.refusals).toEqual([])
})

it("says how to set a model to one who chooses none, and needs a terminal", async () => {
  const world = makeWorld()
  const terminal = openTerminal(world, [])
  await terminal.sees("Provider:")
  terminal.press(keys.esc)
  await terminal.sees("Choose one with --model")
  expect(await terminal.exited).toBe(2)
  expect(await world.bridle(["--model", "ollama/any"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("bridle run")
  })
})
