import { execFile } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { promisify } from "node:util"
import { expect, it } from "vitest"
import { defaultLimits } from "../src/index.js"
import { chatServer } from "./support/chatServer.js"
import { toolResults } from "./support/cli.js"
import { projectRoot, tempFolder } from "./support/files.js"
import { blocksOf, manual, pages, read } from "./support/manual.js"
import { compile } from "./support/typeCheck.js"

const snippetsOf = (page: string) => blocksOf(page, "ts")

/** A snippet that others import names its file on its first line. */
const nameOf = (code: string) => /^\/\/ (\S+\.ts)\n/.exec(code)?.[1]

it("every TypeScript snippet compiles", () => {
  const files = pages.flatMap((page) =>
    snippetsOf(page).map((code, index) => [nameOf(code) ?? `${path.basename(page)}.${index}.ts`, code])
  )
  expect(files.length).toBeGreaterThan(3)
  expect(compile(tempFolder(), Object.fromEntries(files), { declaration: true })).toEqual({})
})

it.each([
  ["README.md", '{"id":"7","status":"shipped"}'],
  ["docs/promises.md", '{"id":"7","shop":"north","status":"shipped"}']
])("the first example of %s runs", async (page, result) => {
  const model = await chatServer([{ tool: "find_order", input: { id: "7" } }, "It has shipped."], {
    dialect: "deepseek"
  })
  const folder = tempFolder()
  const example = snippetsOf(page)[0].replace('"deepseek-flash"', `$&, { baseUrl: "${model.baseUrl}" }`)
  compile(folder, { "example.ts": example })
  const env = { ...process.env, DEEPSEEK_API_KEY: "key" }
  const output = await promisify(execFile)(process.execPath, ["out/example.js"], { cwd: folder, env })
  expect(output).toEqual({ stdout: "It has shipped.\n", stderr: "" })
  expect(toolResults(model)).toEqual([result])
  expect(fs.readdirSync(process.env.HOME)).toEqual([])
})

it.each([
  ["docs/library.md", "await Effect.runPromise(program)", "north refunded 7"],
  ["docs/waiting.md", "", "Refunded order 7."]
])("the first example of %s makes its refund", async (page, start, result) => {
  const model = await chatServer([{ tool: "refund", input: { id: "7" } }])
  const folder = tempFolder()
  const example = snippetsOf(page)[0].replace(/"deepseek-flash"|"qwen3"/, `$&, { baseUrl: "${model.baseUrl}" }`)
  compile(folder, { "example.ts": example + start })
  const env = { ...process.env, DEEPSEEK_API_KEY: "key" }
  await promisify(execFile)(process.execPath, ["out/example.js"], { cwd: folder, env })
  expect(toolResults(model)).toEqual([result])
})

it("the tutorial's test passes", async () => {
  const folder = tempFolder()
  compile(folder, Object.fromEntries(snippetsOf("docs/tutorial.md").map((code) => [nameOf(code), code])))
  const { stdout } = await promisify(execFile)(process.execPath, ["--test", "out/agent.test.js"], { cwd: folder })
  expect(stdout).toMatch(/pass 1\b/)
})

it("the manual gives each limit's default", () => {
  const units = { KiB: 1024, MiB: 1024 ** 2 }
  const rows = [...read("docs/limits.md").matchAll(/^\| `(\w+)` \| ([\d,]+) ?(\w*) \|/gm)]
  const stated = rows.map(([, key, amount, unit]) => [key, Number(amount.replaceAll(",", "")) * (units[unit] ?? 1)])
  expect(Object.fromEntries(stated)).toEqual(defaultLimits)
})

it("every link leads somewhere, and the README lists every page", () => {
  const anchorsOf = (page: string) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-")
    )
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g)].flatMap(([link, file, anchor]) => {
      const target = file === "" ? page : path.join(path.dirname(page), file)
      const found = fs.existsSync(path.join(projectRoot, target)) && (!anchor || anchorsOf(target).includes(anchor))
      return found ? [] : `${page}: ${link}`
    })
  )
  expect(broken).toEqual([])
  expect(manual.filter((page) => !read("README.md").includes(`](${page})`))).toEqual([])
})
