import { describe, expect, it } from "vitest"
import { button, chromiumPath, goTo, say, shows, useBrowser } from "../support/browser.js"
import { chatServer } from "../support/chatServer.js"
import { makeWorld, modelFlags, toolResults } from "../support/cli.js"
import { startServe } from "../support/webhooks.js"

const host =
  "return (ctx) => { ctx.tools.register(harness.defineTool({ name: 'greet', description: 'd', execute: async () => 'kept' })) }"

describe.skipIf(!chromiumPath)("a plugin that is kept", () => {
  const open = useBrowser()

  it("is saved from the console, and starts in another process", { timeout: 120_000 }, async () => {
    const world = makeWorld()
    const model = await chatServer([
      {
        tool: "cordis_define",
        input: { plugin: { kind: "new", idPrefix: "test" }, name: "Greeter", purpose: "Greets.", code: { host } }
      },
      { tool: "cordis_run", input: { pluginId: "test-1", packageId: "pkg-1", mode: "run" } },
      "It runs."
    ])
    const { origin, token } = await startServe(world, [
      ...modelFlags(model),
      "--preset",
      "cordis",
      "--allow",
      "cordis_run"
    ])
    const { page, expectNoFaults } = await open(`${origin}/#token=${token}`)
    await say(page, "Write one.")
    await shows(page, "It runs.")
    await goTo(page, "Plugins")
    await page.getByText("Keep this plugin").click()
    await page.getByLabel("Preset to save it in").fill("mine")
    await button(page, "Save pkg-1").click()
    await shows(page, 'a new preset that extends "cordis"')
    expectNoFaults()

    const next = await chatServer([{ tool: "greet", input: {} }, "Done."])
    const run = await world.bridle(["run", "Greet.", "--preset", "mine", ...modelFlags(next)])
    expect([run.code, toolResults(next)]).toEqual([0, ["kept"]])
  })
})
