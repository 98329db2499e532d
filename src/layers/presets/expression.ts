import * as path from "node:path"
import { fileURLToPath, pathToFileURL } from "node:url"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { parseProgram, type Syntax } from "../shared/config/javascript.js"

/** All that an expression can see. */
export interface ExpressionScope {
  /** The folder of the file that it is written in. */
  readonly directory: string
  readonly variable: (name: string) => string | undefined
}

export type Value = string | number | boolean | null | undefined

type Compiled = (surroundings: ExpressionScope) => Value
type Compilation = Either.Either<Compiled, Syntax>

/** A chain of property names such as `process.env.HOME`. A built-in module stands as its name. */
const chainOf = (node: Syntax): Array<string> | undefined => {
  if (node.type === "Identifier") return [node.name]
  if (node.type === "CallExpression") {
    const [name, ...rest] = node.arguments
    const isUrl = name?.type === "Literal" && (name.value === "node:url" || name.value === "url")
    return isUrl && rest.length === 0 && nameOf(node.callee) === "process.getBuiltinModule" ? ["node:url"] : undefined
  }
  if (node.type !== "MemberExpression") return undefined
  const { computed, property } = node
  const key = computed ? property.type === "Literal" && property.value : property.type === "Identifier" && property.name
  const owner = chainOf(node.object)
  return owner && typeof key === "string" ? [...owner, key] : undefined
}

const nameOf = (node: Syntax): string => chainOf(node)?.join(".") ?? ""

const names = new Map<string, Compiled>([
  ["undefined", () => undefined],
  ["baseUrl", ({ directory }) => pathToFileURL(path.join(directory, path.sep)).href],
  ["process.platform", () => process.platform],
  ["process.arch", () => process.arch]
])

/** The allowed functions, by name and number of arguments. A URL is returned as text, so that no value is an object. */
const functions = new Map<string, (...values: Array<Value>) => Value>([
  ["process.cwd/0", () => process.cwd()],
  ["node:url.fileURLToPath/1", (url) => fileURLToPath(String(url))],
  ["new URL/1", (url) => new URL(String(url)).href],
  ["new URL/2", (url, base) => new URL(String(url), String(base)).href]
])

const operators = new Map<string, (left: Value, right: Value) => Value>([
  ["===", (left, right) => left === right],
  ["!==", (left, right) => left !== right],
  [
    "+",
    (left, right) => (typeof left === "string" || typeof right === "string" ? join([left, right]) : sum(left, right))
  ]
])

const sum = (left: Value, right: Value): number => Number(left) + Number(right)

class UnsetInText extends Error {}

/** Joins values as text. It refuses `undefined`, which JavaScript would write as a word into a path or a token. */
const join = (parts: ReadonlyArray<Value>): string => {
  if (parts.includes(undefined)) throw new UnsetInText()
  return parts.map(String).join("")
}

const compileAll = (
  nodes: ReadonlyArray<Syntax>,
  combine: (...values: Array<Value>) => Value
): Either.Either<Compiled, Syntax> =>
  Either.map(Either.all(nodes.map(compile)), (parts) => (at) => combine(...parts.map((part) => part(at))))

/** Compiles an expression. A `Left` is the first piece of unsupported syntax, even in a branch that would not run. */
const compile = (node: Syntax): Compilation => {
  switch (node.type) {
    case "Literal": {
      const { value } = node
      return node.regex || value instanceof RegExp || typeof value === "bigint"
        ? Either.left(node)
        : Either.right(() => value)
    }
    case "Identifier":
    case "MemberExpression": {
      const [first, second, variable, ...rest] = chainOf(node) ?? []
      if (first === "process" && second === "env" && variable !== undefined && rest.length === 0) {
        return Either.right((at) => at.variable(variable))
      }
      return Either.fromNullable(names.get(nameOf(node)), () => node)
    }
    case "CallExpression":
    case "NewExpression": {
      const prefix = node.type === "NewExpression" ? "new " : ""
      const call = functions.get(`${prefix}${nameOf(node.callee)}/${node.arguments.length}`)
      return call ? compileAll(node.arguments, call) : Either.left(node)
    }
    case "TemplateLiteral":
      return compileAll(node.expressions, (...values) =>
        join(node.quasis.flatMap(({ value, tail }, index) => (tail ? [value.cooked] : [value.cooked, values[index]])))
      )
    case "UnaryExpression":
      return node.operator === "!" ? compileAll([node.argument], (value) => !value) : Either.left(node)
    case "BinaryExpression": {
      const operator = operators.get(node.operator)
      return operator ? compileAll([node.left, node.right], operator) : Either.left(node)
    }
    case "LogicalExpression":
      return Either.map(Either.all([compile(node.left), compile(node.right)]), ([left, right]) => (at) => {
        if (node.operator === "??") return left(at) ?? right(at)
        return node.operator === "||" ? left(at) || right(at) : left(at) && right(at)
      })
    case "ConditionalExpression":
      return Either.map(
        Either.all([compile(node.test), compile(node.consequent), compile(node.alternate)]),
        ([test, yes, no]) =>
          (at) =>
            test(at) ? yes(at) : no(at)
      )
    default:
      return Either.left(node)
  }
}

const language =
  "It has process.env.NAME, process.platform, process.arch, process.cwd(), baseUrl, new URL(), fileURLToPath(), " +
  "literals, templates and the operators ?? || && ! === !== + ?:. For more, write a plugin module."

/** Interprets a `!!js` expression. A failure's words never hold a value, which may have come from the environment. */
export const interpret = (source: string, surroundings: ExpressionScope): Effect.Effect<Value, string> =>
  Effect.gen(function* () {
    const text = `(${source.replace(/;\s*$/, "")}\n)`
    const { body } = yield* Effect.mapError(
      parseProgram(text),
      ({ message }) => `This !!js is not one expression: ${message}.`
    )
    const [statement] = body
    if (body.length !== 1 || statement?.type !== "ExpressionStatement") {
      return yield* Effect.fail("This !!js is not one expression.")
    }
    const compiled = yield* Effect.flatten(
      Effect.try({ try: () => compile(statement.expression), catch: () => "This !!js nests too deeply." }).pipe(
        Effect.map(
          Either.mapLeft(
            ({ start, end }) => `!!js does not allow ${JSON.stringify(text.slice(start, end))}. ${language}`
          )
        )
      )
    )
    return yield* Effect.try({
      try: () => compiled(surroundings),
      catch: (error) =>
        error instanceof UnsetInText
          ? `!!js ${source} puts a variable that is not set into text. Set it, or give a default with ??.`
          : `!!js ${source} was given something that is not a valid URL or file URL.`
    })
  })
