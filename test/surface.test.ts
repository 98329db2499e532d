import * as fs from "node:fs"
import * as path from "node:path"
import { beforeAll, expect, it } from "vitest"
import { readSurface, reportFile } from "../scripts/surface/report.mjs"
import { projectRoot, tempFolder } from "./support/files.js"
import { compile } from "./support/typeCheck.js"

let surface: Awaited<ReturnType<typeof readSurface>>
beforeAll(async () => void (surface = await readSurface(projectRoot)))

it("the public surface is as reported. If the change is meant, run `npm run surface`", () => {
  expect(surface.report).toBe(fs.readFileSync(path.join(projectRoot, reportFile), "utf8"))
})

it("every class and interface in a public signature is exported", () => {
  // These only lend their fields to types that are.
  const bases = ["Blocked", "CommonOptions", "Keyed", "Point"]
  const hidden = surface.unexported.filter(({ name, isNominal }) => isNominal && !bases.includes(name))
  expect(hidden.map(({ name, usedBy }) => `${name}, for ${usedBy}`)).toEqual([])
})

it("a library can export whatever an export is, or returns", async () => {
  const lines = ["declare function use<T>(value: T): T extends (...args: never) => infer Result ? Result : T"]
  for (const [index, { name: subpath, exports }] of surface.subpaths.entries()) {
    const module = await import(path.join(projectRoot, "dist", `${subpath.split("/")[1] ?? "index"}.js`))
    const values = exports.filter(({ name }) => name.split(".").reduce((outer, key) => outer[key], module))
    lines.push(`import * as m${index} from "${subpath}"`)
    lines.push(...values.map(({ name }, at) => `export const v${index}_${at} = use(m${index}.${name})`))
  }
  expect(lines.length).toBeGreaterThan(200)
  expect(compile(tempFolder(), { "library.ts": lines.join("\n") }, { declaration: true })).toEqual({})
})

it("of outside types, only Effect's, the AI SDK's model and Standard Schema are public", () => {
  expect(surface.packages).toEqual(["@ai-sdk/provider", "@effect/platform", "@standard-schema/spec", "effect"])
})
