import { describe, expect, it, vi } from "vitest"
import { button, chromiumPath, goTo, say, shows, useBrowser } from "../../support/browser.js"
import {
  eventually,
  expectAccessible,
  field,
  holds,
  image,
  lastMessage,
  serve,
  unending
} from "../../support/console.js"

vi.setConfig({ testTimeout: 240_000 })

describe.skipIf(!chromiumPath)("the console's composer", () => {
  const open = useBrowser()

  it("keeps a draft's choices, lists commands, and plans with an image", async () => {
    const { link, api, model, world, heard } = await serve(() => "Done.", { "second/a": "" }, [
      "--workspace",
      ".",
      "--workspace",
      "../second"
    ])
    const { page, expectNoFaults } = await open(link)
    await page.getByLabel(/^Workspace/).selectOption({ index: 1 })
    await page.getByLabel("Permissions").selectOption("read-only")
    await button(page, /^Standard/).click()
    await field(page).fill("/p")
    await page.getByRole("option", { name: "/plan" }).waitFor()
    await expectAccessible(page)
    expect((await api("/sessions")).sessions).toEqual([])
    await page.keyboard.press("ArrowDown")
    await page.keyboard.press("Enter")
    await holds(field(page), "/plan ")
    await page.keyboard.type("fix this")

    const files = page.locator("input[type=file]")
    await files.setInputFiles({ ...image("fake.png"), buffer: Buffer.from("text") })
    await shows(page, "fake.png was not attached")
    await files.setInputFiles(Array.from({ length: 21 }, (_, index) => image(`${index}.png`)))
    await shows(page, "A message can have at most 20 images. Left out: 20.png.")
    await goTo(page, "Inbox")
    await page.reload()
    await goTo(page, "New session")
    await button(page, "Send").click()
    await shows(page, "Done.")
    await page.locator(".badge").getByText("plan mode").waitFor()
    expect(await page.getByTitle("Sandbox").textContent()).toBe("read-only")
    expect((await api("/sessions")).sessions).toMatchObject([{ header: { cwd: `${world.root}/second` } }])
    expect(JSON.stringify(model.requests[0].messages)).toContain("# Plan mode")
    await eventually(async () => expect(await page.locator(".said img").count()).toBe(20))

    await say(page, "/tmp is full")
    await heard("/tmp is full")
    await say(page, "/plna off")
    await shows(page, "Did you mean /plan?")
    await holds(field(page), "/plna off")
    await say(page, "/help ")
    await shows(page, "/usage")
    expect(await page.getByRole("main").textContent()).not.toMatch(/\/exit|Did you mean/)
    expectNoFaults()
  })

  it("gives back what Stop drops, with five commands queued, and removes one message", async () => {
    const { link, model } = await serve([unending("Half an ans")])
    const { page, context } = await open(link)
    await say(page, "Go")
    await shows(page, "Half an ans")
    const joiner = await context.newPage()
    await joiner.goto(page.url())
    await shows(joiner, "Half an ans")

    await say(page, "Steered")
    const queued = ["Unwanted", "Later", ...[1, 2, 3, 4, 5].map((n) => `/plan task ${n}`)]
    for (const text of queued) {
      await field(page).fill(text)
      await page.keyboard.press("Alt+Enter")
    }
    await joiner.locator(".queued").getByText("/plan task 5").waitFor()
    expect(await joiner.locator(".queued .label").allTextContents()).toEqual([
      "Steering: for the next step",
      ...queued.map(() => "Queued")
    ])
    await button(joiner.locator(".queued", { hasText: "Unwanted" }), "Remove from the queue").click()
    await shows(page, "Removed from the queue")
    await field(page).fill("Typing")
    await button(page, "Stop").click()
    await holds(field(page), ["Steered", ...queued.slice(1), "Typing"].join("\n"))
    await shows(joiner, "Not sent")
    expect(model.requests).toHaveLength(1)
  })

  it("delivers a message once though its reply is lost, and shows all of a reply after the tab was hidden", async () => {
    let more: (text: string) => void
    const slow = {
      raw: (response) => (
        unending("One ").raw(response),
        (more = (content) =>
          response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta: { content } }] })}\n\n`))
      )
    }
    const { link, model } = await serve(["Ready.", "Heard.", slow])
    const { page } = await open(link)
    await say(page, "Hello")
    await shows(page, "Ready.")
    await page.route("**/prompt", async (route) => (await route.fetch(), route.abort()), { times: 1 })
    await say(page, "Pay the invoice")
    await shows(page, "did not confirm this message")
    await shows(page, "Heard.")
    await page.reload()
    await holds(field(page), "Pay the invoice")
    await say(page, "Pay the invoice\nand file it")
    await shows(page, "One")
    expect(model.requests.map(lastMessage)).toEqual([
      expect.stringContaining("Hello"),
      "Pay the invoice",
      "and file it"
    ])

    const setHidden = (value: boolean) =>
      page.evaluate(
        `Object.defineProperty(document, "hidden", { value: ${value}, configurable: true }); document.dispatchEvent(new Event("visibilitychange", { bubbles: true }))`
      )
    await Promise.all([page.waitForEvent("requestfailed"), setHidden(true)])
    more("two ")
    await setHidden(false)
    more("three")
    await shows(page, "One two three")
  })

  it("draws only the end of 5,000 events, and goes on through a killed server with no gap or repeat", async () => {
    const usage = { inputTokens: 1, outputTokens: 1 }
    const turns = Array.from({ length: 834 }, (_, index) => {
      const [turn, step] = [index + 1, 1]
      return [
        ["turn/start", { turn }],
        [
          "user/message",
          { id: `m${turn}`, role: "user", content: [{ type: "text", text: `Q${turn}` }], source: { kind: "user" } }
        ],
        ["step/start", { turn, step }],
        [
          "assistant/message",
          { turn, step, usage, message: { role: "assistant", content: [{ type: "text", text: `**A${turn}**` }] } }
        ],
        ["step/end", { turn, step }],
        ["turn/end", { turn, reason: { kind: "completed" } }]
      ]
    })
    const halfAnswer = unending("Half an ans")
    const { link, origin, world, child, done, start } = await serve([halfAnswer, "Back again.", "Still here."])
    const header = { version: 1, id: "long", createdAt: 0, cwd: world.workspace, agentPreset: "minimal" }
    const events = turns.flat().map(([type, data], seq) => ({ type, seq, time: 0, data }))
    world.put({
      "home/.bridle/sessions/long.jsonl": [header, ...events].map((line) => `${JSON.stringify(line)}\n`).join("")
    })

    const { page } = await open(link)
    await page.goto(`${origin}/#/sessions/long`)
    await shows(page, "A834")
    expect(await page.getByTitle("Usage").textContent()).toBe("834 tokens in, 834 out, cost unknown")
    expect(await page.locator(".entry").count()).toBe(120)

    await say(page, "Go on")
    await shows(page, "Half an ans")
    await page.getByLabel("Message", { exact: true }).fill("Still there?")
    child.kill("SIGKILL")
    await done
    await shows(page, "The connection to the server is lost")
    await start(["--port", new URL(origin).port]).printed(/^console:/m)
    await shows(page, "Back again.")
    await button(page, "Send").click()
    await shows(page, "Still here.")

    const ending = [
      "A834",
      "Go on",
      "The server stopped during this turn.",
      "Back again.",
      "Still there?",
      "Still here."
    ]
    const drawn = async () => (await page.locator(".entry:not(:has(.aside))").allTextContents()).slice(-6)
    expect(await drawn()).toEqual(ending)
    await page.reload()
    await shows(page, "Still here.")
    expect(await drawn()).toEqual(ending)
    await button(page, /^Show earlier/).click()
    expect(await page.locator(".entry").count()).toBe(360)
  })
})
