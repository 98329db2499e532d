import * as fs from "node:fs"
import * as path from "node:path"

/**
 * The path of a program that tests need, for `describe.skipIf(!found)`. Without it they fail under CI, and elsewhere
 * are skipped with one line that says how to install it.
 */
export const systemProgram = (name: string, install: string, moreFolders: ReadonlyArray<string> = []) => {
  const folders = [...(process.env.PATH ?? "").split(path.delimiter), ...moreFolders]
  const found = folders.map((folder) => path.join(folder, name)).find((file) => fs.existsSync(file))
  if (found !== undefined) return found
  if (process.env.CI === "true") throw new Error(`${name} is missing. Install it: ${install}`)
  console.warn(`Skipped: these tests need ${name}. Install it: ${install}`)
  return undefined
}
