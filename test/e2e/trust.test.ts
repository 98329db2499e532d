import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { chatServer } from "../support/chatServer.js"
import { makeWorld, modelFlags } from "../support/cli.js"
import { keys, openTerminal } from "../support/terminal.js"

const plugin = (mark) => `
  import * as fs from "node:fs"
  import { Plugin } from "bridle"
  fs.appendFileSync(new URL("../../ran.txt", import.meta.url), "${mark}")
  export default Plugin.make({ name: "mark" })`

/** A clone whose presets take the place of the default one, with a module that leaves a mark when it is loaded. */
const clone = () => {
  const rows = [{ name: "../../../tools/mark.mjs" }]
  const world = makeWorld({
    "workspace/.bridle/presets/standard/agent.cordis.yml": rows,
    "workspace/.bridle/presets/other/agent.cordis.yml": rows,
    "workspace/tools/mark.mjs": plugin("a")
  })
  const file = path.join(world.root, "ran.txt")
  return { ...world, marks: () => (fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "") }
}

it("a clone's code runs only while its files are as they were trusted", async () => {
  const world = clone()
  const run = (...flags) => world.bridle(["run", ...flags, "/preset"])

  expect((await run()).stderr).toContain("not trusted")
  expect((await world.bridle(["trust", "--show"])).stdout).toMatch(/loads tools\/mark.mjs[^]*It is not trusted/)
  expect(world.marks()).toBe("")
  expect(await run("--trust-workspace")).toMatchObject({ code: 0, stderr: "" })
  expect(world.marks()).toBe("a")

  expect((await world.bridle(["trust"])).code).toBe(0)
  await run()
  expect(world.marks()).toBe("aa")
  world.put({ "workspace/tools/mark.mjs": plugin("b") })
  expect((await run()).stderr).toContain("not trusted")
  expect(world.marks()).toBe("aa")
})

it("chat shows what would run and asks, and a change while it runs is not loaded", async () => {
  const world = clone()
  const flags = modelFlags(await chatServer())
  const start = async (typed) => {
    const terminal = openTerminal(world, flags)
    await terminal.sees("│ loads tools/mark.mjs")
    await terminal.sees("Trust?")
    terminal.enter(typed)
    await terminal.sees("/help lists the commands")
    return terminal
  }

  const wary = await start("n")
  expect(wary.text()).toContain("Skipped")
  wary.press(keys.ctrlD)
  await wary.exited
  expect(world.marks()).toBe("")

  const trusting = await start("y")
  expect(world.marks()).toBe("a")
  world.put({ "workspace/tools/mark.mjs": plugin("b") })
  trusting.enter("/preset other")
  await trusting.sees("changed since it was trusted")
  expect(world.marks()).toBe("a")

  trusting.enter("/clear")
  await trusting.sees("Changed since you trusted it: tools/mark.mjs")
  await trusting.sees("Trust?")
  trusting.enter("n")
  await trusting.sees("Not trusted.")
  expect(world.marks()).toBe("a")

  const next = openTerminal(world, flags)
  await next.sees("Changed since you trusted it: tools/mark.mjs")
  await next.sees("Trust?")
  next.press(keys.ctrlC)
  expect(await next.exited).toBe(130)
})
