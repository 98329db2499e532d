// Builds the CLI: `bridle.cjs` prints help, and loads `main.bundle` to run a command, or the smaller `run.bundle`.
// The help and the completion scripts are generated here, from the declarations of the commands.
// src/programs/cli/bundle.ts is the other half of this.
import { createHash } from "node:crypto"
import * as fs from "node:fs"
import { build } from "esbuild"
import { parseAst } from "rollup/parseAst"

const common = {
  bundle: true,
  platform: "node",
  target: "node20",
  format: "cjs",
  minify: true,
  logLevel: "warning"
}

// Finding and compiling many small modules is what makes start-up slow, so those that most runs need are bundled.
// Other packages are required on first use.
const bundled = /^(@effect\/|(effect|yaml|ignore|fastest-levenshtein|eventsource-parser|proxy-from-env)$)/

/** A user's modules need the real `import()`. Every other one becomes a `require`. */
const keepNativeImport = {
  name: "keep-native-import",
  setup: ({ onLoad }) =>
    onLoad({ filter: /config[\\/]importModule\.ts$/ }, ({ path }) => {
      const source = fs.readFileSync(path, "utf8")
      if (!source.includes("return import(")) throw new Error(`${path} has no "return import(" to replace.`)
      return { contents: source.replace("return import(", "return nativeImport("), loader: "ts" }
    })
}

/** Effect's Schema imports all of fast-check for one function, which only property tests call. */
const lazyFastCheck = {
  name: "lazy-fast-check",
  setup: ({ onLoad }) =>
    onLoad({ filter: /effect[\\/]dist[\\/]esm[\\/]FastCheck\.js$/ }, () => ({
      contents: 'export const array = (...args) => require("effect/FastCheck").array(...args)'
    }))
}

/** `@effect/cli` imports parsers for options that read files. Bridle has no such option, so they may be left out. */
const withoutFileParsers = {
  name: "without-file-parsers",
  setup: ({ onLoad }) =>
    onLoad({ filter: /@effect[\\/]cli[\\/]dist[\\/]esm[\\/]internal[\\/]files\.js$/ }, () => ({
      contents: "export const read = undefined, readString = undefined, parse = undefined"
    }))
}

/** For each `import * as fs`, esbuild copies the module's exports one by one. Through this, all importers share a copy. */
const sharedBuiltIns = {
  name: "shared-built-ins",
  setup: ({ onResolve, onLoad }) => {
    onResolve({ filter: /^node:/, namespace: "file" }, ({ kind, importer, path }) =>
      kind === "import-statement" && importer.endsWith(".ts") ? { path, namespace: "built-in" } : undefined
    )
    onLoad({ filter: /./, namespace: "built-in" }, ({ path }) => ({ contents: `export * from "${path}"` }))
  }
}

/** Leaves out what the commands load, except for the module `kept`. */
const withoutHandlers = (kept) => ({
  name: "without-handlers",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\./ }, ({ kind, importer, path }) => {
      const isHandler = kind === "dynamic-import" && /cli[\\/](root|commands[\\/]\w+)\.ts$/.test(importer)
      return isHandler && path !== kept ? { external: true } : undefined
    })
})

/** What esbuild has not escaped is in regular expressions. An ASCII file is read with no decoding. */
const inAscii = (code) =>
  code.replace(/[^\0-\x7f]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)

/**
 * esbuild wraps each module in an arrow function, which V8 reads twice: to skip it, and again to run it. A function
 * expression in parentheses is compiled at first sight.
 */
const withEagerModules = (script) => {
  const modules = parseAst(script)
    .body[0].expression.body.body.flatMap(({ declarations = [] }) => declarations)
    .flatMap(({ init }) => (init?.type === "CallExpression" ? init.arguments : []))
    .filter(({ type, async, params }) => type === "ArrowFunctionExpression" && !async && params.length === 0)
    .filter(({ body }) => body.type === "BlockStatement")
  const pieces = modules.map(
    ({ start, body }, at) =>
      `${script.slice(modules[at - 1]?.end ?? 0, start)}(function()${script.slice(body.start, body.end)})`
  )
  return pieces.join("") + script.slice(modules.at(-1).end)
}

/** The real globals would load all of Web Crypto and of `perf_hooks`, for `crypto.randomUUID` and `performance.now`. */
const lightGlobals = 'const crypto=require("node:crypto"),performance={now:()=>process.uptime()*1e3};'

const buildScript = async (name, plugins) => {
  const { dependencies, optionalDependencies } = JSON.parse(fs.readFileSync("package.json", "utf8"))
  const unbundled = Object.keys({ ...dependencies, ...optionalDependencies }).filter((name) => !bundled.test(name))
  const { outputFiles, metafile } = await build({
    ...common,
    metafile: true,
    entryPoints: ["src/programs/cli/main.ts"],
    write: false,
    external: [...unbundled, "@libsql/client", "effect/FastCheck", "pg", "pg-cursor"],
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "importMetaUrl" },
    banner: {
      js: `(function(require,importMetaUrl,nativeImport){"use strict";const module={exports:{}};${lightGlobals}`
    },
    footer: { js: "return module.exports})" },
    plugins: [keepNativeImport, lazyFastCheck, withoutFileParsers, sharedBuiltIns, ...plugins]
  })
  const script = withEagerModules(inAscii(outputFiles[0].text))
  if (/\bperformance\.(?!now\b)\w/.test(script)) throw new Error("The bundle's `performance` has only `now`.")
  fs.writeFileSync(`dist/cli/${name}.bundle`, script)
  return { script, files: Object.keys(metafile.inputs) }
}

/** Evaluates the declarations of the commands, writes the help and the completions, and returns the outline. */
const describeCommands = async () => {
  const contents = `export * from "./root.ts"; export * from "./parsing/outline.ts"
    export * from "./parsing/help.ts"; export * from "./parsing/completions.ts"`
  const { outputFiles } = await build({
    ...common,
    format: "esm",
    stdin: { contents, resolveDir: "src/programs/cli" },
    write: false,
    plugins: [withoutFileParsers, withoutHandlers()]
  })
  const cli = await import(`data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString("base64")}`)
  const outline = cli.outlineOf(cli.root, cli.fallback)
  fs.writeFileSync("dist/cli/help.json", JSON.stringify(cli.helpPages(outline)))
  for (const [shell, script] of Object.entries(cli.completionScripts(outline))) {
    fs.writeFileSync(`dist/cli/completions.${shell}`, script)
  }
  return outline
}

/** Returns the files that it bundled. */
export const bundleCli = async () => {
  fs.rmSync("dist/cli", { recursive: true, force: true })
  fs.mkdirSync("dist/cli")
  const [outline, ...bundles] = await Promise.all([
    describeCommands(),
    buildScript("run", [withoutHandlers("./run/runTurn.js")]),
    buildScript("main", [])
  ])
  const id = createHash("sha256")
    .update(bundles.map(({ script }) => script).join())
    .digest("hex")
  // CommonJS, since Node has to load its own loader before it can run an ES module.
  await build({
    ...common,
    entryPoints: ["src/programs/cli/bin.ts"],
    outfile: "dist/cli/bridle.cjs",
    define: {
      BUNDLE_ID: JSON.stringify(id),
      OUTLINE: JSON.stringify(JSON.stringify(outline)),
      "import.meta.dirname": "__dirname",
      "import.meta.url": "importMetaUrl"
    },
    banner: { js: '"use strict";const importMetaUrl=require("node:url").pathToFileURL(__filename).href;' }
  })
  fs.chmodSync("dist/cli/bridle.cjs", 0o755)
  return bundles.flatMap(({ files }) => files)
}
