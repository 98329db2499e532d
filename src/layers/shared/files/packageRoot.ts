import { createRequire } from "node:module"
import * as path from "node:path"
import { fileURLToPath } from "node:url"

/** This module's file. In a CommonJS bundle `import.meta` is empty, and the program's own file stands in. */
const ownFile = (): string =>
  import.meta.url ? fileURLToPath(import.meta.url) : path.resolve(process.argv[1] ?? process.execPath)

/** For a package that cannot be bundled, such as one with WebAssembly. A bundle needs it installed beside it. */
export const resolveInstalled = (name: string): string => createRequire(ownFile()).resolve(name)

/**
 * Bridle's own folder, whether this code runs from the library's build, the CLI's bundle or the source. A program
 * that bundles Bridle may have none. This then gives where it would be, so only what needs its files fails.
 */
export const packageRoot = (): string => {
  try {
    return path.dirname(resolveInstalled("bridle/package.json"))
  } catch {
    return path.join(path.dirname(ownFile()), "node_modules", "bridle")
  }
}
