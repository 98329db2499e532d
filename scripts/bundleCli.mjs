// Builds the CLI as two files: `bridle.js`, which prints help, and `main.bundle`, which it loads to run a command.
// src/programs/cli/bundle.ts is the other half of this.
import { createHash } from "node:crypto"
import * as fs from "node:fs"
import { build } from "esbuild"

const common = {
  bundle: true,
  platform: "node",
  target: "node20",
  minifyWhitespace: true,
  minifySyntax: true,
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

const withoutHandlers = {
  name: "without-handlers",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\./ }, ({ kind }) => (kind === "dynamic-import" ? { external: true } : undefined))
}

export const bundleCli = async () => {
  const { dependencies } = JSON.parse(fs.readFileSync("package.json", "utf8"))
  fs.rmSync("dist/cli", { recursive: true, force: true })
  await build({
    ...common,
    entryPoints: ["src/programs/cli/main.ts"],
    outfile: "dist/cli/main.bundle",
    format: "cjs",
    external: [...Object.keys(dependencies).filter((name) => !bundled.test(name)), "@libsql/client", "pg", "pg-cursor"],
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "importMetaUrl" },
    banner: { js: '(function(require,importMetaUrl,nativeImport){"use strict";const module={exports:{}};' },
    footer: { js: "return module.exports})" },
    plugins: [keepNativeImport]
  })
  const id = createHash("sha256").update(fs.readFileSync("dist/cli/main.bundle")).digest("hex")
  await build({
    ...common,
    entryPoints: ["src/programs/cli/bin.ts"],
    outfile: "dist/cli/bridle.js",
    format: "esm",
    define: { BUNDLE_ID: JSON.stringify(id) },
    plugins: [withoutHandlers]
  })
  fs.chmodSync("dist/cli/bridle.js", 0o755)
}
