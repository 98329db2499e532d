import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Jsonc from "jsonc-parser"
import { ConfigError } from "../../../services/ConfigError.js"
import type { JsonObject } from "../../../services/Message.js"

export interface JsonFile {
  readonly value: JsonObject
  /** Absent for a file that is empty or all comments. */
  readonly tree: Jsonc.Node | undefined
}

export const lineAt = (text: string, offset: number): number => text.slice(0, offset).split("\n").length

const parse = (file: string, text: string, jsonc: typeof Jsonc): JsonFile => {
  const errors: Array<Jsonc.ParseError> = []
  const tree = jsonc.parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true })
  const [fault] = errors
  if (fault !== undefined) {
    const what = jsonc.printParseErrorCode(fault.error).replace(/\B[A-Z]/g, " $&")
    const problem = `This is not valid JSON: ${what.toLowerCase()}.`
    throw new ConfigError({ file, line: lineAt(text, fault.offset), problem })
  }
  const value: unknown = tree === undefined ? {} : jsonc.getNodeValue(tree)
  if (!Predicate.isRecord(value)) throw new ConfigError({ file, problem: "The file must hold a JSON object." })
  return { value, tree }
}

/** An object, which may have comments and trailing commas. No message quotes the text, since it may hold secrets. */
export const parseJsonFile = (file: string, text: string): Effect.Effect<JsonFile, ConfigError> =>
  Effect.flatMap(
    Effect.promise(() => import("jsonc-parser")),
    (jsonc) =>
      Effect.try({
        try: () => parse(file, text, jsonc),
        catch: (error) =>
          error instanceof ConfigError ? error : new ConfigError({ file, problem: "The file is nested too deeply." })
      })
  )
