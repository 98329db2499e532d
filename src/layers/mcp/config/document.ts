import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Jsonc from "jsonc-parser"
import { ConfigError } from "../../../services/ConfigError.js"
import type { JsonObject } from "../../../services/Message.js"
import { readConfigFile } from "../../shared/configFile.js"

export type FieldPath = ReadonlyArray<string | number>

/** A JSON file, which may have comments and trailing commas, or a TOML file. */
export interface Document {
  readonly file: string
  readonly format: "json" | "toml"
  readonly value: JsonObject
  /** The line of that field, or of the nearest one around it. */
  readonly lineOf: (at: FieldPath) => number | undefined
  /** The keys that the object there has more than once. The last of each counts. */
  readonly repeatedKeys: (at: FieldPath) => ReadonlyArray<string>
}

const lineAt = (text: string, offset: number): number => text.slice(0, offset).split("\n").length

// No message quotes the file, which may hold secrets.
const parseJson = (file: string, text: string, jsonc: typeof Jsonc): Document => {
  const errors: Array<Jsonc.ParseError> = []
  const tree = jsonc.parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true })
  const [fault] = errors
  if (fault !== undefined) {
    const what = jsonc
      .printParseErrorCode(fault.error)
      .replace(/\B[A-Z]/g, " $&")
      .toLowerCase()
    throw new ConfigError({ file, line: lineAt(text, fault.offset), problem: `This is not valid JSON: ${what}.` })
  }
  const value: unknown = tree === undefined ? {} : jsonc.getNodeValue(tree)
  if (!Predicate.isRecord(value)) throw new ConfigError({ file, problem: 'Expected an object with "mcpServers".' })

  const nodeAt = (at: FieldPath): Jsonc.Node | undefined => tree && jsonc.findNodeAtLocation(tree, [...at])
  const lineOf = (at: FieldPath): number | undefined => {
    const node = nodeAt(at)
    return node ? lineAt(text, node.offset) : at.length > 0 ? lineOf(at.slice(0, -1)) : undefined
  }
  const repeatedKeys = (at: FieldPath): Array<string> => {
    const seen = new Set<string>()
    const keys = (nodeAt(at)?.children ?? []).map(({ children }) => String(children?.[0]?.value))
    return keys.filter((key) => seen.has(key) || !seen.add(key))
  }
  return { file, format: "json", value, lineOf, repeatedKeys }
}

const parseToml = async (file: string, text: string): Promise<Document> => {
  const { parse, TomlError } = await import("smol-toml")
  const headings = text.split("\n").map((line) => /^\s*\[(.*?)\]/.exec(line)?.[1]?.replace(/["']/g, "").trim())
  const lineOf = (at: FieldPath): number | undefined => headings.indexOf(at.slice(0, 2).join(".")) + 1 || undefined
  try {
    return { file, format: "toml", value: parse(text), lineOf, repeatedKeys: () => [] }
  } catch (error) {
    if (!(error instanceof TomlError)) throw error
    throw new ConfigError({ file, line: error.line, problem: `${error.message.split("\n")[0]}.` })
  }
}

/** `undefined` if there is no such file. */
export const readDocument = (file: string, maxBytes: number): Effect.Effect<Document | undefined, ConfigError> =>
  Effect.flatMap(readConfigFile(file, maxBytes), (text) =>
    text === undefined
      ? Effect.succeed(undefined)
      : Effect.tryPromise({
          try: async () =>
            /\.toml$/i.test(file) ? parseToml(file, text) : parseJson(file, text, await import("jsonc-parser")),
          catch: (error) =>
            error instanceof ConfigError ? error : new ConfigError({ file, problem: "The file is nested too deeply." })
        })
  )
