import { describe, expect, it, vi } from "vitest"
import { button, chromiumPath, goTo, shows, useBrowser } from "../../support/browser.js"
import { holds, serve } from "../../support/console.js"
import { status } from "../../support/modelServer.js"
import { issueOpened, sendGitHub } from "../../support/webhooks.js"

vi.setConfig({ testTimeout: 240_000 })

describe.skipIf(!chromiumPath)("the console's deliveries", () => {
  const open = useBrowser()

  const profile = (more = "") => ({
    "home/.bridle/profile.yml": `webhooks:
      sources: [{ kind: github, path: /github, secretEnv: GITHUB_HOOK }]
      rules: [{ id: triage, kind: github, session: { workspace: ../../workspace, prompt: "{{issue.title}}"${more} } }]`
  })
  const issue = { ...issueOpened(1, "Checkout hangs"), repository: { full_name: "acme/shop" } }

  it("shows the next try and a wait for a person, retries now, and keeps a filter", async () => {
    const ask = { tool: "ask_user_question", input: { questions: [{ id: "q", question: "Close it?" }] } }
    const { link, origin, webhooks, child, done, start } = await serve(
      [status(429, { error: { message: "Slow down" } }, { "retry-after": "3600" }), ask],
      profile()
    )
    await sendGitHub(`${webhooks}/github`, issue)
    const { page } = await open(link)
    await goTo(page, "Deliveries")
    for (const text of ["waiting for its next try", "Next try at", "acme/shop", "Checkout hangs", "Slow down"])
      await shows(page, text)
    // The restart also ends the pause that the provider asked for.
    child.kill("SIGTERM")
    await done
    await start(["--port", new URL(origin).port]).printed(/^console:/m)
    await button(page, "Retry now").click()
    await shows(page, "waiting for a person")
    expect(await page.getByRole("main").textContent()).not.toContain("Slow down")
    await page.getByLabel("Status").selectOption("running")
    await page.getByRole("link", { name: "Open session" }).click()
    await page.goBack()
    await holds(page.getByLabel("Status"), "running")
  })

  it("retries with a model's corrected name, and warns before it starts a deleted session again", async () => {
    const script = ({ model }) => status(model === "typo" ? 404 : 400, { error: { message: `Refused for ${model}` } })
    const { link, origin, webhooks, world, child, done, start, api, model } = await serve(
      script,
      profile(", model: openai-compatible/typo")
    )
    await sendGitHub(`${webhooks}/github`, issue)
    const { page } = await open(link)
    await goTo(page, "Deliveries")
    await shows(page, "Refused for typo")
    child.kill("SIGTERM")
    await done
    world.put(profile(", model: openai-compatible/mended"))
    await start(["--port", new URL(origin).port]).printed(/^console:/m)
    await button(page, "Retry").click()
    await shows(page, "Refused for mended")

    await api(`/sessions/${(await api("/deliveries")).deliveries[0].sessions[0]}`, undefined, "DELETE")
    const asked = model.requests.length
    const [warning] = await Promise.all([page.waitForEvent("dialog"), button(page, "Retry").click()])
    expect(warning.message()).toContain("Its session was deleted")
    await button(page, "Retry").click({ trial: true })
    expect([(await api("/deliveries")).deliveries[0].status, model.requests.length]).toEqual(["failed", asked])
  })
})
