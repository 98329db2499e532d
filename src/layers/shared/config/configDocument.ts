import * as Effect from "effect/Effect"
import type { Node } from "jsonc-parser"
import { ConfigError } from "../../../services/ConfigError.js"
import type { JsonObject } from "../../../services/Message.js"
import { readConfigFile } from "./configFile.js"
import { type JsonFile, lineAt, parseJsonFile } from "./jsonFile.js"
import type { FieldPath } from "./yamlFile.js"

/** A JSON file, which may have comments and trailing commas, or a TOML file. */
export interface Document {
  readonly file: string
  readonly format: "json" | "toml"
  readonly value: JsonObject
  /** The line of that field, or of the nearest one around it. */
  readonly lineOf: (at: FieldPath) => number | undefined
  /** Keys that are repeated within one object. The last value is the one that is used. */
  readonly repeated: ReadonlyArray<{ readonly at: FieldPath; readonly key: string; readonly line: number }>
}

const keyOf = (property: Node): string => String(property.children?.[0]?.value)

const nodeAt = (node: Node | undefined, [step, ...rest]: FieldPath): Node | undefined => {
  if (node === undefined || step === undefined) return node
  const { type, children = [] } = node
  const inner =
    type === "array" ? children[Number(step)] : children.findLast((one) => keyOf(one) === step)?.children?.[1]
  return nodeAt(inner, rest)
}

const maxRepeats = 100
const maxDepth = 16

const repeatsIn = (tree: Node | undefined, text: string): Document["repeated"] => {
  const found: Array<Document["repeated"][number]> = []
  const open: Array<readonly [Node | undefined, FieldPath]> = [[tree, []]]
  for (const [node, at] of open) {
    const seen = new Set<string>()
    for (const [index, child] of (node?.children ?? []).entries()) {
      const [step, inner] = node?.type === "array" ? [index, child] : [keyOf(child), child.children?.[1]]
      if (inner?.children !== undefined && at.length < maxDepth) open.push([inner, [...at, step]])
      if (typeof step === "number") continue
      if (seen.has(step) && found.length < maxRepeats) found.push({ at, key: step, line: lineAt(text, child.offset) })
      seen.add(step)
    }
  }
  return found
}

export const jsonDocument = (file: string, text: string, { value, tree }: JsonFile): Document => {
  const lineOf = (at: FieldPath): number | undefined => {
    const node = nodeAt(tree, at)
    return node ? lineAt(text, node.offset) : at.length > 0 ? lineOf(at.slice(0, -1)) : undefined
  }
  return { file, format: "json", value, lineOf, repeated: repeatsIn(tree, text) }
}

const parseToml = (file: string, text: string): Effect.Effect<Document, ConfigError> =>
  Effect.gen(function* () {
    const { parse, TomlError } = yield* Effect.promise(() => import("smol-toml"))
    const value = yield* Effect.try({
      try: () => parse(text, { integersAsBigInt: "asNeeded" }),
      // The rest of the message quotes the file, which may hold secrets.
      catch: (error) =>
        error instanceof TomlError
          ? new ConfigError({ file, line: error.line, problem: `${error.message.split("\n")[0]}.` })
          : new ConfigError({ file, problem: "The file is nested too deeply." })
    })
    const headings = text.split("\n").map((line) => /^\s*\[(.*?)\]/.exec(line)?.[1]?.replace(/["']/g, "").trim())
    const lineOf = (at: FieldPath): number | undefined => headings.indexOf(at.slice(0, 2).join(".")) + 1 || undefined
    return { file, format: "toml", value, lineOf, repeated: [] }
  })

/** TOML if the name says so, else JSON. */
export const parseDocument = (file: string, text: string): Effect.Effect<Document, ConfigError> =>
  /\.toml$/i.test(file)
    ? parseToml(file, text)
    : Effect.map(parseJsonFile(file, text), (json) => jsonDocument(file, text, json))

/** `undefined` if there is no such file. */
export const readDocument = (file: string, maxBytes: number): Effect.Effect<Document | undefined, ConfigError> =>
  Effect.flatMap(readConfigFile(file, maxBytes), (text) =>
    text === undefined ? Effect.succeed(undefined) : parseDocument(file, text)
  )
