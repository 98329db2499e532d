// Reads the built declarations with the compiler: what each subpath exports, and what those exports mention.
import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import { SyntaxKind } from "typescript/unstable/ast"
import { API, SymbolFlags } from "typescript/unstable/sync"

const byName = (a, b) => (a.name < b.name ? -1 : a.name > b.name ? 1 : 0)

/** The node that names another declaration, if `node` is a mention of one. */
const mentionIn = (node) =>
  ({
    [SyntaxKind.TypeReference]: () => node.typeName,
    [SyntaxKind.TypeQuery]: () => node.exprName,
    [SyntaxKind.ExpressionWithTypeArguments]: () => node.expression,
    [SyntaxKind.ImportType]: () => node.qualifier
  })[node.kind]?.()

const mentionsIn = (node, found = []) => {
  const name = mentionIn(node)
  if (name) found.push(name)
  node.forEachChild((child) => void mentionsIn(child, found))
  return found
}

/** Without comments, modifiers or the paths of modules, none of which is promised. */
const textOf = (node) => {
  const text = node.getSourceFile().text.slice(node.pos, node.end)
  return (node.kind === SyntaxKind.VariableDeclaration ? `const ${text.trim()}` : text)
    .replace(/^ *\/\*\*[^]*?\*\/\n/gm, "")
    .trim()
    .replace(/^(export )?(declare )?/, "")
    .replace(/import\("\.[^"]*"\)\./g, "")
    .replace(/;$/gm, "")
    .replace(/^ +/gm, (indent) => indent.slice(indent.length / 2))
}

/** Where a declaration names an export. In `import("./x.js").Name`, the place starts at `import`. */
const placeOf = (node, exported) => {
  const { parent } = node
  const imported = parent.kind === SyntaxKind.ImportType
  const prefix = imported && parent.isTypeOf ? "typeof " : ""
  return {
    file: node.getSourceFile().fileName,
    start: (imported ? parent : node).pos,
    end: node.end,
    prefix,
    ...exported
  }
}

const read = ({ checker, program }, dist, entries) => {
  const target = (symbol) => (symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol)
  const nodesOf = (symbol) => symbol.declarations.map((handle) => handle.resolve())
  const fileOf = (symbol) => symbol.declarations[0]?.path ?? ""
  const kindOf = (symbol) => ({
    isValue: (symbol.flags & SymbolFlags.Value) !== 0,
    isType: (symbol.flags & SymbolFlags.Type) !== 0,
    isNominal: (symbol.flags & (SymbolFlags.Class | SymbolFlags.Interface)) !== 0,
    neededTypeArguments: Math.max(
      ...nodesOf(symbol).map((node) => [...(node.typeParameters ?? [])].filter((each) => !each.defaultType).length)
    )
  })
  const described = new Map()
  const describe = (name, symbol) => {
    if (described.has(symbol)) return { name, symbol, ...kindOf(symbol), text: `= ${described.get(symbol)}` }
    described.set(symbol, name)
    return { name, symbol, ...kindOf(symbol), text: nodesOf(symbol).map(textOf).join("\n") }
  }
  const exportsOf = (module, prefix = "") =>
    [...checker.getExportsOfModule(module)].sort(byName).flatMap((exported) => {
      const [name, symbol] = [prefix + exported.name, target(exported)]
      return symbol.flags & SymbolFlags.ValueModule ? exportsOf(symbol, `${name}.`) : describe(name, symbol)
    })

  const subpaths = entries.map(({ name, file }) => ({
    name,
    exports: exportsOf(checker.getSymbolAtLocation(program.getSourceFile(file)))
  }))

  const publicNames = new Map(
    subpaths.flatMap(({ name: subpath, exports }) => exports.map(({ symbol, name }) => [symbol, { subpath, name }]))
  )
  const unexported = []
  const packages = new Set()
  const mentions = []
  const queue = subpaths.flatMap(({ exports }) => exports)
  for (const user of queue) {
    for (const mention of nodesOf(user.symbol).flatMap((node) => mentionsIn(node))) {
      // In `typeof Config.Type`, the declaration is `Config`.
      let [node, symbol] = [mention, target(checker.getSymbolAtLocation(mention))]
      while (symbol.flags & SymbolFlags.Property) symbol = target(checker.getSymbolAtLocation((node = node.left)))
      if (publicNames.has(symbol) && symbol !== user.symbol) mentions.push(placeOf(node, publicNames.get(symbol)))
      if (symbol.flags & SymbolFlags.TypeParameter || described.has(symbol)) continue
      if (fileOf(symbol).toLowerCase().startsWith(dist.toLowerCase())) {
        const found = { ...describe(symbol.name, symbol), usedBy: user.usedBy ?? user.name }
        unexported.push(found)
        queue.push(found)
      } else packages.add(/.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(fileOf(symbol))?.[1] ?? "typescript")
    }
  }
  const outside = [...packages].filter((name) => !/^@?typescript/.test(name))
  return { subpaths, unexported: unexported.sort(byName), packages: outside.sort(), mentions }
}

/** For each subpath in package.json, its exports. Also the declarations and the packages that they depend on. */
export const readDeclarations = (root) => {
  const manifest = JSON.parse(fs.readFileSync(path.join(root, "package.json"), "utf8"))
  const entries = Object.entries(manifest.exports)
    .filter(([, target]) => target.types !== undefined)
    .map(([subpath, { types }]) => ({ name: path.posix.join(manifest.name, subpath), file: path.join(root, types) }))

  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "bridle-surface-"))
  const config = path.join(folder, "tsconfig.json")
  const compilerOptions = { module: "NodeNext", types: ["node"], typeRoots: [path.join(root, "node_modules/@types")] }
  fs.writeFileSync(config, JSON.stringify({ compilerOptions, files: entries.map(({ file }) => file) }))
  const api = new API({ cwd: root })
  try {
    return read(api.updateSnapshot({ openProjects: [config] }).getProject(config), path.join(root, "dist"), entries)
  } finally {
    api.close()
    fs.rmSync(folder, { recursive: true })
  }
}
