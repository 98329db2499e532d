import * as path from "node:path"
import { fileURLToPath, pathToFileURL } from "node:url"
import * as Effect from "effect/Effect"
import { ConfigError } from "../../services/ConfigError.js"
import { realPathOf } from "../shared/files/fileTree.js"
import { nodesOf, parseProgram, type Syntax } from "../shared/config/javascript.js"
import { writtenForCordis } from "./dshNames.js"
import type { Snapshot } from "./Snapshot.js"

export const needsDefaultExport = "The module's default export must be a plugin: export default Plugin.make({ ... })."

const importedBy = (node: Syntax): Array<string> =>
  "source" in node && node.source?.type === "Literal" && typeof node.source.value === "string"
    ? [node.source.value]
    : []

const nameIn = (node: Syntax | null | undefined): Array<string> =>
  node?.type === "Identifier" ? [node.name] : node?.type === "Literal" ? [String(node.value)] : []

const exportedBy = (node: Syntax): Array<string> => {
  if (node.type === "ExportDefaultDeclaration") return ["default"]
  if (node.type === "ExportSpecifier" || node.type === "ExportAllDeclaration") return nameIn(node.exported)
  if (node.type !== "ExportNamedDeclaration" || !node.declaration) return []
  const { declaration } = node
  return declaration.type === "VariableDeclaration"
    ? declaration.declarations.flatMap(({ id }) => nameIn(id))
    : nameIn(declaration.id)
}

const isCordis = (specifier: string): boolean =>
  /^(cordis$|@cordisjs\/|@deepseek-ai\/(cordis|schemastery|dsh-))/.test(specifier)

/** Cordis takes a function, a class, or an object with `apply`. A Bridle plugin is none of these. */
const exportsCordisPlugin = (node: Syntax): boolean => {
  if (node.type !== "ExportDefaultDeclaration") return false
  const { declaration } = node
  return declaration.type === "ObjectExpression"
    ? declaration.properties.some((each) => each.type === "Property" && nameIn(each.key).includes("apply"))
    : /Function|Class/.test(declaration.type)
}

const fileOf = (specifier: string, importer: string): Array<string> => {
  if (!/^(\.{0,2}\/|file:)/.test(specifier)) return []
  try {
    return [fileURLToPath(new URL(specifier, pathToFileURL(importer)))]
  } catch {
    return []
  }
}

const entryFault = (nodes: ReadonlyArray<Syntax>): string | undefined => {
  const exported = nodes.flatMap(exportedBy)
  if (nodes.flatMap(importedBy).some(isCordis) || nodes.some(exportsCordisPlugin)) return writtenForCordis
  // With no export at all it may be CommonJS, which only running it can tell.
  if (exported.length === 0 || exported.includes("default")) return undefined
  return exported.includes("apply") ? writtenForCordis : needsDefaultExport
}

/**
 * A plugin module and the files that it imports by path, however indirectly, found without running any of them.
 * Fails with a fault that shows in their text.
 */
export const moduleFiles = (
  entry: string,
  snapshot: Snapshot,
  maxBytes: number
): Effect.Effect<ReadonlyArray<string>, ConfigError> =>
  Effect.gen(function* () {
    const files = new Set([entry])
    for (const file of files) {
      const stats = snapshot.watch(file)
      // Leave to Node any file that is not JavaScript, or is too large to be worth parsing here, such as a bundle.
      if (!stats?.isFile() || stats.size > maxBytes || ![".js", ".mjs"].includes(path.extname(file))) continue
      const program = yield* Effect.mapError(
        parseProgram((yield* snapshot.read(file, maxBytes)) ?? ""),
        ({ line, message }) => new ConfigError({ file, line, problem: `This is not a valid ES module: ${message}.` })
      )
      const nodes = nodesOf(program)
      const problem = file === entry ? entryFault(nodes) : undefined
      if (problem !== undefined) return yield* new ConfigError({ file, problem })
      for (const specifier of nodes.flatMap(importedBy)) {
        for (const imported of fileOf(specifier, realPathOf(file))) files.add(imported)
      }
    }
    return [...files]
  })
