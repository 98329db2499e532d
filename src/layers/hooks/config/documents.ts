import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { parse as parseJsonc, type ParseError, printParseErrorCode, visit } from "jsonc-parser"
import { ConfigError } from "../../../services/ConfigError.js"
import type { JsonObject } from "../../../services/Message.js"
import { describeError } from "../../shared/describeError.js"

export interface Document {
  readonly content: JsonObject
  /** Keys that an object has twice. As in any JSON reader, the last one counts. */
  readonly repeated: ReadonlyArray<{ readonly field: string; readonly line: number }>
}

const lenient = { allowTrailingComma: true, allowEmptyContent: true }

const repeatedKeys = (text: string): Document["repeated"] => {
  const repeated: Array<Document["repeated"][number]> = []
  const objects: Array<Set<string>> = []
  visit(text, {
    onObjectBegin: () => void objects.push(new Set()),
    onObjectEnd: () => void objects.pop(),
    onObjectProperty: (key, _offset, _length, line, _column, pathOf) => {
      if (objects.at(-1)?.has(key)) repeated.push({ field: [...pathOf(), key].join("."), line: line + 1 })
      objects.at(-1)?.add(key)
    }
  })
  return repeated
}

const readJson = (file: string, text: string): Document => {
  const errors: Array<ParseError> = []
  const content: unknown = parseJsonc(text, errors, lenient) ?? {}
  const [error] = errors
  if (error !== undefined) {
    const line = text.slice(0, error.offset).split("\n").length
    const what = printParseErrorCode(error.error).replace(/\B[A-Z]/g, " $&")
    throw new ConfigError({ file, line, problem: `This is not valid JSON: ${what.toLowerCase()}.` })
  }
  if (!Predicate.isRecord(content)) throw new ConfigError({ file, problem: "The file must hold a JSON object." })
  return { content, repeated: repeatedKeys(text) }
}

const readToml = async (file: string, text: string): Promise<Document> => {
  const { parse, TomlError } = await import("smol-toml")
  try {
    return { content: parse(text, { integersAsBigInt: "asNeeded" }), repeated: [] }
  } catch (error) {
    if (!(error instanceof TomlError)) throw error
    throw new ConfigError({ file, line: error.line, problem: `${error.message.split("\n", 1).join("")}.` })
  }
}

/** TOML if the name says so, else JSON, in which comments and trailing commas are fine. */
export const parseDocument = (file: string, text: string): Effect.Effect<Document, ConfigError> =>
  Effect.tryPromise({
    try: async () => (file.endsWith(".toml") ? readToml(file, text) : readJson(file, text)),
    catch: (error) =>
      error instanceof ConfigError
        ? error
        : new ConfigError({ file, problem: `The file cannot be read: ${describeError(error)}.` })
  })
