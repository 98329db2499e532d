import { createRequire } from "node:module"
import * as path from "node:path"

/** Bridle's own folder, whether this code runs from the library's build, the CLI's bundle or the source. */
export const packageRoot = (): string => path.dirname(createRequire(import.meta.url).resolve("bridle/package.json"))
