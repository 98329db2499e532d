import type { AnyNode, Options, Program } from "acorn"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { describeError } from "../text/describeError.js"

export type Syntax = AnyNode

export interface SyntaxFault {
  readonly message: string
  readonly line: number | undefined
}

const faultOf = (error: unknown): SyntaxFault => {
  const [, message = describeError(error), line] = /^(.*) \((\d+):\d+\)$/.exec(describeError(error)) ?? []
  return { message, line: line === undefined ? undefined : Number(line) }
}

const forms = {
  module: { sourceType: "module" },
  "function-body": { allowReturnOutsideFunction: true, allowAwaitOutsideFunction: true, allowHashBang: false }
} satisfies Record<string, Partial<Options>>

/** Parses an ES module, or the body of an async function, and runs none of it. */
export const parseProgram = (
  source: string,
  form: keyof typeof forms = "module"
): Effect.Effect<Program, SyntaxFault> =>
  Effect.flatMap(
    Effect.promise(() => import("acorn")),
    ({ parse }) => Effect.try({ try: () => parse(source, { ecmaVersion: "latest", ...forms[form] }), catch: faultOf })
  )

const isSyntax = (value: unknown): value is Syntax =>
  Predicate.hasProperty(value, "type") && Predicate.hasProperty(value, "start")

/** Every node, in no particular order. */
export const nodesOf = (root: Syntax): Array<Syntax> => {
  const nodes = [root]
  for (const node of nodes) for (const child of Object.values(node).flat()) if (isSyntax(child)) nodes.push(child)
  return nodes
}
