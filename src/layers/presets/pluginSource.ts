import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { ConfigError } from "../../services/ConfigError.js"
import * as Plugin from "../../services/Plugin.js"
import type { PluginCatalogService } from "../../services/PluginCatalog.js"
import type { Tool } from "../../services/Tool.js"
import { selfAndAncestors, statOf } from "../shared/files/fileTree.js"
import { importModule, importPackage, type ModuleExports } from "../shared/config/importModule.js"
import { packageRoot } from "../shared/files/packageRoot.js"
import { didYouMean } from "../shared/text/suggest.js"
import { dshPrefix, isForeignSubagent, isLacking, isPlumbing, writtenForCordis } from "./dshNames.js"
import { moduleFiles, needsDefaultExport } from "./localModules.js"
import type { Snapshot } from "./Snapshot.js"

export interface PluginSource {
  readonly builtIn: boolean
  /** The files and folders that its code is loaded from. */
  readonly paths: ReadonlyArray<string>
  /** Runs the module. Local modules that are loaded with one `version` share their imports. */
  readonly load: (version: string) => Effect.Effect<Plugin.Any, ConfigError>
}

export interface Lookup {
  readonly catalog: PluginCatalogService
  readonly snapshot: Snapshot
  readonly maxBytes: number
}

const isTool = (value: unknown): value is Tool<unknown> =>
  Predicate.isTagged(value, "Tool") && Predicate.hasProperty(value, "invoke")

const pluginOf = (file: string) => (exports: ModuleExports) => {
  const main = exports["default"]
  if (Plugin.isPlugin(main) || isTool(main)) return Effect.succeed(Plugin.fromPart(main))
  // Cordis takes a function, a class, or anything with `apply`.
  const forCordis = Predicate.hasProperty(main, "apply") || "apply" in exports
  return Effect.fail(new ConfigError({ file, problem: forCordis ? writtenForCordis : needsDefaultExport }))
}

const localSource = (name: string, directory: string, lookup: Lookup): Effect.Effect<PluginSource, ConfigError> => {
  // dsh's presets append "?v=2" to get past the import cache.
  const written = name.replace(/\?[^/]*$/, "")
  const file = written.startsWith("~/") ? path.join(os.homedir(), written.slice(2)) : path.resolve(directory, written)
  if (!lookup.snapshot.watch(file)?.isFile()) return new ConfigError({ problem: `There is no file ${file}.` })
  return Effect.map(moduleFiles(file, lookup.snapshot, lookup.maxBytes), (paths) => ({
    builtIn: false,
    paths,
    load: (version) => Effect.flatMap(importModule(file, version), pluginOf(file))
  }))
}

/** Beside Bridle first, then beside the file that names it. Never from the current folder, which may be untrusted. */
const packageSource = (name: string, directory: string): PluginSource | undefined => {
  const packageName = /^(@\w[\w.-]*\/)?\w[\w.-]*(?=$|\/)/.exec(name)?.[0]
  if (packageName === undefined) return undefined
  for (const from of [packageRoot(), directory].flatMap(selfAndAncestors)) {
    const folder = path.join(from, "node_modules", packageName)
    if (statOf(path.join(folder, "package.json")) === undefined) continue
    return { builtIn: false, paths: [folder], load: () => Effect.flatMap(importPackage(name, from), pluginOf(name)) }
  }
  return undefined
}

/** What a row's `name` stands for. It runs no code. */
export const findSource = (
  { name, config, directory }: { readonly name: string; readonly config: unknown; readonly directory: string },
  lookup: Lookup
): Effect.Effect<PluginSource | "lacking" | "plumbing", ConfigError> =>
  Effect.gen(function* () {
    if (/^(\.{1,2}|~)\//.test(name) || path.isAbsolute(name)) return yield* localSource(name, directory, lookup)
    const { builtIns } = lookup.catalog
    const bare = name.startsWith(dshPrefix) ? name.slice(dshPrefix.length) : name
    if (isForeignSubagent(bare, config)) return "lacking"
    const builtIn = builtIns.get(bare)
    if (builtIn !== undefined) return { builtIn: true, paths: [], load: () => builtIn }
    if (isLacking(bare)) return "lacking"
    if (isPlumbing(bare)) return "plumbing"

    const installed = bare === name ? packageSource(name, directory) : undefined
    if (installed !== undefined) return installed
    const hint = statOf(path.resolve(directory, name))?.isFile()
      ? ` For the file, write "./${name}".`
      : didYouMean(bare, builtIns.keys())
    return yield* new ConfigError({ problem: `"${name}" is not a built-in plugin or an installed package.${hint}` })
  })
