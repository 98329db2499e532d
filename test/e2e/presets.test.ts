import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { chatServer, textOfMessage } from "../support/chatServer.js"
import { makeWorld, modelFlags, toolResults } from "../support/cli.js"
import { projectRoot } from "../support/files.js"

const presets = "home/.bridle/presets"

const leaky = `import { writeFileSync } from "node:fs"
import { Plugin } from "bridle"
import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
writeFileSync("ran", "")
const Cache = Context.GenericTag("Cache")
export default Plugin.make({ name: "cache", provides: [Cache], standing: Layer.succeed(Cache, {}) })`

it("lists, shows and checks presets without running their code", async () => {
  const world = makeWorld({
    [`${presets}/mine/preset.yml`]: "name: Mine\ndescription: My own\nextends: minimal",
    [`${presets}/mine/agent.cordis.yml`]:
      "- name: ./leaky.mjs\n- name: plan-mode\n  config: { section: !!js process.env.WORD }",
    [`${presets}/mine/leaky.mjs`]: leaky,
    [`${presets}/broken/agent.cordis.yml`]:
      "- name: tool-bsah\n- name: command-compact\n- name: persona\n- name: ./old.mjs",
    [`${presets}/broken/old.mjs`]: "export default { apply(ctx) {} }"
  })
  const [list, show, sound, broken, unknown] = await Promise.all([
    world.bridle(["presets", "list", "--json"]),
    world.bridle(["presets", "show", "mine"], { env: { WORD: "hunter2" } }),
    world.bridle(["presets", "check", "mine"]),
    world.bridle(["presets", "check", path.join(world.root, presets, "broken")]),
    world.bridle(["presets", "check", "../x"])
  ])
  expect(JSON.parse(list.stdout).slice(0, 3)).toMatchObject([
    { id: "broken", broken: expect.stringContaining('Did you mean "tool-bash"?') },
    { id: "mine", name: "Mine", description: "My own" },
    { id: "standard" }
  ])
  expect(show.stdout).toMatch(/name: tool-bash[^]*!!js "process.env.WORD"/)
  expect(sound).toMatchObject({ code: 0, stderr: expect.stringContaining("./leaky.mjs") })
  expect(broken.code).toBe(1)
  expect(broken.stdout).toMatch(/tool-bsah[^]*coming-from-dsh[^]*persona: config[^]*waiting for Compaction[^]*4 faults/)
  expect(unknown).toMatchObject({ code: 2, stderr: expect.stringContaining('"../x"') })
  expect(fs.readdirSync(world.workspace)).toEqual([])

  const imported = await world.bridle(["presets", "check", "mine", "--import"])
  expect(imported).toMatchObject({ code: 1, stdout: expect.stringContaining("service Cache leaks") })
})

it("warns of a built-in that a second row repeats, unless it is meant to be repeated", async () => {
  const world = makeWorld({
    [`${presets}/twice/preset.yml`]: "extends: standard",
    [`${presets}/twice/agent.cordis.yml`]:
      "- { id: shell, name: tool-bash }\n- { id: helper, name: tool-subagent, config: { toolName: helper } }"
  })
  const { stderr } = await world.bridle(["presets", "check", "twice"])
  expect(stderr.match(/ repeats /g)).toHaveLength(1)
  expect(stderr).toMatch(/agent\.cordis\.yml:1: shell \(tool-bash\) repeats \S+standard\S+ tool-bash\./)
})

it("copies a preset whole, for its owner alone, and never over another", async () => {
  const world = makeWorld({
    "team/a/preset.yml": "name: A\norder: 1\ndescription: Kept\nextends: minimal",
    "team/a/agent.cordis.yml": "# a comment\n[]",
    "team/loop/agent.cordis.yml": "[]",
    "shared/run.sh": "true"
  })
  fs.chmodSync(`${world.root}/shared/run.sh`, 0o755)
  fs.symlinkSync("../../shared", `${world.root}/team/a/skills`)
  fs.symlinkSync(".", `${world.root}/team/loop/self`)
  const copy = (from: string, to: string) => world.bridle(["presets", "copy", from, to, "--preset-root", "../team"])
  const results = await Promise.all([copy("a", "b"), copy("a", "standard"), copy("a", "../c"), copy("loop", "d")])
  expect(results.map(({ code }) => code)).toEqual([0, 2, 2, 2])
  expect(fs.readdirSync(path.join(world.root, presets))).toEqual(["b"])
  expect(world.read(`${presets}/b/preset.yml`)).toBe("description: Kept\nextends: minimal\n")
  expect(world.read(`${presets}/b/agent.cordis.yml`)).toBe("# a comment\n[]")
  const modeOf = (name: string) => fs.lstatSync(path.join(world.root, presets, "b", name)).mode & 0o777
  expect(["skills", "skills/run.sh", "preset.yml"].map(modeOf)).toEqual([0o700, 0o700, 0o600])
})

it("refuses a faulty preset with exit code 2, before any request", async () => {
  const server = await chatServer()
  const world = makeWorld({ [`${presets}/p/preset.yml`]: "extends: p", [`${presets}/p/agent.cordis.yml`]: "[]" })
  const run = await world.bridle(["run", "Hello.", "--preset", "p", ...modelFlags(server)])
  expect(run).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("cycle: p -> p") })
  expect(server.requests).toEqual([])
})

it("installs the example plugin from its tarball, and mounts it", async () => {
  const world = makeWorld({
    [`${presets}/package.json`]: {},
    [`${presets}/checked/preset.yml`]: "extends: minimal",
    [`${presets}/checked/agent.cordis.yml`]: "- name: bridle-plugin-checks\n  config: { command: grep right answer }"
  })
  const npm = (...args: Array<string>) =>
    execFileSync("npm", [...args, "--offline", "--silent"], { cwd: path.join(world.root, presets), env: world.env })
  npm("pack", path.join(projectRoot, "examples/bridle-plugin-checks"))
  npm("install", "./bridle-plugin-checks-1.0.0.tgz")

  const write = (content: string) => ({ tool: "write", input: { file_path: "answer", content } })
  const server = await chatServer([write("wrong"), "Done.", write("right"), "Now it is done."])
  const flags = ["--preset", "checked", "--permission", "danger-full-access", ...modelFlags(server)]
  expect(await world.bridle(["run", "Answer.", ...flags])).toMatchObject({ code: 0, stdout: "Now it is done.\n" })
  expect(textOfMessage(server.requests[0].messages[0])).toContain('"grep right answer" must pass')
  expect(textOfMessage(server.requests[2].messages.at(-1))).toContain("fails. Fix it.")
  expect(toolResults(server)).toHaveLength(2)
})
