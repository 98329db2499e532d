// Playwright needs commands that Debian's Firefox lacks, so this one test uses Puppeteer.
import { launch } from "puppeteer-core"
import { expect, it, onTestFinished } from "vitest"
import { patienceMs } from "../../support/browser.js"
import { serve } from "../../support/console.js"
import { systemProgram } from "../../support/systemProgram.js"

const executablePath = systemProgram("firefox-esr", "sudo apt-get install firefox-esr")

it.skipIf(!executablePath)("takes a message, an approval and a search in Firefox", { timeout: 240_000 }, async () => {
  const write = { tool: "write", input: { file_path: "a.txt", content: "a" } }
  const { link, world } = await serve([write, "It is **written**."], {}, ["--ask", "write"])
  const browser = await launch({ browser: "firefox", executablePath, timeout: 120_000 })
  onTestFinished(() => browser.close())
  const page = await browser.newPage()
  page.setDefaultTimeout(patienceMs)
  const textOf = async (selector: string) =>
    (await page.waitForSelector(selector)).evaluate((element) => element.textContent)

  await page.goto(link)
  await (await page.waitForSelector(".composer textarea")).type("Make a file")
  await page.keyboard.press("Enter")
  expect(await textOf(".waiting button.primary:enabled")).toBe("Allow once")
  await page.click(".waiting button.primary")
  expect(await textOf(".entry .markdown")).toBe("It is written.")
  expect(world.read("workspace/a.txt")).toBe("a")
  await page.type("[type=search]", "written")
  expect(await textOf(".excerpt")).toContain("written")
})
