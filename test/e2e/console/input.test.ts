import { describe, expect, it, vi } from "vitest"
import { button, chromiumPath, say, shows, useBrowser } from "../../support/browser.js"
import { field, holds, image, serve } from "../../support/console.js"

vi.setConfig({ testTimeout: 240_000 })

describe.skipIf(!chromiumPath)("the console's input", () => {
  const open = useBrowser()

  it("keeps the focus in view through the menu and the settings, and takes a double click as one", async () => {
    const { link } = await serve(["Hello."])
    const { page } = await open(link, { width: 390, height: 720 })
    expect(await page.evaluate("location.hash")).toBe("#/")
    const focused = (locator) => locator.and(page.locator(":focus")).waitFor()
    await say(page, "Hi")
    await shows(page, "Hello.")

    await button(page, "Settings").press("Enter")
    await page.keyboard.type(" there")
    await page.keyboard.press("Escape")
    await focused(button(page, "Settings"))
    await page.keyboard.press("Enter")
    expect(await page.getByLabel("Title").inputValue()).toContain(" there")
    await page.keyboard.press("Escape")

    await page.locator("input[type=file]").setInputFiles([image("a.png"), image("b.png")])
    await button(page, "Remove b.png").waitFor()
    await page.locator(".thumbnails img").nth(1).waitFor()
    await button(page, "Remove a.png").dblclick({ delay: 100 })
    expect(await page.locator(".thumbnails button").count()).toBe(1)

    const inbox = page.getByRole("complementary").getByRole("link", { name: "Inbox" })
    await button(page, "Menu").press("Enter")
    await inbox.press("Escape")
    await focused(button(page, "Menu"))
    await page.keyboard.press("Enter")
    await inbox.press("Enter")
    await focused(page.getByRole("main"))
  })

  it("gives up on a connection that hangs, says so, and gives the message back", async () => {
    const { link, heard } = await serve(["Hello."])
    const { page } = await open(link)
    await page.clock.install()
    await say(page, "Hi")
    await shows(page, "Hello.")
    const hung = ["overview", "prompt"].map((name) => new Promise((resolve) => void page.route(`**/${name}`, resolve)))
    await say(page, "Pay the invoice")
    await Promise.all(hung)
    await page.clock.fastForward("01:01")
    const lost = page.getByText("The connection to the server is lost")
    await lost.waitFor()
    await holds(field(page), "Pay the invoice")

    await page.unrouteAll()
    await page.clock.fastForward(11_000)
    await lost.waitFor({ state: "detached" })
    await button(page, "Send").click()
    await heard("Pay the invoice")
  })

  it("offers a caller who is no admin none of the host's screens", async () => {
    const { link } = await serve([])
    const { page } = await open(link)
    const screens = page.getByRole("navigation", { name: "Screens" }).getByRole("link")
    await screens.getByText("Deliveries").waitFor()
    await page.route("**/api/host", async (route) =>
      route.fulfill({ json: { ...(await (await route.fetch()).json()), admin: false } })
    )
    await page.reload()
    await screens.first().waitFor()
    expect(await screens.allInnerTexts()).toEqual(["New session", "Inbox", "Plugins"])
  })

  it("shows what was typed when the server comes back without the session's workspace", async () => {
    const { link, origin, child, done, start } = await serve(["Hello."], { "second/a": "" })
    const { page } = await open(link)
    await say(page, "Hi")
    await shows(page, "Hello.")
    await field(page).fill("Unsent words")
    child.kill("SIGTERM")
    await done
    await shows(page, "The connection to the server is lost")
    await start(["--port", new URL(origin).port, "--workspace", "../second"]).printed(/^console:/m)
    await shows(page, "To go on with this session")
    await shows(page, "Unsent words")
  })
})
