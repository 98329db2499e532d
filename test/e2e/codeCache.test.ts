import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { chatServer } from "../support/chatServer.js"
import { cliPath, makeWorld, modelFlags } from "../support/cli.js"
import { projectRoot, tempFolder } from "../support/files.js"

const name = `run-${process.version}-${process.arch}.v8`

/** An installation that no other test runs. */
const install = async () => {
  const root = tempFolder()
  for (const part of ["package.json", "presets", "dist/cli/bridle.cjs", "dist/cli/run.bundle"])
    fs.cpSync(path.join(projectRoot, part), path.join(root, part), { recursive: true })
  fs.symlinkSync(path.join(projectRoot, "node_modules"), path.join(root, "node_modules"))
  const program = path.join(root, path.relative(projectRoot, cliPath))
  const args = ["run", ...modelFlags(await chatServer()), "--preset", "minimal", "Go."]
  const run = async (world = makeWorld()) =>
    expect(await world.bridle(args, { program })).toMatchObject({ code: 0, stdout: "done\n" })
  return { folder: path.join(root, "dist/cli/cache"), run }
}

it("keeps compiled code for every home, and replaces it when it is stale or damaged", async () => {
  const { folder, run } = await install()
  const file = path.join(folder, name)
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

it("keeps it in the home if the installation cannot take it", async () => {
  const { folder, run } = await install()
  // Unlike a mode, a link that leads nowhere stops root too.
  fs.symlinkSync("/nowhere/cache", folder)
  const world = makeWorld()
  await run(world)
  await run(world)
  expect(fs.readdirSync(path.join(world.bridleHome, "cache"))).toEqual([name])
})
