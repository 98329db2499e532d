import { execFile } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { promisify } from "node:util"
import { expect, it } from "vitest"
import { chatServer, textOfMessage } from "../support/chatServer.js"
import { cliPath, jsonLines, makeWorld, modelFlags, toolResults } from "../support/cli.js"

const lastPrompt = (model) => textOfMessage(model.requests.at(-1).messages.findLast(({ role }) => role === "user"))

it("--stdin sends the input with the prompt; without it the input is left unread, with a warning", async () => {
  const world = makeWorld()
  const model = await chatServer(["One.", "Two.", "Three."])
  const inShell = (line: string) =>
    promisify(execFile)("sh", ["-c", line, "sh", process.execPath, cliPath, "run", ...modelFlags(model)], {
      cwd: world.workspace,
      env: world.env
    })

  const sent = await inShell('echo +added | "$@" --stdin Review')
  expect(lastPrompt(model)).toBe("Review\n\n<stdin>\n+added\n</stdin>")
  expect(sent.stderr).not.toContain("Standard input")

  const left = await inShell('echo +added | { "$@" Review; cat; }')
  expect([lastPrompt(model), left.stdout]).toEqual(["Review", "Two.\n+added\n"])
  expect(left.stderr).toContain("add --stdin")

  const fromProgram = await world.bridle(["run", ...modelFlags(model), "Review"], { input: "x" })
  expect(fromProgram).toMatchObject({ code: 0, stderr: expect.not.stringContaining("Standard input") })
  const binary = await world.bridle(["run", ...modelFlags(model), "--stdin", "Review"], { input: "a\0" })
  expect(binary).toMatchObject({ code: 2, stderr: expect.stringContaining("binary") })
})

it("--resume ID --cwd NEW goes on in a folder that has moved, and is remembered", async () => {
  const world = makeWorld({ "old/a.txt": "apples" })
  const read = { tool: "read", input: { file_path: "a.txt" } }
  const model = await chatServer(["Hello.", read, "Read.", "Again."])
  const run = (...args: Array<string>) => world.bridle(["run", ...modelFlags(model), ...args, "Go."])
  const listed = async (...args) => jsonLines((await world.bridle(["sessions", "list", "--json", ...args])).stdout)[0]
  const [old, moved] = ["old", "new"].map((name) => path.join(world.root, name))

  await run("--cwd", old)
  const [{ id }] = await listed()
  expect((await run("--resume", id, "--cwd", world.workspace)).stderr).toContain("which has not moved")
  fs.renameSync(old, moved)
  expect((await run("--resume", id)).stderr).toContain("add --cwd")

  expect((await run("--resume", id, "--cwd", moved)).code).toBe(0)
  expect(toolResults(model)).toEqual(["     1\tapples"])
  expect(JSON.stringify(model.requests.at(-1))).toContain(`moved from ${old} to ${moved}`)
  expect(await listed("--cwd", moved)).toMatchObject([{ id, workspace: moved }])
  expect((await run("--continue", "--cwd", moved)).stderr).toContain(id)
})
