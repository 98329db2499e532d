import { firefox } from "playwright-core"
import { expect, it, onTestFinished } from "vitest"
import { button, patienceMs, say, shows } from "../../support/browser.js"
import { serve } from "../../support/console.js"
import { systemProgram } from "../../support/systemProgram.js"

const executablePath = systemProgram("firefox-esr", "sudo apt-get install firefox-esr")

it.skipIf(!executablePath)("takes a message, an approval and a search in Firefox", { timeout: 240_000 }, async () => {
  const write = { tool: "write", input: { file_path: "a.txt", content: "a" } }
  const { link, world } = await serve([write, "It is **written**."], {}, ["--ask", "write"])
  // This channel drives a stock Firefox, over WebDriver BiDi.
  const browser = await firefox.launch({ channel: "moz-firefox", executablePath })
  onTestFinished(() => browser.close())
  // It cannot emulate media features.
  const page = await browser.newPage({ colorScheme: null, reducedMotion: null, forcedColors: null, contrast: null })
  page.setDefaultTimeout(patienceMs)
  await page.goto(link)
  await say(page, "Make a file")
  await button(page, "Allow once").click()
  await shows(page, "It is written.")
  expect(world.read("workspace/a.txt")).toBe("a")
  await page.getByLabel("Search sessions").fill("written")
  await page.locator(".excerpt").getByText("written").waitFor()
})
