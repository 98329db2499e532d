import { spawnSync } from "node:child_process"
import * as fs from "node:fs"
import * as path from "node:path"
import { projectRoot, put } from "./files.js"

/** Makes `folder` a project that has the built package, Effect, zod and Vitest installed. */
export const linkPackages = (folder: string) => {
  put(folder, { "package.json": { type: "module" } })
  fs.mkdirSync(path.join(folder, "node_modules"))
  fs.symlinkSync(projectRoot, path.join(folder, "node_modules/bridle"))
  for (const name of ["effect", "@effect", "@types", "@ai-sdk", "@opentelemetry", "vitest", "zod"]) {
    fs.symlinkSync(path.join(projectRoot, "node_modules", name), path.join(folder, "node_modules", name))
  }
  return folder
}

/** Compiles a user's modules, strictly, against the built declarations. Gives each file's errors, and emits to `out/`. */
export const compile = (folder: string, files: Record<string, string>) => {
  const compilerOptions = { strict: true, module: "NodeNext", target: "ES2023", types: ["node"], skipLibCheck: true }
  put(linkPackages(folder), {
    ...files,
    "tsconfig.json": { compilerOptions: { ...compilerOptions, outDir: "out" }, files: Object.keys(files) }
  })
  const tsc = path.join(projectRoot, "node_modules/typescript/bin/tsc")
  const { stdout, stderr } = spawnSync(process.execPath, [tsc, "--pretty", "false"], { cwd: folder, encoding: "utf8" })
  const errors: Record<string, string> = {}
  for (const error of `${stdout}${stderr}`.split(/^(?=\S)/m).filter(Boolean)) {
    const file = error.slice(0, error.indexOf("("))
    errors[file] = (errors[file] ?? "") + error
  }
  return errors
}
