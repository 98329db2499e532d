import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { chatServer } from "../support/chatServer.js"
import { makeWorld, modelFlags, toolResults } from "../support/cli.js"
import { openTerminal, pasted } from "../support/terminal.js"

const keysOf = (world) => path.join(world.bridleHome, "keys.json")

it("a first chat asks for a model, checks the key with one request, and saves both", async () => {
  const server = await chatServer(["OK", "Hello.", "Again."], { apiKey: "right-key" })
  const world = makeWorld({ "home/.bridle/profile.yml": "# mine\nnetwork: on\n" })
  const terminal = openTerminal(world, ["--base-url", server.baseUrl, "Say hello"])
  for (const key of ["wrong-key", "right-key"]) {
    await terminal.sees("Provider:")
    expect(fs.existsSync(keysOf(world))).toBe(false)
    terminal.enter("deep")
    await terminal.sees("Key:")
    terminal.enter(pasted(`${key}\n`))
    await terminal.sees("Model:")
    terminal.enter("deepseek-flash")
    await terminal.sees(key === "right-key" ? "It answered." : "error: ")
  }
  await terminal.sees("Hello.")
  expect(terminal.raw()).not.toMatch(/(right|wrong)-key/)
  expect(world.read("home/.bridle/profile.yml")).toMatch(
    /^# mine\nnetwork: on\nmodel: deepseek\/deepseek-flash\nbaseUrl: /
  )
  expect(fs.statSync(keysOf(world)).mode & 0o777).toBe(0o600)
  expect(await world.bridle(["run", "Once more."])).toMatchObject({ code: 0, stdout: "Again.\n" })
})

it("a stored key goes to its own server alone, gives way to a variable, and is hidden from the model", async () => {
  const world = makeWorld()
  const read = { tool: "read", input: { file_path: keysOf(world) } }
  const cat = { tool: "bash", input: { command: `cat ${keysOf(world)}`, description: "Read it" } }
  const server = await chatServer([read, cat, "Done.", "Done."], { apiKey: "right-key" })
  const other = await chatServer(["Done."], { apiKey: "right-key" })
  const login = (input, ...more) =>
    world.bridle(["login", "openai-compatible", "--base-url", server.baseUrl, ...more], { input })
  const run = (target = server, env = {}) => world.bridle(["run", ...modelFlags(target), "Go."], { env })

  for (const input of ["", "two words", 'OPENAI_API_KEY="k"']) expect((await login(input)).code).toBe(2)
  await login("old-key")
  expect((await run()).stderr).toContain('"bridle login openai-compatible" replaces it')
  expect((await login("\ufeffright-key\r\n")).code).toBe(0)
  expect((await run()).code).toBe(0)
  expect(toolResults(server)).toHaveLength(2)
  expect(toolResults(server).join()).not.toContain("right-key")
  expect([(await run(other)).code, (await run(server, { BRIDLE_API_KEY: "wrong" })).code]).toEqual([1, 1])

  expect((await login("", "--remove")).stdout).toContain("Removed")
  expect((await run()).code).toBe(1)
  fs.writeFileSync(keysOf(world), '{"keys": "right-key')
  const { stderr } = await run()
  expect([stderr.includes("keys.json"), stderr.includes("right-key")]).toEqual([true, false])
  expect(stderr).toContain("not valid JSON")
  fs.writeFileSync(keysOf(world), '\ufeff{"version": 1, "keys": {}}', "utf16le")
  expect((await run()).stderr).toContain("Save it as UTF-8")
})
