export const version = (): string =>
  String(process.getBuiltinModule("node:module").createRequire(import.meta.url)("bridle/package.json").version)
