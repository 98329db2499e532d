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

/** Creates the folder if needed, and says whether it can be written. Its parent must exist. */
const isWritable = (folder: string): boolean => {
  try {
    if (!fs.existsSync(folder)) fs.mkdirSync(folder, { mode: 0o700 })
    fs.accessSync(folder, fs.constants.W_OK)
    return true
  } catch {
    return false
  }
}

/**
 * Prefers a cache beside the bundle, which outlasts a temporary home. That adds no risk: whoever can write there can
 * change the bundle too.
 */
const cacheFolder = (): string | undefined => {
  const given = process.env["BRIDLE_HOME"]?.trim() || "~/.bridle"
  const home = given.replace(/^~(?=\/|$)/, () => process.getBuiltinModule("node:os").homedir())
  return [import.meta.dirname, home].map((parent) => path.resolve(parent, "cache")).find(isWritable)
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
    fs.writeFileSync(partial, Buffer.concat([Buffer.from(BUNDLE_ID), code]), { mode: 0o600, flush: true })
    fs.renameSync(partial, file)
  } catch {
    // A full disk only makes the next start slower.
    if (fs.existsSync(partial)) fs.unlinkSync(partial)
  }
}

/**
 * Loads all of the CLI but its help. With `keepsCode`, a successful run keeps what V8 compiled,
 * so that later ones compile next to nothing.
 */
export const loadBundle = (name: "run" | "main", keepsCode: boolean): ReturnType<Bundle> => {
  const filename = path.join(import.meta.dirname, `${name}.bundle`)
  const folder = cacheFolder()
  const cache = folder && path.join(folder, `${name}-${process.version}-${process.arch}.v8`)
  const cachedData = cache === undefined ? undefined : readCache(cache)
  const { Script } = process.getBuiltinModule("node:vm")
  const script = new Script(fs.readFileSync(filename, "latin1"), { filename, cachedData })
  if (keepsCode && cache !== undefined && (cachedData === undefined || script.cachedDataRejected)) {
    process.once("exit", (code) => code === 0 && writeCache(cache, script.createCachedData()))
  }
  const bundle: Bundle = script.runInThisContext()
  const require = process.getBuiltinModule("node:module").createRequire(import.meta.url)
  return bundle(require, import.meta.url, (specifier) => import(specifier))
}
