import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { chatServer } from "../support/chatServer.js"
import { makeWorld, modelFlags } from "../support/cli.js"

it("keeps compiled code from the second run on, and replaces it when it is stale or damaged", async () => {
  const world = makeWorld()
  const flags = [...modelFlags(await chatServer()), "--preset", "minimal"]
  const folder = path.join(world.bridleHome, "cache")
  const file = path.join(folder, `run-${process.version}-${process.arch}.v8`)
  const run = async () =>
    expect(await world.bridle(["run", ...flags, "Go."])).toMatchObject({ code: 0, stdout: "done\n" })

  await run()
  expect(fs.existsSync(folder)).toBe(false)
  await run()
  const [code, { ino, mode }] = [fs.readFileSync(file), fs.statSync(file)]
  expect(mode & 0o777).toBe(0o600)
  await run()
  expect(fs.statSync(file).ino).toBe(ino)

  const ofAnotherBuild = Buffer.concat([Buffer.from("?"), code.subarray(1)])
  for (const bad of [ofAnotherBuild, code.subarray(0, 5000)]) {
    fs.writeFileSync(file, bad)
    await run()
    expect(fs.readFileSync(file).equals(bad)).toBe(false)
  }
})
