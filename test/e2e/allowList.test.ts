// Every address here is a loopback one.
import { describe, expect, it, vi } from "vitest"
import { canLimitNetwork, site } from "../support/allowList.js"
import { chatServer } from "../support/chatServer.js"
import { makeWorld, modelFlags, toolResults } from "../support/cli.js"
import { openTerminal } from "../support/terminal.js"
import { issueOpened, sendGitHub, startServe } from "../support/webhooks.js"

/** Commands send this address to their proxy, as they do any but their own 127.0.0.1. */
const sites = async (count: number) =>
  Promise.all(
    Array.from({ length: count }, async () => {
      const made = await site(undefined, "127.0.0.2")
      return { ...made, host: `127.0.0.2:${made.port}` }
    })
  )

const curl = (...all: Array<{ host: string }>) => ({
  tool: "bash",
  input: { command: `curl -sS ${all.map(({ host }) => `http://${host}/`).join(" ")}` }
})

describe.skipIf(!canLimitNetwork)("--allow-domain", () => {
  it("adds to the profile's list, prints the flag for another host, and is logged", async () => {
    const [a, b, other] = await sites(3)
    const world = makeWorld({ "home/.bridle/profile.yml": `allowDomains: ["${a.host}"]` })
    const server = await chatServer([curl(a, b, other), "Done.", curl(a, b, other), "Done.", curl(a), "Done."])
    const run = (...flags: Array<string>) => world.bridle(["run", ...modelFlags(server), ...flags, "Go."])
    expect((await run("--allow-domain", b.host)).stderr).toContain(`To allow it: --allow-domain '${other.host}'`)
    expect(toolResults(server)[0]).toContain(`${other.host} is not on this session's allow-list`)
    await run("--continue")
    await run("--network", "off", "--allow-domain", a.host)
    expect([a, b, other].map(({ seen }) => seen.length)).toEqual([2, 2, 0])

    const { code, stderr } = await run("--allow-domain", "https://example.com/")
    expect([code, stderr]).toEqual([2, expect.stringContaining('"https://example.com/" is not HOST[:PORT]')])
  })

  it("in the chat asks while the command runs, and /clear keeps the list but not the answer", async () => {
    const [listed, other] = await sites(2)
    const server = await chatServer([curl(other), curl(other), "Both done."])
    const terminal = openTerminal(makeWorld(), modelFlags(server))
    await terminal.sees("/help lists the commands")
    terminal.enter(`/permission allow-domain ${listed.host}`)
    await terminal.sees(`only reaches ${listed.host}`)
    terminal.enter("Go.")
    await terminal.sees(`bash wants to reach ${other.host}, inside the sandbox`)
    await terminal.sees("Allow?")
    terminal.enter("a")
    await terminal.sees("Both done.")
    expect(other.seen).toHaveLength(2)
    terminal.enter("/clear")
    await terminal.sees("/help lists the commands")
    terminal.enter("/permission allow-domain 127.0.0.3")
    await terminal.sees(`only reaches ${listed.host}\n  only reaches 127.0.0.3`)
  })

  it("takes the place of a webhook's default, with the rule's list before the host's, unless the rule says off", async () => {
    const [ours, hosts] = await sites(2)
    const rule = (id: string, more: string) =>
      `    - { id: ${id}, kind: github, session: { workspace: ../../workspace, permission: quiet, prompt: Go., ${more} } }`
    const profile = [
      "permissionPresets: { quiet: { sandbox: read-only, approval: never } }",
      "webhooks:",
      "  sources: [{ kind: github, path: /github, secretEnv: GITHUB_HOOK }]",
      "  rules:",
      rule("own", `allowDomains: ["${ours.host}"]`),
      rule("plain", ""),
      rule("closed", `allowDomains: ["${ours.host}"], network: off`)
    ]
    const world = makeWorld({ "home/.bridle/profile.yml": profile.join("\n") })
    const server = await chatServer(({ messages }) => (messages.at(-1).role === "tool" ? "Done." : curl(ours, hosts)))
    const { webhooks } = await startServe(world, [...modelFlags(server), "--allow-domain", hosts.host])
    await sendGitHub(`${webhooks}/github`, issueOpened(1))
    await vi.waitFor(() => expect(server.requests).toHaveLength(6), { timeout: 60_000 })
    const answered = server.requests
      .flatMap((request) => toolResults({ requests: [request] }))
      .map((text) => [ours, hosts].flatMap(({ host }) => (text.includes(`${host} answers`) ? [host] : [])).join())
    expect(answered.sort()).toEqual(["", ours.host, hosts.host].sort())
  })
})
