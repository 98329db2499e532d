// Joins the compiled modules into `dist/node`, which is what Node imports: finding and linking hundreds of small
// modules costs it more than running them. Other tools, such as a bundler for the browser, get the modules as they are.
import * as fs from "node:fs"
import * as path from "node:path"
import { transform } from "esbuild"
import { rollup } from "rollup"

/** Node reads code faster with no comments, and in ASCII. Names and layout stay, for stack traces. */
const withoutComments = { name: "without-comments", renderChunk: async (code) => (await transform(code)).code }

/** Importing any CommonJS package makes Node start a parser for it, so this small one's ES build is copied in. */
const inlined = {
  "fastest-levenshtein": path.resolve(import.meta.dirname, "../node_modules/fastest-levenshtein/esm/mod.js")
}

/**
 * Node remembers an import that failed, so one that ran out of file descriptors would fail until the process restarts.
 * This makes each `import()` fail before it starts if few are free, and then it can be tried again.
 */
const guardedImports = {
  name: "guarded-imports",
  resolveId: (id) => (id === "./guarded-import" ? id : undefined),
  load: (id) =>
    id === "./guarded-import"
      ? `import { checkFree } from ${JSON.stringify(path.resolve("dist/layers/shared/process/descriptors.js"))}
        const begun = new Set()
        export const guardedImport = async (name, load) => {
          if (!begun.has(name)) checkFree(32)
          begun.add(name)
          return load()
        }`
      : undefined,
  transform: (code, file) => {
    const guarded = code.replace(/\bimport\("((?!node:)[^"]+)"\)/g, (call, specifier) => {
      const name = specifier.startsWith(".") ? path.relative("dist", path.resolve(file, "..", specifier)) : specifier
      return `guardedImport(${JSON.stringify(name)}, () => ${call})`
    })
    return guarded === code ? undefined : `import { guardedImport } from "./guarded-import"\n${guarded}`
  }
}

/** Returns the files that it bundled. */
export const bundleLibrary = async () => {
  const { exports } = JSON.parse(fs.readFileSync("package.json", "utf8"))
  const bundle = await rollup({
    input: Object.values(exports).flatMap((entry) => (entry.node ? [entry.default] : [])),
    external: (id) => !id.startsWith(".") && !path.isAbsolute(id) && !(id in inlined),
    plugins: [{ name: "inlined", resolveId: (id) => inlined[id] }, guardedImports],
    treeshake: false
  })
  await bundle.write({
    dir: "dist/node",
    plugins: [withoutComments],
    chunkFileNames: "parts/[name].js",
    hoistTransitiveImports: false,
    // Whatever is loaded on first use stays in a file of its own.
    manualChunks: { core: [exports["."].default] }
  })
  return bundle.watchFiles
}
