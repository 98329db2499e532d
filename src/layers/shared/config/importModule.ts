import * as path from "node:path"
import { pathToFileURL } from "node:url"
import * as Effect from "effect/Effect"
import { ConfigError } from "../../../services/ConfigError.js"
import { describeError } from "../text/describeError.js"
import { packageRoot } from "../files/packageRoot.js"

export type ModuleExports = Readonly<Record<string, unknown>>

const asModule = (source: string): string => `data:text/javascript,${encodeURIComponent(source)}`

/**
 * Node runs resolve hooks in a thread of its own, from a URL, so this one is text that survives any bundler. It acts
 * only on modules whose URL has the `bridle` mark, and hands the mark on to the files that they import.
 */
const hooks = (host: string): string => `
const marked = (resolved, version) => {
  const url = new URL(resolved.url)
  if (url.protocol === "file:") url.searchParams.set("bridle", version)
  return { ...resolved, url: url.href }
}
export const resolve = async (specifier, context, next) => {
  if (specifier.startsWith("bridle-import:")) {
    const { name, parentURL, version } = Object.fromEntries(new URL(specifier).searchParams)
    return marked(await next(name, { ...context, parentURL }), version)
  }
  const version = context.parentURL?.startsWith("file:") ? new URL(context.parentURL).searchParams.get("bridle") : null
  if (version === null) return next(specifier, context)
  if (/^(bridle|effect)($|[/])/.test(specifier)) return next(specifier, { ...context, parentURL: ${JSON.stringify(host)} })
  const resolved = await next(specifier, context)
  return /^([./#]|file:)/.test(specifier) ? marked(resolved, version) : resolved
}`

/** Node evaluates a URL once, so the hook is registered once however many hosts there are. */
const importer = (): Promise<{ readonly load: (specifier: string) => Promise<ModuleExports> }> => {
  const host = pathToFileURL(path.join(packageRoot(), "package.json")).href
  return import(
    asModule(`
      import { register } from "node:module"
      register(${JSON.stringify(asModule(hooks(host)))})
      export const load = (specifier) => import(specifier)`)
  )
}

const load = (name: string, from: string, version: string, file: string): Effect.Effect<ModuleExports, ConfigError> =>
  Effect.tryPromise({
    try: async () => {
      const query = new URLSearchParams({ name, parentURL: pathToFileURL(from).href, version })
      return (await importer()).load(`bridle-import:?${query.toString()}`)
    },
    catch: (error) => new ConfigError({ file, problem: `The module failed to load: ${describeError(error)}` })
  })

/**
 * Runs a user's ES module, given by its absolute path. In it, and in the files that it imports, `bridle`, `effect`
 * and their subpaths are this installation's. Each `version` reads and runs those files anew.
 */
export const importModule = (file: string, version = "0"): Effect.Effect<ModuleExports, ConfigError> =>
  load(pathToFileURL(file).href, file, version, file)

/** The same for a package or one of its subpaths, found as a module in `directory` would find it. It runs once. */
export const importPackage = (name: string, directory: string): Effect.Effect<ModuleExports, ConfigError> =>
  load(name, path.join(directory, path.sep), "0", name)
