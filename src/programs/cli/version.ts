import { createRequire } from "node:module"

export const version = (): string => String(createRequire(import.meta.url)("bridle/package.json").version)
