import { spawnSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { projectRoot, put } from "./files.js"

/** Makes `folder` a project that has the built package, Effect, zod and Vitest installed. */
export const linkPackages = (folder: string) => {
  put(folder, { "package.json": { type: "module" } })
  fs.mkdirSync(path.join(folder, "node_modules"))
  fs.symlinkSync(projectRoot, path.join(folder, "node_modules/bridle"))
  for (const name of [
    "effect",
    "@effect",
    "@types",
    "@ai-sdk",
    "@opentelemetry",
    "@standard-schema",
    "vitest",
    "zod"
  ]) {
    fs.symlinkSync(path.join(projectRoot, "node_modules", name), path.join(folder, "node_modules", name))
  }
  return folder
}

/** Only for a package that is really inside `node_modules` does the compiler keep to the names that it exports. */
const copyDeclarations = (folder: string) => {
  const copy = path.join(folder, "node_modules/bridle")
  fs.unlinkSync(copy)
  const filter = (file: string) => file.endsWith(".d.ts") || fs.statSync(file).isDirectory()
  fs.cpSync(path.join(projectRoot, "dist"), path.join(copy, "dist"), { recursive: true, filter })
  fs.copyFileSync(path.join(projectRoot, "package.json"), path.join(copy, "package.json"))
}

/**
 * Compiles a user's modules, strictly, against the built declarations. Gives each file's errors, and emits to `out/`.
 * With `declaration`, the types of their exports must have names, as in a library, and the output cannot be run.
 */
export const compile = (folder: string, files: Record<string, string>, { declaration = false } = {}) => {
  const compilerOptions = { strict: true, module: "NodeNext", target: "ES2023", types: ["node"], skipLibCheck: true }
  put(linkPackages(folder), {
    ...files,
    "tsconfig.json": { compilerOptions: { ...compilerOptions, declaration, outDir: "out" }, files: Object.keys(files) }
  })
  if (declaration) copyDeclarations(folder)
  const tsc = path.join(projectRoot, "node_modules/typescript/bin/tsc")
  const { stdout, stderr } = spawnSync(process.execPath, [tsc, "--pretty", "false"], { cwd: folder, encoding: "utf8" })
  const errors: Record<string, string> = {}
  for (const error of `${stdout}${stderr}`.split(/^(?=\S)/m).filter(Boolean)) {
    const file = error.slice(0, error.indexOf("("))
    errors[file] = (errors[file] ?? "") + error
  }
  return errors
}
