// Has the compiler compare every export of a release with today's. Give it a checkout in which the release is built.
import { spawnSync } from "node:child_process"
import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import { types } from "node:util"
import { readDeclarations } from "./declarations.mjs"

if (process.argv.length !== 3) {
  console.error("Usage: npm run surface:compare -- DIR, where DIR is a checkout in which a release is built.")
  process.exit(2)
}
const projectRoot = path.resolve(import.meta.dirname, "../..")
const releaseRoot = fs.realpathSync(process.argv[2])
const { subpaths, mentions } = readDeclarations(releaseRoot)

const alias = (prefix, subpath) => prefix + subpath.replaceAll("/", "_")
const importsOf = (prefix, from) =>
  subpaths.map(({ name }) => `import * as ${alias(prefix, name)} from "${name.replace("bridle", from)}"\n`).join("")

/** Each copied declaration names today's versions of the other exports, so that one change is reported once. */
const copyRelease = (copy) => {
  fs.cpSync(path.join(releaseRoot, "dist"), path.join(copy, "dist"), { recursive: true })
  const manifest = JSON.parse(fs.readFileSync(path.join(releaseRoot, "package.json"), "utf8"))
  fs.writeFileSync(path.join(copy, "package.json"), JSON.stringify({ ...manifest, name: "release" }))
  for (const file of new Set(mentions.map(({ file }) => file))) {
    const places = new Map(mentions.filter((each) => each.file === file).map((each) => [each.start, each]))
    let text = fs.readFileSync(file, "utf8")
    for (const { start, end, prefix, subpath, name } of [...places.values()].sort((a, b) => b.start - a.start)) {
      text = `${text.slice(0, start)} ${prefix}${alias("now_", subpath)}.${name}${text.slice(end)}`
    }
    fs.writeFileSync(path.join(copy, path.relative(releaseRoot, file)), importsOf("now_", "bridle") + text)
  }
}

/** A value must still do what it did. A type must fit both ways, since programs read it and also write their own. */
const checksOf = (subpath, { name, isValue, isType, neededTypeArguments }) => {
  const [then, now] = ["then_", "now_"].map((prefix) => `${alias(prefix, subpath)}.${name}`)
  const given = neededTypeArguments > 0 ? `<${Array(neededTypeArguments).fill("never").join(", ")}>` : ""
  const check = (use, from, to) => ({ label: `${subpath} ${name}, ${use}`, code: `void ((x: ${from}): ${to} => x)` })
  return [
    ...(isValue ? [check("used", `typeof ${now}`, `typeof ${then}`)] : []),
    ...(isType ? [check("read", now + given, then + given), check("written", then + given, now + given)] : [])
  ]
}

const compile = (folder, program) => {
  copyRelease(path.join(folder, "node_modules/release"))
  fs.symlinkSync(projectRoot, path.join(folder, "node_modules/bridle"))
  for (const name of ["effect", "@effect", "@ai-sdk", "@types"]) {
    fs.symlinkSync(path.join(projectRoot, "node_modules", name), path.join(folder, "node_modules", name))
  }
  const compilerOptions = { strict: true, module: "NodeNext", types: ["node"], skipLibCheck: true, noEmit: true }
  fs.writeFileSync(path.join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["checks.mts"] }))
  fs.writeFileSync(path.join(folder, "checks.mts"), program)
  const tsc = path.join(projectRoot, "node_modules/typescript/bin/tsc")
  const { stdout, stderr } = spawnSync(process.execPath, [tsc, "--pretty", "false"], { cwd: folder, encoding: "utf8" })
  return `${stdout}${stderr}`.split(/^(?=\S)/m).filter(Boolean)
}

/** The names that a subpath has at run time. The compiler does not notice a value that has become a type alone. */
const valuesOf = async (root, subpath) => {
  const { exports } = JSON.parse(fs.readFileSync(path.join(root, "package.json"), "utf8"))
  const module = await import(path.join(root, exports[subpath.replace("bridle", ".")].default))
  return Object.entries(module).flatMap(([name, value]) =>
    types.isModuleNamespaceObject(value) ? Object.keys(value).map((inner) => `${name}.${inner}`) : name
  )
}

for (const { name: subpath } of subpaths) {
  const kept = await valuesOf(projectRoot, subpath)
  const gone = (await valuesOf(releaseRoot, subpath)).filter((name) => !kept.includes(name))
  for (const name of gone) console.log(`${subpath} ${name} is gone at run time.`)
}

const checks = subpaths.flatMap(({ name, exports }) => exports.flatMap((exported) => checksOf(name, exported)))
const header = importsOf("then_", "release") + importsOf("now_", "bridle")
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "bridle-compare-"))
try {
  const errors = compile(folder, header + checks.map(({ code }) => code).join("\n"))
  for (const error of errors) {
    const check = checks[Number(/^checks\.mts\((\d+)/.exec(error)?.[1]) - header.split("\n").length]
    console.log(`${check?.label ?? "The comparison itself"}\n  ${error.trim().split("\n").at(-1).trim()}`)
  }
  console.log(`${errors.length} of ${checks.length} comparisons differ.`)
} finally {
  fs.rmSync(folder, { recursive: true })
}
