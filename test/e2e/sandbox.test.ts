import { execFileSync, spawn } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { button, chromiumPath, say, useBrowser } from "../support/browser.js"
import { chatServer } from "../support/chatServer.js"
import { cliPath, makeWorld, modelFlags, toolResults } from "../support/cli.js"
import { openTerminal } from "../support/terminal.js"
import { hasSandbox } from "../support/tools.js"
import { startServe } from "../support/webhooks.js"

const bash = (command: string, more = {}) => ({ tool: "bash", input: { command, ...more } })
const commit = bash("git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m next")
const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000, interval: 50 })

const withRepository = () => {
  const world = makeWorld({ "sibling/file": "" })
  const git = (...args: Array<string>) => execFileSync("git", args, { cwd: world.workspace, stdio: "pipe" }).toString()
  git("init")
  return { ...world, commits: () => Number(git("rev-list", "--count", "--all")) }
}

describe.skipIf(!hasSandbox)("the CLI's sandbox", () => {
  it("run prints the flags that a refused call needs, and they work", async () => {
    const world = withRepository()
    const edit = bash("echo changed > ../sibling/file", { add_dir: "../sibling", justification: "It is there." })
    const server = await chatServer([commit, edit, "Done.", commit, edit, "Done."])
    const { stderr } = await world.bridle(["run", ...modelFlags(server), "Go."])
    expect(stderr).toContain("To allow it: --git write")
    expect(stderr).toContain(`To allow it: --add-dir '${path.join(world.root, "sibling")}'`)
    expect([world.commits(), world.read("sibling/file")]).toEqual([0, ""])
    await world.bridle(["run", ...modelFlags(server), "--continue", "--git", "write", "--add-dir", "../sibling", "Go."])
    expect([world.commits(), world.read("sibling/file")]).toEqual([1, "changed\n"])
  })

  it("chat asks about git, and `always` reaches the next run", async () => {
    const world = withRepository()
    const server = await chatServer([commit, commit, commit, "All three.", commit, "Done."])
    const terminal = openTerminal(world, modelFlags(server))
    await terminal.sees("/help lists the commands")
    terminal.enter("Go.")
    for (const answer of ["y", "w"]) {
      await terminal.sees("bash wants to write to git, inside the sandbox")
      await terminal.sees("a: for this session   w: always in this workspace")
      await terminal.sees("Allow?")
      terminal.enter(answer)
    }
    await terminal.sees("All three.")
    await world.bridle(["run", ...modelFlags(server), "Go."])
    expect(world.commits()).toBe(4)
  })

  describe.skipIf(!chromiumPath)("in the console", () => {
    const open = useBrowser()

    it("offers the same answers", async () => {
      const world = withRepository()
      const { origin, token } = await startServe(world, modelFlags(await chatServer([commit, commit, "Both."])))
      const { page } = await open(`${origin}/#token=${token}`)
      await button(page, /^Standard/).click()
      await say(page, "Go.")
      await page.getByText("It wants to write to git, inside the sandbox.").waitFor()
      await button(page, /^Allow for this session/).waitFor()
      await button(page, /^Always in this workspace/).click()
      await page.getByText("Both.").waitFor()
      expect([world.commits(), fs.readdirSync(path.join(world.bridleHome, "git-allowed")).length]).toEqual([2, 1])
    })
  })

  it("serve never prints a token that it was given", async () => {
    const { output } = await startServe(makeWorld(), [], {
      env: { BRIDLE_CONSOLE_TOKEN: "a-long-supplied-token-of-mine" }
    })
    expect(output.stdout + output.stderr).not.toContain("supplied-token")
  })

  it.skipIf(process.platform !== "linux")(
    "serve hides the file that a generated token goes to, renamed or not",
    async () => {
      const world = makeWorld({ "workspace/other.log": "shown" })
      const model = await chatServer([bash("cat *.log"), { tool: "read", input: { file_path: "old.log" } }, "Done."])
      const log = fs.openSync(path.join(world.workspace, "serve.log"), "w")
      const options = { cwd: world.workspace, env: world.env, stdio: ["ignore", log, "ignore"] }
      const child = spawn(process.execPath, [cliPath, "serve", "--port", "0", ...modelFlags(model)], options)
      onTestFinished(() => void child.kill("SIGKILL"))
      fs.closeSync(log)
      await eventually(() => expect(world.read("workspace/serve.log")).toMatch(/#token=\S+\n/))
      const [, origin, token] = /console: (\S+)\/#token=(\S+)/.exec(world.read("workspace/serve.log"))
      fs.renameSync(path.join(world.workspace, "serve.log"), path.join(world.workspace, "old.log"))

      const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" }
      const post = async (route: string, body: object) =>
        (await fetch(`${origin}/api/${route}`, { method: "POST", headers, body: JSON.stringify(body) })).text()
      const { header } = JSON.parse(await post("sessions", { permission: "read-only" }))
      await post(`sessions/${header.id}/prompt`, { text: "Go." })
      await eventually(() => expect(model.requests).toHaveLength(3))
      expect(toolResults(model)).toEqual(["shown", expect.stringContaining("is hidden")])
    }
  )
})
