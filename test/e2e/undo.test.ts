import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it, vi } from "vitest"
import { button, chromiumPath, say, shows, useBrowser } from "../support/browser.js"
import { chatServer } from "../support/chatServer.js"
import { makeWorld, modelFlags } from "../support/cli.js"
import { hasSandbox } from "../support/tools.js"
import { startServe } from "../support/webhooks.js"

vi.setConfig({ testTimeout: 120_000 })

const tidy = { tool: "bash", input: { command: "rm data; echo '<b>new</b>' >> notes" } }

const setUp = async () => {
  const world = makeWorld()
  const at = (name: string) => path.join(world.workspace, name)
  fs.writeFileSync(at("data"), "kept\n")
  fs.writeFileSync(at("notes"), "old\n")
  const files = () => fs.readdirSync(world.workspace).map((name) => fs.readFileSync(at(name), "utf8"))
  return { world, files, flags: modelFlags(await chatServer([tidy, "Tidied."])) }
}

it.skipIf(!hasSandbox)("undoes and redoes a sandboxed command, each in a process of its own", async () => {
  const { world, files, flags } = await setUp()
  const run = (line: string) => world.start(["run", ...flags, "--continue", line]).done
  await world.start(["run", ...flags, "Tidy up."]).done
  // It leaves a blank session, which --continue passes over.
  expect((await world.bridle(["run", ...flags, "/undo"])).stderr).toContain("this is a new session")
  expect((await run("/diff")).stdout).toContain('Changes in turn 1 ("Tidy up."): 2 files, +1 -1')
  expect([(await run("/undo")).code, files()]).toEqual([0, ["kept\n", "old\n"]])
  expect(await run("/undo")).toMatchObject({ code: 1, stderr: expect.stringContaining("no changes to undo") })
  expect([(await run("/redo")).code, files()]).toEqual([0, ["old\n<b>new</b>\n"]])
})

it.skipIf(!hasSandbox)(
  "after kill -9 in a command, /undo does not take back an earlier turn in its place",
  async () => {
    const { world } = await setUp()
    const stuck = { tool: "bash", input: { command: "touch begun; sleep 600" } }
    const flags = modelFlags(await chatServer([tidy, "Tidied.", stuck]))
    const run = (line: string) => world.start(["run", ...flags, "--continue", line])
    await world.bridle(["run", ...flags, "Tidy up."])
    const killed = run("Go on.")
    await expect.poll(() => fs.existsSync(path.join(world.workspace, "begun")), { timeout: 60_000 }).toBe(true)
    killed.child.kill("SIGKILL")
    await killed.done

    const { code, stderr } = await run("/undo").done
    expect(stderr).toMatch(/for turn 2[^]*stopped while a call was running[^]*Another \/undo takes back turn 1/)
    expect([code, world.read("workspace/notes")]).toEqual([1, "old\n<b>new</b>\n"])
    expect([(await run("/undo").done).code, world.read("workspace/notes")]).toEqual([0, "old\n"])
    expect((await run("/rewind 1").done).stdout).toContain("stopped while a call was running")
  }
)

describe.skipIf(!chromiumPath || !hasSandbox)("the console", () => {
  const open = useBrowser()

  it("shows a turn's changes, and undoes and redoes them", async () => {
    const { world, files, flags } = await setUp()
    const { origin, token } = await startServe(world, flags)
    const { page, expectNoFaults } = await open(`${origin}/#token=${token}`)
    await page.getByRole("link", { name: "New session" }).first().click()
    await say(page, "Tidy up.")
    await shows(page, "Tidied.")
    await page.getByText("Changes", { exact: true }).click()
    const turn = page.getByRole("region", { name: "Turn 1" })
    await turn.getByText("notes").click()
    await turn.getByText("+<b>new</b>").waitFor()
    await button(page, "Undo turn 1").click()
    await shows(page, "Undid turn 1")
    expect(files()).toEqual(["kept\n", "old\n"])
    await page.reload()
    await page.getByText("Changes", { exact: true }).click()
    await turn.getByText("undone").waitFor()
    await button(page, "Redo").click()
    await shows(page, "Redid turn 1")
    expect(files()).toEqual(["old\n<b>new</b>\n"])
    expectNoFaults()
  })
})
