import type { main } from "./main.js"

// Unlike `import`, this loads none of what a built-in module offers lazily, such as all of `fs/promises`.
const fs = process.getBuiltinModule("node:fs")
const path = process.getBuiltinModule("node:path")

/** A digest of the bundles, which the build fills in. V8 itself tells two scripts apart by their length alone. */
declare const BUNDLE_ID: string

/** The bundle is one function of these. A `vm.Script` cannot use `import()` or `import.meta` by itself. */
type Bundle = (
  require: NodeJS.Require,
  importMetaUrl: string,
  nativeImport: (specifier: string) => Promise<unknown>
) => { readonly main: typeof main }

/** Only in a home that exists: a run that starts without one may well be the only run on that machine. */
const cacheFile = (name: string): string | undefined => {
  const given = process.env["BRIDLE_HOME"]?.trim() || "~/.bridle"
  const home = given.replace(/^~(?=\/|$)/, () => process.getBuiltinModule("node:os").homedir())
  return fs.existsSync(home) ? path.resolve(home, "cache", `${name}-${process.version}-${process.arch}.v8`) : undefined
}

const readCache = (file: string): Buffer | undefined => {
  try {
    const bytes = fs.readFileSync(file)
    return bytes.toString("latin1", 0, BUNDLE_ID.length) === BUNDLE_ID ? bytes.subarray(BUNDLE_ID.length) : undefined
  } catch {
    return undefined
  }
}

const writeCache = (file: string, code: Buffer): void => {
  const partial = `${file}.${process.pid}`
  try {
    if (!fs.existsSync(path.dirname(file))) fs.mkdirSync(path.dirname(file), { mode: 0o700 })
    fs.writeFileSync(partial, Buffer.concat([Buffer.from(BUNDLE_ID), code]), { mode: 0o600, flush: true })
    fs.renameSync(partial, file)
  } catch {
    // A home that is full or read-only only makes the next start slower.
    if (fs.existsSync(partial)) fs.unlinkSync(partial)
  }
}

/**
 * Loads all of the CLI but its help. With `keepsCode`, a successful run leaves what V8 compiled in `BRIDLE_HOME`,
 * so that later ones compile next to nothing.
 */
export const loadBundle = (name: "run" | "main", keepsCode: boolean): ReturnType<Bundle> => {
  const filename = path.join(import.meta.dirname, `${name}.bundle`)
  const cache = cacheFile(name)
  const cachedData = cache === undefined ? undefined : readCache(cache)
  const { Script } = process.getBuiltinModule("node:vm")
  const script = new Script(fs.readFileSync(filename, "utf8"), { filename, cachedData })
  if (keepsCode && cache !== undefined && (cachedData === undefined || script.cachedDataRejected)) {
    process.once("exit", (code) => code === 0 && writeCache(cache, script.createCachedData()))
  }
  const bundle: Bundle = script.runInThisContext()
  const require = process.getBuiltinModule("node:module").createRequire(import.meta.url)
  return bundle(require, import.meta.url, (specifier) => import(specifier))
}
