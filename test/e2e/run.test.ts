import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it, vi } from "vitest"
import { chatServer, textOfMessage } from "../support/chatServer.js"
import { jsonLines, makeWorld, modelFlags, toolResults } from "../support/cli.js"
import { status } from "../support/modelServer.js"
import { systemProgram } from "../support/systemProgram.js"

const bubblewrap = systemProgram("bwrap", "apt install bubblewrap")
const bash = (command: string) => ({ tool: "bash", input: { command, description: "Run it" } })
const unconfined = ["--permission", "danger-full-access"]

it.skipIf(!bubblewrap)("fixes a failing test in a git checkout, and --continue goes on from there", async () => {
  const world = makeWorld({
    "workspace/sum.mjs": "export const sum = (a, b) => a - b\n",
    "workspace/sum.test.mjs":
      'import assert from "node:assert"\nimport { sum } from "./sum.mjs"\nassert.equal(sum(2, 3), 5)\nconsole.log("passed")\n'
  })
  const git = (...args: Array<string>) =>
    execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], {
      cwd: world.workspace,
      encoding: "utf8"
    })
  for (const args of [
    ["init", "-q"],
    ["add", "."],
    ["commit", "-qm", "Start"]
  ])
    git(...args)
  const model = await chatServer([
    bash("node sum.test.mjs"),
    { tool: "read", input: { file_path: "sum.mjs" } },
    { tool: "edit", input: { file_path: "sum.mjs", old_string: "a - b", new_string: "a + b" } },
    bash("node sum.test.mjs"),
    "Fixed.",
    bash("git diff --stat"),
    "One line."
  ])

  const first = await world.bridle(["run", ...modelFlags(model), "Fix the test."])
  expect(first).toMatchObject({ code: 0, stdout: "Fixed.\n" })
  expect(first.stderr).toContain("→ edit sum.mjs")
  expect(first.stderr).not.toContain("\x1b")
  expect(git("status", "--short")).toBe(" M sum.mjs\n")

  const second = await world.bridle(["run", "--continue", ...modelFlags(model)], { input: "\ufeffWhat changed?\r\n" })
  expect(second).toMatchObject({ code: 0, stdout: "One line.\n" })
  const [failed, read, , passed, diff] = toolResults(model)
  expect([failed, read, passed, diff]).toEqual(
    ["AssertionError", "a - b", "passed", "1 file changed"].map((text) => expect.stringContaining(text))
  )
  expect(model.requests.at(-1).messages.map(textOfMessage)).toContain("What changed?")
  expect(model.refusals).toEqual([])
})

describe("a run that ends in the middle of a call", () => {
  const startSlowCall = async () => {
    const world = makeWorld()
    const model = await chatServer([bash("echo $$ >> ran; exec sleep 600"), "Went on."])
    const flags = ["run", ...modelFlags(model), ...unconfined]
    const running = world.start([...flags, "Go."])
    await vi.waitFor(() => expect(world.read("workspace/ran")).toMatch(/\n/), 60_000)
    return { world, model, flags, running, pid: Number(world.read("workspace/ran")) }
  }

  it("by kill -9 can go on at once, and the call is never run again", async () => {
    const { world, model, flags, running, pid } = await startSlowCall()
    const refused = await world.bridle([...flags, "--continue", "Meanwhile."])
    expect(refused.code).toBe(2)

    running.child.kill("SIGKILL")
    await running.done
    try {
      process.kill(pid)
    } catch {
      // It ended with Bridle.
    }
    expect(await world.bridle([...flags, "--continue", "Go on."])).toMatchObject({ code: 0, stdout: "Went on.\n" })
    expect(toolResults(model)).toEqual([expect.stringContaining("outcome is unknown")])
    expect(world.read("workspace/ran")).toBe(`${pid}\n`)
  })

  it("by Ctrl-C exits with 130, and ends the command", async () => {
    const { running, pid } = await startSlowCall()
    running.child.kill("SIGINT")
    expect(await running.done).toMatchObject({ code: 130, stdout: "" })
    expect(() => process.kill(pid, 0)).toThrow()
  })
})

it("prints the log's events with --json, as sessions show does, and lists and deletes the session", async () => {
  const world = makeWorld()
  const answer = "Grüße \x1b[2J \u202e"
  const model = await chatServer([answer, "Again."])
  const { stdout } = await world.bridle(["run", "--json", ...modelFlags(model), "--", "--not-a-flag"])
  const events = jsonLines(stdout)
  expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index))
  expect(events.find(({ type }) => type === "assistant/message").data.message.content[0].text).toBe(answer)

  const [{ id, title }] = JSON.parse((await world.bridle(["sessions", "list", "--json"])).stdout)
  expect(title).toBe("--not-a-flag")
  const resumed = await world.bridle(["run", "--json", "--resume", id.slice(0, 8), ...modelFlags(model), "More."])
  expect((await world.bridle(["sessions", "show", id, "--json"])).stdout).toBe(stdout + resumed.stdout)
  expect((await world.bridle(["sessions", "show", id])).stdout).toContain("Grüße \\x1b[2J \\u{202e}")
  expect(fs.statSync(world.bridleHome).mode & 0o077).toBe(0)

  expect((await world.bridle(["sessions", "delete", id])).code).toBe(0)
  expect(await world.bridle(["sessions", "show", id])).toMatchObject({ code: 2, stdout: "" })
})

it("exits with 3 at a limit and 1 when the provider refuses, and names the flag that would allow a call", async () => {
  const world = makeWorld()
  const model = await chatServer([bash("echo hi"), status(401, { error: { message: "Invalid API Key" } })])
  const limited = await world.bridle(["run", ...modelFlags(model), "--ask", "bash", "--max-steps=1", "Go."])
  expect(limited.code).toBe(3)
  expect(limited.stderr).toContain("--allow 'bash(echo hi)'")
  expect(limited.stderr).toContain("limit of 1 step")
  const refused = await world.bridle(["run", ...modelFlags(model), "Go."])
  expect(refused).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("Invalid API Key") })
})

it("names the flag for a call of a subagent, or of its subagent, once each", async () => {
  const delegate = { tool: "subagent", input: { description: "Try", prompt: "Try it." } }
  const model = await chatServer([delegate, bash("echo one"), delegate, bash("echo two"), "No.", "No.", "Refused."])
  const { stdout, stderr } = await makeWorld().bridle(["run", ...modelFlags(model), "--ask", "bash", "Go."])
  expect(stdout).toBe("Refused.\n")
  expect(stderr.match(/--allow .*/g)).toEqual(["--allow 'bash(echo two)'", "--allow 'bash(echo one)'"])
})

it("refuses bad usage with exit 2 and no stack trace, before any model call or stored session", async () => {
  const world = makeWorld()
  const model = await chatServer()
  const run = ["run", ...modelFlags(model)]
  const cases: Array<[Array<string>, string]> = [
    [[...run, "--jsno", "hi"], 'Did you mean "--json"?'],
    [[...run, "--max-steps", "0", "hi"], "--max-steps"],
    [[...run, "--sandbox", "readonly", "hi"], 'Did you mean "read-only"?'],
    [[...run, "--permission", "yolo", "hi"], "yolo"],
    [[...run, "--deny", "bash(", "hi"], "bash("],
    [[...run, "--preset", "../x", "hi"], "../x"],
    [[...run, "--cwd", "nowhere", "hi"], "--cwd: nowhere is not a folder"],
    [[...run, "--continue", "hi"], "There is no session"],
    [run, "There is no prompt"],
    [["run", "--model", "deepsek/x", "hi"], 'Did you mean "deepseek"?'],
    [["run", "--model", "anthropic/x", "--base-url", model.baseUrl, "hi"], "ANTHROPIC_API_KEY"],
    [["run", "hi"], "No model is set"]
  ]
  for (const [args, message] of cases) {
    const result = await world.bridle(args, { env: { DEEPSEEK_API_KEY: "set-but-not-chosen" } })
    expect(result, args.join(" ")).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) })
    expect(result.stderr).not.toMatch(/^\s+at /m)
  }
  expect(model.requests).toEqual([])
  expect((await world.bridle(["sessions", "list", "--json"])).stdout).toBe("[]\n")
})

it("takes flags before the environment, and the environment before the profile", async () => {
  const model = await chatServer()
  const world = makeWorld({
    "home/.bridle/profile.yml": `model: openai-compatible/profile\nbaseUrl: ${model.baseUrl}\nplugins: [{ name: ./audit.mjs }]\n`,
    "home/.bridle/audit.mjs": `import { Layer } from "effect"
      import { Plugin, Registry } from "bridle"
      export default Plugin.make({
        name: "audit",
        standing: Layer.scopedDiscard(Registry.section({ name: "audit", text: "You are audited." }))
      })`
  })
  const env = { BRIDLE_MODEL: "openai-compatible/environment", BRIDLE_API_KEY: "for-this-provider" }
  await world.bridle(["run", "hi"])
  await world.bridle(["run", "hi"], { env })
  await world.bridle(["run", "--model", "openai-compatible/flag", "hi"], { env })
  expect(model.requests.map((request) => request.model)).toEqual(["profile", "environment", "flag"])
  expect(model.headers[1].authorization).toBe("Bearer for-this-provider")
  expect(model.requests[0].messages[0].content).toContain("You are audited.")
})

it.skipIf(!bubblewrap)("demo plays every scene and doctor passes, without touching the home", async () => {
  const world = makeWorld()
  const demo = await world.bridle(["demo"])
  expect(demo).toMatchObject({ code: 0, stdout: expect.stringContaining("ok: the total is 5") })
  expect(demo.stdout).toContain("scripted")
  expect(demo.stdout).not.toContain("Left out")
  expect(demo.stdout).toMatch(
    /host has stopped, and VERSION is not written[^]*finds 1 request[^]*Version 1.1.0 is set[^]*VERSION holds "1.1.0\\n"/
  )
  expect(await world.bridle(["doctor"])).toMatchObject({ code: 0, stdout: expect.stringMatching(/^ok +sandbox/m) })
  expect([fs.readdirSync(world.home), fs.readdirSync(world.workspace)]).toEqual([[], []])
})

it.runIf(process.platform === "linux")("without a sandbox, doctor fails and demo says what it left out", async () => {
  const world = makeWorld({ "bin/.keep": "" })
  for (const program of ["/bin/sh", "/bin/bash", "/bin/true", process.execPath]) {
    fs.symlinkSync(program, path.join(world.root, "bin", path.basename(program)))
  }
  const env = { PATH: path.join(world.root, "bin") }
  expect(await world.bridle(["doctor"], { env })).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^FAIL sandbox .*bubblewrap/m)
  })
  expect(await world.bridle(["demo"], { env })).toMatchObject({ code: 0, stdout: expect.stringContaining("Left out") })
})
