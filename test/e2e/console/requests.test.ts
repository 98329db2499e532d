import { describe, expect, it, vi } from "vitest"
import { button, chromiumPath, goTo, say, shows, useBrowser } from "../../support/browser.js"
import { toolResults } from "../../support/cli.js"
import { expectAccessible, field, holds, serve } from "../../support/console.js"

vi.setConfig({ testTimeout: 240_000 })

describe.skipIf(!chromiumPath)("the console's requests", () => {
  const open = useBrowser()

  const question = (text: string) => ({
    tool: "ask_user_question",
    input: { questions: [{ id: "q", question: text, options: [{ label: "Red" }, { label: "Blue" }] }] }
  })

  it("tells the slower of two people which answer won, for as long as they need, and notifies one who opted in", async () => {
    const { link, world } = await serve([{ tool: "write", input: { file_path: "a.txt", content: "a" } }], {}, [
      "--ask",
      "write"
    ])
    const { page } = await open(link)
    const { page: slower, context } = await open(link)
    await context.addInitScript(`document.hasFocus = () => false
      window.told = []
      window.Notification = class { static permission = "granted"; static requestPermission = async () => "granted"; constructor(_, { body }) { told.push(body) } }`)
    await slower.reload()
    await goTo(slower, "Inbox")
    await button(slower, "Desktop notifications").click()
    await say(page, "Write it")
    await slower.getByLabel("Reason for rejecting").fill("Wrong file")
    expect(await slower.evaluate("told")).toEqual(["Allow write?"])

    const held = slower.waitForRequest("**/approvals/*")
    await slower.route("**/approvals/*", async (route) => (await shows(page, "done"), route.continue()))
    await button(slower, "Reject").click()
    await held
    await button(page, "Allow once").click()
    const notice = "Your “Reject” came too late, and did not count. What held: Allowed."
    await shows(slower, notice)
    await slower.reload()
    await shows(slower, notice)
    await shows(slower, "Wrong file")
    await expectAccessible(slower)
    await button(slower, "Dismiss").click()
    expect(await slower.getByRole("alert").count()).toBe(0)
    expect(world.read("workspace/a.txt")).toBe("a")
    expect(await field(page).evaluate((element) => element.matches(":focus"))).toBe(true)
  })

  it("keeps a typed answer through a choice, a link and a killed server, and shows it afterwards", async () => {
    const { link, origin, child, done, start, heard } = await serve([question("Which colour?"), "Painted."])
    const { page } = await open(link)
    await say(page, "Paint it")
    await page.getByLabel("Or answer in your own words").fill("A dark one")
    await page.getByLabel("Blue").check()
    await page.locator(".tool .badge").getByText("waiting").waitFor()
    await goTo(page, "Inbox")
    child.kill("SIGKILL")
    await done
    await start(["--port", new URL(origin).port]).printed(/^console:/m)
    await page.reload()
    await goTo(page, "Paint it")
    await holds(page.getByLabel("A note with your choice"), "A dark one")
    await button(page, "Answer").click({ trial: true })
    await page.getByLabel("A note with your choice").press("Enter")
    await heard('"selected":["Blue"],"note":"A dark one"')
    await shows(page, "Answered: Blue, “A dark one”")
  })

  it("keeps a typed answer that expires, and says that it expired", async () => {
    const { link } = await serve([question("Which colour?")], {}, ["--answer-timeout", "5"])
    const { page } = await open(link)
    await say(page, "Paint it")
    await page.getByLabel("Or answer in your own words").fill("Let me think")
    await shows(page, "It expired before you answered.")
    await page.getByRole("alert").getByText("Let me think").waitFor()
    await shows(page, "Expired with no answer")
    expect(await page.locator(".tool .badge").allTextContents()).toEqual(["expired"])
  })

  it("keeps a long plan's choices in view on a phone, and passes on a refusal and an acceptance", async () => {
    const present = (plan: string) => ({ tool: "exit_plan_mode", input: { plan } })
    const { link, heard, model } = await serve([present("- A step\n".repeat(80)), present("One step."), "Done."])
    const { page } = await open(link, { width: 390, height: 720 })
    await say(page, "/plan Fix it")
    const review = page.getByRole("region", { name: "Review the plan" })
    expect((await button(review, "Accept").boundingBox()).y).toBeLessThan(680)
    await review.getByLabel("Note for the agent").fill("Too long")
    await button(review, "Reject").click({ trial: true })
    await review.getByLabel("Note for the agent").press("Enter")
    await heard("The user says: Too long")
    await review.getByText("One step.").waitFor()
    await review.getByLabel("Note for the agent").fill("Keep the old name")
    await button(review, "Accept").click()
    await heard("Plan mode is off")
    expect(toolResults(model).at(-1)).toContain("They add: Keep the old name")
    await shows(page, "Not accepted: “Too long”")
    await shows(page, "Accepted: “Keep the old name”")
  })
})
