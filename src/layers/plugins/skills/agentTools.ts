/** An agent file's `tools` and `disallowedTools`, in Claude Code's names or Bridle's. */
import type { DelegateOptions } from "../../../services/Sessions.js"
import { listField, type MarkdownFile } from "../../shared/config/markdownFile.js"
import { claudeCodeTools } from "../../shared/text/claudeCodeTools.js"

const nameIn = (rule: string): string => rule.replace(/\([^]*/, "")

const hasPattern = (rule: string): boolean => rule.includes("(")

/** Names, or globs that end in `*`. */
const toolsNamedBy = (rule: string): ReadonlyArray<string> => {
  const name = nameIn(rule)
  if (!name.startsWith("mcp__")) return claudeCodeTools.get(name) ?? [name]
  return [name.slice(5).includes("__") || name.endsWith("*") ? name : `${name}__*`]
}

/** Tools that are allowed along with this one, since it is of little use without them. */
const companionsOf = (tool: string): ReadonlyArray<string> => {
  if (tool === "LS") return ["glob"]
  if (tool === "bash") return ["job_output", "job_list", "job_kill"]
  return tool.startsWith("mcp__") ? ["tool_search"] : []
}

/** `str_replace_editor` can read, write and edit, so denying any of those three tools denies it too. */
const editorWith = (tool: string): ReadonlyArray<string> =>
  ["read", "write", "edit"].includes(tool) ? ["str_replace_editor"] : []

/** `Agent(a, b)` is two rules. */
const splitTypes = (rule: string): Array<string> => {
  const types = /^(?:Agent|Task)\((.*)\)$/.exec(rule)?.[1]?.split(",")
  return types?.map((type) => `${nameIn(rule)}(${type.trim()})`) ?? [rule]
}

/** An entry with a pattern, such as `Bash(git diff:*)`, is a rule. The others decide which tools there are. */
export const narrowingOf = (markdown: MarkdownFile): Pick<DelegateOptions, "toolFilter" | "deny"> => {
  const allow = listField(markdown, "tools")?.flatMap(splitTypes)
  const deny = listField(markdown, "disallowedTools")?.flatMap(splitTypes) ?? []
  const whole = allow?.filter((rule) => !hasPattern(rule)).flatMap(toolsNamedBy) ?? []
  const patterned = allow?.filter(hasPattern) ?? []
  const limited = patterned.flatMap(toolsNamedBy).filter((tool) => !whole.includes(tool))
  const only = limited.map((tool) => [tool, patterned.filter((rule) => toolsNamedBy(rule).includes(tool))] as const)
  return {
    toolFilter: {
      allow: allow?.flatMap(toolsNamedBy).flatMap((tool) => [tool, ...companionsOf(tool)]),
      deny: deny
        .filter((rule) => !hasPattern(rule))
        .flatMap(toolsNamedBy)
        .flatMap((tool) => [tool, ...editorWith(tool)]),
      ...(only.length > 0 && { only: Object.fromEntries(only) })
    },
    deny: deny.filter(hasPattern)
  }
}

/** The entries of `disallowedTools` that take nothing away, and may be misspelt. */
export const unknownDenials = (markdown: MarkdownFile, offered: ReadonlyArray<string>): Array<string> =>
  (listField(markdown, "disallowedTools") ?? [])
    .map(nameIn)
    .filter((name) => !claudeCodeTools.has(name) && !offered.includes(name) && !/^(mcp__|Notebook|LS$)|\*$/.test(name))
