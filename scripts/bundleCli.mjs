// Builds the CLI: `bridle.js` prints help, and loads `main.bundle` to run a command, or the smaller `run.bundle`.
// src/programs/cli/bundle.ts is the other half of this.
import { createHash } from "node:crypto"
import * as fs from "node:fs"
import { build } from "esbuild"

const common = {
  bundle: true,
  platform: "node",
  target: "node20",
  minify: true,
  logLevel: "warning"
}

// Finding and compiling many small modules is what makes start-up slow, so those that most runs need are bundled.
// Other packages are required on first use.
const bundled = /^(@effect\/|(yaml|fastest-levenshtein|eventsource-parser|proxy-from-env)$)/

/** A user's modules need the real `import()`. Every other one becomes a `require`. */
const keepNativeImport = {
  name: "keep-native-import",
  setup: ({ onLoad }) =>
    onLoad({ filter: /shared[\\/]importModule\.ts$/ }, ({ path }) => {
      const source = fs.readFileSync(path, "utf8")
      if (!source.includes("return import(")) throw new Error(`${path} has no "return import(" to replace.`)
      return { contents: source.replace("return import(", "return nativeImport("), loader: "ts" }
    })
}

/** Leaves out what the commands load, except for the one in `kept`. */
const withoutHandlers = (kept) => ({
  name: "without-handlers",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\./ }, ({ kind, importer }) => {
      const command = /cli[\\/]commands[\\/](\w+)\.ts$/.exec(importer)?.[1]
      return kind === "dynamic-import" && command !== undefined && command !== kept ? { external: true } : undefined
    })
})

const buildScript = async (name, plugins) => {
  const { dependencies } = JSON.parse(fs.readFileSync("package.json", "utf8"))
  const outfile = `dist/cli/${name}.bundle`
  await build({
    ...common,
    entryPoints: ["src/programs/cli/main.ts"],
    outfile,
    format: "cjs",
    external: [...Object.keys(dependencies).filter((name) => !bundled.test(name)), "@libsql/client", "pg", "pg-cursor"],
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "importMetaUrl" },
    banner: { js: '(function(require,importMetaUrl,nativeImport){"use strict";const module={exports:{}};' },
    footer: { js: "return module.exports})" },
    plugins: [keepNativeImport, ...plugins]
  })
  return fs.readFileSync(outfile)
}

export const bundleCli = async () => {
  fs.rmSync("dist/cli", { recursive: true, force: true })
  const scripts = await Promise.all([buildScript("run", [withoutHandlers("run")]), buildScript("main", [])])
  const id = createHash("sha256").update(Buffer.concat(scripts)).digest("hex")
  await build({
    ...common,
    entryPoints: ["src/programs/cli/bin.ts"],
    outfile: "dist/cli/bridle.js",
    format: "esm",
    define: { BUNDLE_ID: JSON.stringify(id) },
    plugins: [withoutHandlers()]
  })
  fs.chmodSync("dist/cli/bridle.js", 0o755)
}
