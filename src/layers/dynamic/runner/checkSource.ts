import type { AnyNode } from "acorn"
import * as Effect from "effect/Effect"
import { DynamicError } from "../../../services/DynamicPlugin.js"
import { oneLine } from "../../shared/text/clip.js"
import { nodesOf, parseProgram, type SyntaxFault } from "../../shared/config/javascript.js"

const hintFor = (message: string, line: string, atEnd: boolean): string => {
  if (/^\s*(import|export)\b/.test(line)) return "It is the body of a function: no import or export. Return the plugin."
  if (/(^|[\s(=])<[A-Za-z]\w*[\s/>]/.test(line)) return "There is no JSX. Use React.createElement."
  if (/\w\??: *(string|number|boolean|any|unknown|[A-Z]\w*)\b|\bas \w|^\s*(interface|type|enum) /.test(line)) {
    return "This looks like TypeScript. Write plain JavaScript."
  }
  if (line.trimStart().startsWith("```")) return "Give the code alone, without a Markdown fence."
  return atEnd || message === "Unexpected token" ? "Check for unbalanced brackets." : ""
}

const describeFault = (half: string, source: string, { message, line }: SyntaxFault): string => {
  if (line === undefined) return `code.${half} has a syntax error: ${message}`
  const lines = source.trimEnd().split(/\r\n|[\n\r\u2028\u2029]/)
  const number = Math.min(line, lines.length)
  const text = lines[number - 1] ?? ""
  const hint = hintFor(message, text, line >= lines.length)
  return `code.${half} has a syntax error on line ${number}: ${message}\n${number} | ${oneLine(text, 200)}\n${hint}`.trimEnd()
}

const isInject = (node: AnyNode): boolean =>
  (node.type === "Identifier" && node.name === "inject") ||
  (node.type === "Literal" && node.value === "inject") ||
  (node.type === "MemberExpression" && isInject(node.property))

/** The value of a property, a variable or an assignment that is named `inject`. */
const injectValue = (node: AnyNode): AnyNode | null | undefined => {
  if (node.type === "Property" && isInject(node.key)) return node.value
  if (node.type === "VariableDeclarator" && isInject(node.id)) return node.init
  return node.type === "AssignmentExpression" && isInject(node.left) ? node.right : undefined
}

const stringsIn = (list: AnyNode | null | undefined): Array<string> =>
  list?.type === "ArrayExpression"
    ? list.elements.flatMap((item) => (item?.type === "Literal" && typeof item.value === "string" ? [item.value] : []))
    : []

/**
 * Parses one half without running it, and gives the services that it names. The person approves those, so a run that
 * turns out to inject any other is refused.
 */
export const checkSource = (half: string, source: string): Effect.Effect<ReadonlyArray<string>, DynamicError> =>
  Effect.mapBoth(parseProgram(source, "function-body"), {
    onFailure: (fault) => new DynamicError({ code: "invalid-definition", message: describeFault(half, source, fault) }),
    onSuccess: (program) => [...new Set(nodesOf(program).flatMap((node) => stringsIn(injectValue(node))))].sort()
  })
