import * as Either from "effect/Either"
import { claudeCodeTools } from "../shared/text/claudeCodeTools.js"
import { oneLine } from "../shared/text/clip.js"
import * as Wildcard from "./wildcard.js"

export interface PermissionRule {
  /** As it was written. */
  readonly text: string
  /** Names and globs. */
  readonly tools: ReadonlyArray<string>
  readonly pattern: string | undefined
  /** Written with one of Claude Code's tool names, where a path's single leading `/` means the workspace. */
  readonly claudeCode: boolean
}

/** In a rule, Read and Edit stand for every tool that reads or changes files. */
const ruleNames: ReadonlyMap<string, ReadonlyArray<string>> = new Map([
  ...claudeCodeTools,
  ["Read", ["read", "read_image", "glob", "grep"]],
  ["Edit", ["edit", "write", "str_replace_editor"]]
])

const isMcpServer = (name: string): boolean => name.startsWith("mcp__") && !name.slice(5).includes("__")

/** The glob library throws at four times this, and escaping can double a pattern. */
const maxLength = 16_384

/** On the left, what is wrong with it. */
export const parse = (text: string): Either.Either<PermissionRule, string> => {
  if (text.length > maxLength) return Either.left(`The rule "${oneLine(text, 40)}" has over ${maxLength} characters.`)
  const [, name, argument] = /^([\w*.:-]+)(?:\(([^]*)\))?$/.exec(text.trim()) ?? []
  if (name === undefined) {
    return Either.left(
      `"${text}" is not a rule. Give one tool name or glob, with an optional pattern: mcp__docs__*, bash(git status*).`
    )
  }
  const pattern = argument
    ?.trim()
    .replace(/^domain:.*/, (host) => (/^(web_|Web)/.test(name) ? host.toLowerCase().replace(/\s/g, "") : host))
  if (pattern === "") return Either.left(`The rule "${text}" has an empty pattern. For every call, write ${name}.`)
  if (/^[^(]*\)[,\s]+[\w*]+\(/.test(pattern ?? ""))
    return Either.left(`"${text}" is several rules. Give each by itself.`)
  const aliases = ruleNames.get(name)
  return Either.right({
    text,
    tools: [name, ...(aliases ?? (isMcpServer(name) ? [`${name}__*`] : []))],
    pattern: pattern === "*" ? undefined : pattern,
    claudeCode: aliases !== undefined
  })
}

export const specificity = { none: 0, glob: 1, name: 2, pattern: 3 } as const

/** How closely the rule names this tool, leaving its pattern aside. */
export const naming = ({ tools }: PermissionRule, toolName: string): number => {
  if (tools.includes(toolName)) return specificity.name
  return tools.some((tool) => tool.includes("*") && Wildcard.matches(tool, toolName))
    ? specificity.glob
    : specificity.none
}

export interface Patterned extends PermissionRule {
  readonly pattern: string
}

export const hasPattern = (rule: PermissionRule): rule is Patterned => rule.pattern !== undefined

/** `maybe`: the call does not show enough to tell. */
export type Match = "yes" | "maybe" | "no"

/** One call's subject, ready to be compared with patterns. */
export interface Matcher {
  /** For deny and ask rules: one part is enough. */
  readonly touches: (rule: Patterned) => Match
  /** For allow rules: together they must account for every part. */
  readonly coveredBy: (rules: ReadonlyArray<Patterned>) => boolean
  /** Patterns for this subject and no other. Empty if there are none. */
  readonly exactly: ReadonlyArray<string>
}
