import * as Inspectable from "effect/Inspectable"
import * as Option from "effect/Option"
import * as ParseResult from "effect/ParseResult"
import * as AST from "effect/SchemaAST"

/** What is wrong at one field. A union gives a `Mismatch` for each of its members. */
export type ParseFault = { readonly path: ReadonlyArray<PropertyKey> } & (
  | { readonly _tag: "Missing" }
  | { readonly _tag: "Unexpected"; readonly known: ReadonlyArray<string> }
  /** `expected` is in plain words, such as "number" or "a list", and `actual` is the value as text. */
  | { readonly _tag: "Mismatch"; readonly expected: string; readonly actual: string }
  /** The Schema has words of its own for it. */
  | { readonly _tag: "Described"; readonly message: string }
)

const plainName = (ast: AST.AST): string => {
  const name = Option.orElse(AST.getIdentifierAnnotation(ast), () => AST.getTitleAnnotation(ast))
  if (AST.isRefinement(ast)) return Option.getOrElse(AST.getDescriptionAnnotation(ast), () => String(ast))
  if (Option.isNone(name) && AST.isTupleType(ast)) return "a list"
  return Option.isNone(name) && AST.isTypeLiteral(ast) ? "a map" : String(ast)
}

const asText = (value: unknown): string =>
  typeof value === "string" || typeof value === "object"
    ? Inspectable.stringifyCircular(value)
    : Inspectable.toStringUnknown(value)

const keysOf = (ast: AST.AST | undefined): Array<string> =>
  ast !== undefined && AST.isTypeLiteral(ast) ? ast.propertySignatures.map(({ name }) => String(name)) : []

const visit = (
  issue: ParseResult.ParseIssue,
  path: ReadonlyArray<PropertyKey>,
  parent?: AST.AST
): Array<ParseFault> => {
  const described = (): Array<ParseFault> =>
    ParseResult.ArrayFormatter.formatIssueSync(issue).map((each) => ({
      _tag: "Described",
      path: [...path, ...each.path],
      message: each.message
    }))
  switch (issue._tag) {
    case "Pointer":
      return visit(issue.issue, path.concat(issue.path), parent)
    case "Missing":
      return [{ _tag: "Missing", path }]
    case "Unexpected":
      return [{ _tag: "Unexpected", path, known: keysOf(parent) }]
    case "Forbidden":
      return described()
  }
  if (Option.isSome(AST.getMessageAnnotation(issue.ast))) return described()
  if (issue._tag === "Composite") return [issue.issues].flat().flatMap((inner) => visit(inner, path, issue.ast))
  if (issue._tag !== "Type") return visit(issue.issue, path)
  if (issue.message !== undefined) return described()
  return [{ _tag: "Mismatch", path, expected: plainName(issue.ast), actual: asText(issue.actual) }]
}

/** A Schema's error as a flat list. */
export const parseFaults = (error: ParseResult.ParseError): Array<ParseFault> => visit(error.issue, [])
