import * as Effect from "effect/Effect"
import * as YAML from "yaml"
import { ConfigError } from "../../../services/ConfigError.js"
import type { Limits } from "../../../services/Limits.js"
import { readConfigFile } from "./configFile.js"
import { describeError } from "../text/describeError.js"

export type YamlLimits = Pick<Limits, "configFileBytes" | "groupDepth" | "yamlAliases">

/** The keys and indexes that lead to a value in a config file of any format. */
export type FieldPath = ReadonlyArray<PropertyKey>

/** A `!!js` scalar, as text. Parsing YAML never evaluates one. */
export class JsExpression {
  constructor(readonly source: string) {}

  toString(): string {
    return `!!js ${this.source}`
  }
}

export interface YamlDocument {
  readonly file: string
  /** Plain data and `JsExpression`s. `null` for a file that is empty or all comments. */
  readonly value: unknown
  /** The line of this field or, if it is absent, of the nearest one that encloses it. */
  readonly lineOf: (path: FieldPath) => number
  readonly errorAt: (path: FieldPath, problem: string) => ConfigError
}

const jsTag: YAML.ScalarTag = {
  tag: "tag:yaml.org,2002:js",
  identify: (value) => value instanceof JsExpression,
  resolve: (source) => new JsExpression(source),
  stringify: ({ value }) => JSON.stringify(value instanceof JsExpression ? value.source : value)
}

/** A group takes two levels, and this many more are left for a row's config. */
const configDepth = 64

type Refuse = (offset: number | undefined, problem: string) => ConfigError

/** Token by token, so that endless nesting is refused before anything recurses into it. */
const tokensOf = (text: string, lines: YAML.LineCounter, limits: YamlLimits, refuse: Refuse): Array<YAML.CST.Token> => {
  const parser = new YAML.Parser(lines.addNewLine)
  const maxDepth = 2 * limits.groupDepth + configDepth
  const tokens: Array<YAML.CST.Token> = []
  lines.addNewLine(0)
  for (const lexeme of new YAML.Lexer().lex(text)) {
    tokens.push(...parser.next(lexeme))
    if (tokens.at(-1)?.type === "error") break
    if (parser.stack.length > maxDepth) {
      throw refuse(parser.offset, `This nests more than ${maxDepth} levels deep (limits.groupDepth).`)
    }
  }
  return [...tokens, ...parser.end()]
}

/** Checks keys and aliases here: the library's key check takes quadratic time, and it lets an alias contain itself. */
const checkNodes = (document: YAML.Document, limits: YamlLimits, refuse: Refuse): void => {
  const anchors = new Map<string, unknown>()
  let aliases = 0
  YAML.visit(document, (_, node, ancestors) => {
    if (YAML.isAlias(node)) {
      const fail = (problem: string): ConfigError => refuse(node.range?.[0], problem)
      const target = anchors.get(node.source)
      if (++aliases > limits.yamlAliases) throw fail(`More than ${limits.yamlAliases} aliases (limits.yamlAliases).`)
      if (target === undefined) throw fail(`No anchor comes before *${node.source}. If it is text, put it in quotes.`)
      if (ancestors.some((ancestor) => ancestor === target)) throw fail(`The alias *${node.source} contains itself.`)
    } else if (YAML.isNode(node) && node.anchor !== undefined) anchors.set(node.anchor, node)
    if (!YAML.isMap(node)) return
    const keys = new Set<string>()
    for (const { key } of node.items) {
      if (!YAML.isScalar(key)) {
        throw refuse(node.range?.[0], "A key must be plain text. Put a value that starts with {{ in quotes.")
      }
      if (key.value instanceof JsExpression) throw refuse(key.range?.[0], "A key must be plain text, not !!js.")
      const name = String(key.value)
      if (keys.has(name)) throw refuse(key.range?.[0], `The key "${name}" is given twice.`)
      keys.add(name)
    }
  })
}

const offsetOf = (document: YAML.Document, path: FieldPath): number => {
  let node: unknown = document.contents
  let offset = document.contents?.range?.[0] ?? 0
  for (const step of path) {
    if (YAML.isAlias(node)) node = node.resolve(document)
    const pair = YAML.isMap(node)
      ? node.items.find(({ key }) => YAML.isScalar(key) && String(key.value) === String(step))
      : undefined
    node = YAML.isSeq(node) ? node.items[Number(String(step))] : pair?.value
    const start = pair?.key ?? node
    if (!YAML.isNode(start)) break
    offset = start.range?.[0] ?? offset
  }
  return offset
}

const hints: Partial<Record<YAML.ErrorCode, string>> = {
  BLOCK_AS_IMPLICIT_KEY: ' Check the indentation, and put a value that holds ": " in quotes.',
  BAD_SCALAR_START: " Put the value in quotes.",
  TAG_RESOLVE_FAILED: ' Put a value that starts with "!" in quotes.'
}

/** A hint to add to the library's error, which does not name causes that are invisible in an editor, such as a tab. */
const hintFor = ({ code }: YAML.YAMLError, line: string): string => {
  if (/^ *\t/.test(line)) return " Indent with spaces, not tabs."
  return line.includes("\u00a0") ? " The line has a no-break space: type a plain one." : (hints[code] ?? "")
}

const isBlank = ({ contents }: YAML.Document): boolean =>
  contents === null || (YAML.isScalar(contents) && contents.value === null)

/** Records at most ten errors. Only one is reported, and describing a million would take most of a minute. */
const makeComposer = (): YAML.Composer => {
  const composer = new YAML.Composer({ customTags: [jsTag], merge: true, uniqueKeys: false, resolveKnownTags: false })
  const record: (...fault: Array<unknown>) => void = composer["onError"]
  let faults = 0
  composer["onError"] = (...fault: Array<unknown>) => faults++ < 10 && record(...fault)
  return composer
}

const parse = (text: string, file: string, limits: YamlLimits): YamlDocument => {
  const lines = new YAML.LineCounter()
  const refuse: Refuse = (offset, problem) =>
    new ConfigError({ file, line: offset === undefined ? undefined : lines.linePos(offset).line, problem })
  if (Buffer.byteLength(text) > limits.configFileBytes) {
    throw refuse(undefined, `The text has more than ${limits.configFileBytes} bytes (limits.configFileBytes).`)
  }
  const source = text.replace(/\r\n?/g, "\n")
  const documents = [...makeComposer().compose(tokensOf(source, lines, limits, refuse), true)]
  const [fault] = documents.flatMap(({ errors, warnings }) => [...errors, ...warnings])
  if (fault) {
    const line = source.split("\n")[lines.linePos(fault.pos[0]).line - 1] ?? ""
    throw refuse(fault.pos[0], `This is not valid YAML: ${fault.message}.${hintFor(fault, line)}`)
  }
  const [document = new YAML.Document(null), second] = documents.filter((each) => !isBlank(each))
  if (second) throw refuse(second.range[0], 'A second YAML document starts here. Remove the "---".')
  checkNodes(document, limits, refuse)

  const lineOf = (path: FieldPath): number => lines.linePos(offsetOf(document, path)).line
  return {
    file,
    value: document.toJS({ maxAliasCount: limits.yamlAliases + 1 }),
    lineOf,
    errorAt: (path, problem) =>
      new ConfigError({ file, line: lineOf(path), field: path.map(String).join("."), problem })
  }
}

/** `file` is for messages only. */
export const parseYaml = (text: string, file: string, limits: YamlLimits): Effect.Effect<YamlDocument, ConfigError> =>
  Effect.try({
    try: () => parse(text, file, limits),
    catch: (error) => {
      if (error instanceof ConfigError) return error
      // The library throws this, and nothing else does, when aliases of aliases multiply.
      const problem = error instanceof ReferenceError ? "Aliases expand too far (limits.yamlAliases)." : undefined
      return new ConfigError({ file, problem: problem ?? `This is not valid YAML: ${describeError(error)}.` })
    }
  })

/** `undefined` if there is no such file. */
export const readYamlFile = (file: string, limits: YamlLimits): Effect.Effect<YamlDocument | undefined, ConfigError> =>
  Effect.flatMap(readConfigFile(file, limits.configFileBytes), (text) =>
    text === undefined ? Effect.succeed(undefined) : parseYaml(text, file, limits)
  )

/** Text that `parseYaml` reads back as this value. */
export const formatYaml = (value: unknown): string =>
  YAML.stringify(value, { customTags: [jsTag], aliasDuplicateObjects: false, lineWidth: 0 })
