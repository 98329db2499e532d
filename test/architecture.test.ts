import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { expect, it } from "vitest"
import { projectRoot } from "./support/files.js"

const source = path.join(projectRoot, "src")

const modules = fs
  .readdirSync(source, { recursive: true, encoding: "utf8" })
  .filter((file) => /\.tsx?$/.test(file))
  .map((file) => {
    const text = fs.readFileSync(path.join(source, file), "utf8")
    const found = text.matchAll(/^(?:import|export)( type)?\s(?:[^"=(]*?from )?"([^"]+)"|\bimport\("([^"]+)"\)/gm)
    const imports = [...found].map(([, type, eager, lazy]) => {
      const name = eager ?? lazy
      const local = name.startsWith(".")
      const target = local ? path.join(path.dirname(file), name).replace(/\.js$/, "") : name
      return { target, local, typeOnly: type !== undefined, lazy: lazy !== undefined }
    })
    return { name: file.replace(/\.tsx?$/, ""), text, imports }
  })

const edges = modules.flatMap(({ name, imports }) => imports.map((edge) => ({ from: name, ...edge })))
const where = (wrong: (edge: (typeof edges)[number]) => boolean) =>
  edges.filter(wrong).map(({ from, target }) => `${from} → ${target}`)

it("services import only Effect, platform types and each other", () => {
  expect(edges.filter(({ from }) => from.startsWith("services/")).length).toBeGreaterThan(100)
  expect(
    where(
      ({ from, target, typeOnly }) =>
        from.startsWith("services/") &&
        !/^(effect|services)\//.test(target) &&
        !(typeOnly && target.startsWith("@effect/platform/"))
    )
  ).toEqual([])
})

it("a layer reaches another subsystem only through its service", () => {
  expect(
    where(({ from, target, local }) => {
      const subsystem = /^layers\/((?:plugins\/)?[^/]+)/.exec(from)?.[1]
      return subsystem !== undefined && local && !new RegExp(`^(services|layers/(shared|${subsystem}))/`).test(target)
    })
  ).toEqual([])
})

it("no module imports itself through others, even for a type", () => {
  const done = new Set<string>()
  const cycles: Array<string> = []
  const visit = (name: string, trail: Array<string>) => {
    if (trail.includes(name)) cycles.push([...trail.slice(trail.indexOf(name)), name].join(" → "))
    if (trail.includes(name) || done.has(name)) return
    for (const { from, target, local } of edges) {
      if (from === name && local) visit(target, [...trail, name])
    }
    done.add(name)
  }
  for (const { name } of modules) visit(name, [])
  expect(cycles).toEqual([])
})

it("only the two effect folders reach into Effect's internals", () => {
  const internals = /unsafeMap|Context\.unsafeMake|\.current(Context|Scheduler)|effect\/Scheduler|Service not found/
  const folders = modules.filter(({ text }) => internals.test(text)).map(({ name }) => path.dirname(name))
  expect([...new Set(folders)].sort()).toEqual(["layers/shared/effect", "services/effect"])
})

it.each([
  ["bridle", "dist/node/parts/core.js"],
  ["./dist/index.js", "dist/layers/sessions/"]
])("importing %s loads no subpath's feature and no outside SDK", (specifier, part) => {
  const hook = "export const load = (url, context, next) => (process._rawDebug(url), next(url, context))"
  const script = `import { register } from "node:module"
    register("data:text/javascript," + encodeURIComponent(${JSON.stringify(hook)}))
    await import("${specifier}")`
  const loaded = execFileSync("sh", ["-c", '"$0" --input-type=module -e "$1" 2>&1', process.execPath, script], {
    cwd: projectRoot,
    encoding: "utf8"
  }).split("\n")
  expect(loaded).toContainEqual(expect.stringContaining(part))
  const subpaths =
    /dist\/(node\/)?(mcp|hooks|dynamic|webhooks|server|cluster|testing)\.js|dist\/programs\/(server|cli)\//
  const sdks = /node_modules\/(@modelcontextprotocol|@ai-sdk|quickjs|@effect\/(sql|cluster|cli)|@libsql|yaml|undici)/
  expect(loaded.filter((url) => subpaths.test(url) || sdks.test(url))).toEqual([])
})
