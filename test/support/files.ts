import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import { onTestFinished } from "vitest"

export const projectRoot = path.resolve(import.meta.dirname, "../..")

/** Writes files under a folder. A value that is not text or bytes is written as JSON. */
export const put = (root: string, files: Record<string, unknown>) => {
  for (const [name, content] of Object.entries(files)) {
    const file = path.join(root, name)
    fs.mkdirSync(path.dirname(file), { recursive: true })
    fs.writeFileSync(
      file,
      typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content)
    )
  }
  return root
}

/** A folder with these files, removed when the test ends. */
export const tempFolder = (files: Record<string, unknown> = {}, place = os.tmpdir()) => {
  const root = fs.realpathSync(fs.mkdtempSync(path.join(place, "bridle-test-")))
  onTestFinished(() => fs.rmSync(root, { recursive: true, force: true }))
  return put(root, files)
}
