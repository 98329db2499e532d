import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { chatServer } from "../support/chatServer.js"
import { makeWorld, modelFlags } from "../support/cli.js"
import type { Body } from "../support/modelServer.js"

const days = (count: number) => count * 86_400_000

/** As if all that the home holds had been stored that much earlier. */
const age = (home: string, ms: number) => {
  for (const name of fs.readdirSync(home, { recursive: true, encoding: "utf8" })) {
    const file = path.join(home, name)
    const earlier = new Date(fs.statSync(file).mtimeMs - ms)
    if (name.endsWith(".jsonl")) {
      const text = fs.readFileSync(file, "utf8")
      fs.writeFileSync(
        file,
        text.replace(/(?<="(time|createdAt)":)\d+/g, (time) => String(Number(time) - ms))
      )
    }
    fs.utimesSync(file, earlier, earlier)
  }
}

it("prunes old sessions with their checkpoints, and keeps those of a session that stays", async () => {
  const world = makeWorld({ "workspace/a.txt": "first\n", "other/a.txt": "second\n" })
  const model = await chatServer(({ messages }: Body) =>
    messages.at(-1).role === "tool" ? "Done." : { tool: "bash", input: { command: "echo changed > a.txt" } }
  )
  const flags = [...modelFlags(model), "--sandbox", "danger-full-access"]
  const other = { cwd: path.join(world.root, "other") }
  const run = async (args: Array<string>, options = {}) => {
    const { code, stderr } = await world.bridle(["run", ...flags, ...args], options)
    expect(code, stderr).toBe(0)
    return /^session (\S+)/m.exec(stderr)?.[1]
  }
  const prune = (...args: Array<string>) => world.bridle(["sessions", "prune", ...args])
  const shadows = () => fs.readdirSync(path.join(world.bridleHome, "checkpoints"))

  const [old, kept] = await Promise.all([run(["Change it."]), run(["Change it."], other)])
  age(world.bridleHome, days(10))
  const log = path.join(world.bridleHome, "sessions", `${kept}.jsonl`)
  const seq = fs.readFileSync(log, "utf8").split("\n").length - 2
  fs.appendFileSync(log, `${JSON.stringify({ type: "session/title", seq, time: Date.now(), data: { title: "A" } })}\n`)
  expect(shadows()).toHaveLength(2)

  expect(await prune()).toMatchObject({ code: 2, stderr: expect.stringContaining("--older-than") })
  expect(await prune("--older-than", "7", "--dry-run")).toMatchObject({ code: 0, stdout: `${old}\n` })
  world.put({ "home/.bridle/profile.yml": "sessions: { retentionDays: 7 }" })
  expect(JSON.parse((await prune("--json")).stdout)).toEqual({ deleted: [old], spared: [], images: 0 })
  expect(fs.readdirSync(path.join(world.bridleHome, "sessions"))).toEqual([`${kept}.jsonl`])
  expect(shadows()).toHaveLength(1)
  await run(["--continue", "/undo"], other)
  expect(world.read("other/a.txt")).toBe("second\n")
})
