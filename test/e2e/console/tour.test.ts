import { describe, expect, it, vi } from "vitest"
import { button, chromiumPath, goTo, say, shows, useBrowser } from "../../support/browser.js"
import { makeWorld } from "../../support/cli.js"
import { card, eventually, expectAccessible, serve } from "../../support/console.js"
import { issueOpened, sendGitHub } from "../../support/webhooks.js"

vi.setConfig({ testTimeout: 240_000 })

describe.skipIf(!chromiumPath)("the console", () => {
  const open = useBrowser()

  it("takes a person through the demo: a preset, chat, a question, approvals, a client half and deliveries", async () => {
    const [, link] = await makeWorld()
      .start(["demo", "--serve"])
      .printed(/^console: (\S+)\n/m)
    const { page, context, expectNoFaults } = await open(link)

    await button(page, /^Standard/).click()
    await expectAccessible(page)
    await say(page, "Write the release notes.")
    await page.getByLabel("2.0.0").check()
    expect(await page.getByText("Choose a preset").count()).toBe(0)
    await expectAccessible(page)
    await button(page, "Answer").click()
    await shows(page, "+## 2.0.0")

    // The first answer wins, from whichever tab, and the other follows.
    const other = await context.newPage()
    await other.goto(`${new URL(link).origin}/#/inbox`)
    const allow = button(other.getByRole("region", { name: "Allow write?" }), "Allow once")
    await allow.click({ trial: true })
    await expectAccessible(other)
    await allow.press("Enter")
    await page.getByRole("region", { name: "Allow write?" }).waitFor({ state: "detached" })
    await shows(page, "The notes are in")
    await button(other.getByRole("region", { name: "Allow mcp__sales__chart?" }), "Allow once").click()
    await other.close()

    await goTo(page, "Chart this week")
    await eventually(async () =>
      expect(await page.locator(".picture img").evaluate((image) => image["naturalWidth"])).toBe(270)
    )
    await goTo(page, "The cart test fails")
    for (const text of ["+    sum += price * quantity", "Secrets stay out", "3 of 3 todos done"])
      await shows(page, text)
    await page.getByRole("cell", { name: "41" }).waitFor()
    expect(await page.getByTitle("Usage").textContent()).toMatch(/^\d+ tokens in, \d+ out, cost unknown$/)
    await expectAccessible(page)
    await page.getByRole("link", { name: "Open the subagent" }).click()
    await shows(page, "List the callers of total().")

    await goTo(page, "Write a plugin")
    await shows(page, "harness.handle('calls'")
    await button(page, "Approve future versions too").click()
    await shows(page, "has counted that call")
    await button(card(page), "Refresh").click()
    await card(page).getByText("glob: 1").waitFor()
    await page.reload()
    await card(page).getByText("glob: 1").waitFor()
    await say(page, "Show them as bars.")
    await shows(page, "You can roll it back")

    await goTo(page, "Plugins")
    const section = page.frameLocator("main iframe")
    await section.getByRole("progressbar").waitFor()
    await button(page, "Changes from pkg-1").click()
    await expectAccessible(page)
    await page.locator(".diff .added").getByText("h('progress'").waitFor()
    await button(page, "pkg-1").click()
    await button(page, "Roll back to pkg-1").click()
    await section.getByText("No tool calls yet").waitFor()
    await button(page, "Stop").click()
    await page.locator("iframe").waitFor({ state: "detached" })

    await goTo(page, "MCP servers")
    await page.getByRole("region", { name: "sales" }).getByText("1 tool").waitFor()
    await expectAccessible(page)
    await goTo(page, "Deliveries")
    await button(page, "Retry").waitFor()
    await expectAccessible(page)
    await button(page, "Retry").click()
    await eventually(async () => expect(await page.locator(".badge", { hasText: "completed" }).count()).toBe(2))
    await page.getByRole("link", { name: "Open session" }).first().click()
    await page.getByRole("heading", { name: "Issue 8: Checkout times out" }).waitFor()
    await shows(page, "This is a bug in")
    expect(page.url()).not.toContain("token")
    expectNoFaults()
  })

  it("keeps script in an issue's title, a tool's result and a model's Markdown as text, at phone width", async () => {
    const script = '<img src=x onerror="alert(1)"><script>alert(2)</script>'
    const markdown = `${script}\n\n[click](javascript:alert(3)) [out](#token=x) ![pixel](http://127.0.0.1:1/p.png)\n\n${"w".repeat(300)}`
    const profile = `webhooks:
      sources: [{ kind: github, path: /github, secretEnv: GITHUB_HOOK }]
      rules: [{ id: triage, kind: github, session: { workspace: ../../workspace, title: "{{issue.title}}", prompt: "{{issue.title}}" } }]`
    const { link, webhooks, origin, token } = await serve(
      [{ tool: "read", input: { file_path: "page.html" } }, markdown],
      {
        "home/.bridle/profile.yml": profile,
        "workspace/page.html": script
      }
    )
    await sendGitHub(`${webhooks}/github`, issueOpened(1, script))
    const { page, expectNoFaults } = await open(`${origin}/#/deliveries`, { width: 360, height: 700 })
    for (const typed of [`${token}x`, link]) {
      await page.getByLabel("Link or token").fill(typed)
      await page.keyboard.press("Enter")
      if (typed !== link) await page.getByText("That token was refused").waitFor()
    }

    await page.getByRole("link", { name: "Open session" }).click()
    await page.getByRole("heading", { name: script }).waitFor()
    await page.locator(".markdown").getByText(script).waitFor()
    await page.locator(".tool summary").press("Enter")
    await page.locator(".tool .code").getByText(script).waitFor()
    expect(await page.locator("main").locator("img, script").count()).toBe(0)
    expect(await page.locator(".markdown a").allTextContents()).toEqual(["[image: pixel]"])
    expect(await page.locator(".scroll").evaluate((part) => part.scrollWidth - part.clientWidth)).toBe(0)
    await button(page, "Menu").click()
    await page.getByRole("complementary").getByText(script).waitFor()
    expectNoFaults()
  })
})
