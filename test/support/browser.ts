// Drives the console in the system's Chromium.
import { type Browser, chromium, type Page } from "playwright-core"
import { afterAll, beforeAll, expect, onTestFinished } from "vitest"
import { systemProgram } from "./systemProgram.js"

export const chromiumPath = systemProgram("chromium", "sudo apt-get install chromium")

export const patienceMs = Number(process.env.VITEST_PATIENCE_MS ?? 60_000)

const args = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync"
]

export const button = (page: Pick<Page, "getByRole">, name: string | RegExp) =>
  page.getByRole("button", { name, exact: true })

export const goTo = (page: Page, name: string) => page.getByRole("complementary").getByRole("link", { name }).click()

export const say = async (page: Page, text: string) => {
  await page.getByLabel("Message", { exact: true }).fill(text)
  await page.keyboard.press("Enter")
}

export const shows = (page: Page, text: string | RegExp) => page.getByRole("main").getByText(text).first().waitFor()

/** One browser for a `describe`. The function that it gives opens a link in a fresh profile. */
export const useBrowser = () => {
  let browser: Browser
  beforeAll(async () => void (browser = await chromium.launch({ executablePath: chromiumPath, args })))
  afterAll(() => browser?.close())

  return async (link: string, viewport = { width: 1280, height: 800 }) => {
    const context = await browser.newContext({ viewport })
    onTestFinished(() => context.close())
    context.setDefaultTimeout(patienceMs)
    const page = await context.newPage()
    const faults: Array<string> = []
    page.on("pageerror", ({ message }) => faults.push(message))
    page.on("dialog", (dialog) => (faults.push(`A dialog: ${dialog.message()}`), dialog.dismiss()))
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()))
    page.on(
      "request",
      (request) => new URL(request.url()).origin !== new URL(link).origin && faults.push(request.url())
    )
    await page.goto(link)
    /** No script error, dialog, CSP violation or request to another host so far. */
    const expectNoFaults = () => expect(faults).toEqual([])
    return { page, context, expectNoFaults }
  }
}
