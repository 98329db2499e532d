import * as path from "node:path"
import { describe, expect, it, vi } from "vitest"
import { button, chromiumPath, goTo, say, shows, useBrowser } from "../support/browser.js"
import { chatServer } from "../support/chatServer.js"
import { makeWorld, modelFlags, toolResults } from "../support/cli.js"
import { oauthServer } from "../support/mcp/oauthServer.js"
import { sdkOverHttp, sdkOverStdio } from "../support/mcp/sdkServers.js"
import { keys, openTerminal } from "../support/terminal.js"
import { startServe } from "../support/webhooks.js"

vi.setConfig({ testTimeout: 240_000 })

const config = ["--mcp-config", "../mcp.json"]
const invite = { tool: "mcp__party__invite" }

describe.skipIf(!chromiumPath)("MCP in the console", () => {
  const open = useBrowser()

  const serve = async (mcpServers: object, script: Parameters<typeof chatServer>[0]) => {
    const world = makeWorld({ "mcp.json": { mcpServers } })
    const model = await chatServer(script)
    const { origin, token } = await startServe(world, [...modelFlags(model), ...config, "--allow", "mcp__*"])
    const opened = await open(`${origin}/#token=${token}`)
    await opened.page.getByRole("link", { name: "New session" }).first().click()
    return { ...opened, world, model }
  }

  it("takes a server from needing a login to connected, mends an entry, and warns before it reconnects", async () => {
    const { url } = await oauthServer()
    const { page, context, world, expectNoFaults } = await serve(
      { docs: { url }, party: { command: "${UNSET_PROGRAM}" } },
      ["Hello."]
    )
    await say(page, "Hi.")
    await shows(page, "Hello.")
    await goTo(page, "MCP servers")
    const [docs, party] = ["docs", "party"].map((name) => page.getByRole("region", { name }))
    await docs.getByText("Run bridle mcp login docs on the server, then reconnect.").waitFor()
    await docs.getByText(`From ${path.join(world.root, "mcp.json")}`).waitFor()

    const login = world.start(["mcp", "login", "docs", "--no-browser", ...config])
    const [address] = await login.printed(/^http\S+(?=\n)/m)
    const tab = await context.newPage()
    await tab.goto(address)
    await tab.getByText("You can close this page").waitFor()
    expect((await login.done).code).toBe(0)
    await tab.close()
    await button(docs, "Reconnect").click()
    await docs.getByText("1 tool", { exact: true }).waitFor()

    await party.getByText("The variable UNSET_PROGRAM is not set.").waitFor()
    world.put({ "mcp.json": { mcpServers: { docs: { url }, party: sdkOverStdio({ legacy: "reject" }) } } })
    await button(party, "Reconnect").click()
    await party.getByText("protocol 2026-07-28").waitFor()
    expect(await party.count()).toBe(1)

    await button(docs, "Reconnect").click()
    await docs.getByRole("alert").getByText("cuts any call").waitFor()
    await button(docs, "Cancel").press("Enter")
    await button(docs, "Reconnect").and(page.locator(":focus")).waitFor()
    expectNoFaults()
  })

  it("shows a server's form as one form, checks it, and can cancel it", async () => {
    const { url } = await sdkOverHttp()
    const { page, model, expectNoFaults } = await serve({ party: { url } }, [invite, invite, "All done."])
    await say(page, "Invite two.")
    const form = page.getByRole("region", { name: "MCP server party asks" })
    const message = form.getByText("Whom shall I <b>invite</b>?")
    const email = form.getByRole("textbox", { name: "Email" })
    await message.waitFor()
    await email.fill("ada")
    await button(form, "Answer").click()
    await form.getByRole("alert").getByText("Give an email address").waitFor()
    expect([await message.count(), await email.inputValue()]).toEqual([1, "ada"])
    await email.fill("ada@example.com")
    await button(form, "Answer").click({ trial: true })
    await email.press("Enter")
    await form.getByRole("alert").waitFor({ state: "detached" })
    await button(form, "Cancel").click()
    await shows(page, "All done.")
    expect(toolResults(model)).toEqual(["accept ada@example.com", "cancel"])
    expectNoFaults()
  })
})

it('takes "yes" for a form in the chat, and asks for no field after "no"', async () => {
  const { url } = await sdkOverHttp()
  const model = await chatServer([invite, invite, "All done."])
  const world = makeWorld({ "mcp.json": { mcpServers: { party: { url } } } })
  const terminal = openTerminal(world, [...modelFlags(model), ...config, "--allow", "mcp__*"])
  const answer = async (shown: string, typed: string) => {
    await terminal.sees(shown)
    await terminal.sees("Answer: ")
    terminal.enter(typed)
  }
  await terminal.sees("> ")
  terminal.enter("Invite two.")
  await answer("MCP server party: Whom shall I", "yes")
  await answer("MCP server party: Email", "ada")
  await answer("Give an email address", "ada@example.com")
  await answer("MCP server party: Whom shall I", "no")
  await terminal.sees("All done.")
  expect(toolResults(model)).toEqual(["accept ada@example.com", "decline"])
  terminal.press(keys.ctrlD)
})
