import { describe, expect, it, vi } from "vitest"
import { button, chromiumPath, goTo, say, shows, useBrowser } from "../../support/browser.js"
import { eventually, expectAccessible, field, image, serve } from "../../support/console.js"

vi.setConfig({ testTimeout: 240_000 })

describe.skipIf(!chromiumPath)("the console's sessions", () => {
  const open = useBrowser()

  it("finds one of 200 sessions, here and in the CLI, and keeps the search", async () => {
    const { link, world } = await serve([])
    const logOf = (n: number) => {
      const time = Date.now() - n * 3_600_000
      const message = {
        role: "assistant",
        content: [{ type: "text", text: n === 130 ? "The Zürich invoices were doubled." : "All is well." }]
      }
      const header = {
        version: 1,
        id: `s${n}`,
        createdAt: time,
        cwd: world.workspace,
        agentPreset: "minimal",
        ...(n % 50 === 1 && { origin: "webhook" })
      }
      const events = [
        ["session/title", { title: `Task ${n}` }],
        ["assistant/message", { turn: 1, step: 1, message }]
      ]
      return [header, ...events.map(([type, data], seq) => ({ type, seq, time, data }))]
        .map((line) => `${JSON.stringify(line)}\n`)
        .join("")
    }
    world.put(
      Object.fromEntries(Array.from({ length: 200 }, (_, n) => [`home/.bridle/sessions/s${n}.jsonl`, logOf(n)]))
    )
    const { page } = await open(link)
    const list = page.getByRole("navigation", { name: "Sessions" })
    const lists = (titles) =>
      eventually(async () => expect(await list.locator(".session-title").allTextContents()).toEqual(titles))
    await list.getByText("Yesterday").waitFor()
    await page.getByLabel("Search sessions").fill("zurich invoi")
    await lists(["Task 130"])
    expect(await list.textContent()).toMatch(/^Previous 7 days.*The Zürich invoices were doubled/)
    await goTo(page, "Task 130")
    await page.goBack()
    await page.reload()
    await lists(["Task 130"])
    await page.getByLabel("Search sessions").fill("")
    await button(page, "Filters").click()
    await page.getByLabel("Filter by origin").selectOption("webhook")
    await lists(["Task 1", "Task 51", "Task 101", "Task 151"])
    await expectAccessible(page)
    await page.getByLabel("Filter by state").selectOption("running")
    await list.getByText("No session matches.").waitFor()
    const { stdout, stderr } = await world.bridle(["sessions", "search", "ZURICH doubled", "--json"])
    expect(stderr).toBe("")
    expect(JSON.parse(stdout)).toMatchObject([{ id: "s130" }])
  })

  it("shows a command's coloured output, changes settings, and follows a deletion, an old link and a sign-out", async () => {
    const command = "printf '\\033[31m<b>red</b>\\033[0m 1%%\\n'; until [ -e go ]; do sleep 0.05; done"
    const facts = "{ contextWindow: 1000000, price: { input: 1, output: 1 } }"
    const priced = { "home/.bridle/profile.yml": `models: { openai-compatible/scripted: ${facts} }` }
    const { link, origin, world, model, heard } = await serve([{ tool: "bash", input: { command } }], priced, [
      "--permission",
      "danger-full-access"
    ])
    const { page, context } = await open(link)
    await page.locator("input[type=file]").setInputFiles(image("crash.png"))
    await button(page, "Send").click()
    await page.getByRole("heading", { name: "Image: crash.png" }).waitFor()
    await page.locator(".output .ansi-red").getByText("<b>red</b>").waitFor()
    await expectAccessible(page)
    world.put({ "workspace/go": "" })
    await shows(page, "done")
    await shows(page, /^\s*\d+% of context$/)
    await shows(page, /out, \$0\.\d+$/)

    await button(page, "Settings").click()
    const settings = page.getByRole("form", { name: "Session settings" })
    await settings.getByLabel("Title").fill("The crash")
    await settings.getByLabel("Permissions").selectOption("read-only")
    await settings.getByLabel("Model").fill("nobody/nothing")
    await page.keyboard.press("Enter")
    await settings.getByRole("alert").waitFor()
    await expectAccessible(page)
    await settings.getByLabel("Model").fill("openai-compatible/other")
    await page.keyboard.press("Enter")
    await page.getByRole("complementary").getByText("The crash").waitFor()
    await page.getByTitle("Sandbox").getByText("read-only").waitFor()
    await say(page, "Again")
    await heard("Again")
    expect(model.requests.at(-1).model).toBe("other")

    await field(page).fill("Unsent words")
    const other = await context.newPage()
    await other.goto(`${origin}/#token=old`)
    await shows(other, "That link is out of date")
    await goTo(other, "The crash")
    other.on("dialog", (dialog) => dialog.accept())
    await button(other, "Delete").click()
    await shows(page, "There is no such session")
    await shows(page, "Unsent words")
    expect(await page.locator("main").locator("textarea, img").count()).toBe(0)
    await button(other, "Sign out").click()
    await page.getByLabel("Link or token").waitFor()
    await eventually(async () => expect(await page.evaluate("Object.keys(sessionStorage)")).toEqual([]))
  })
})
