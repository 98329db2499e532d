import * as Either from "effect/Either"
import type { Judgement, PermissionQuery, Rules } from "../../services/Permissions.js"
import { needsApproval } from "./access.js"
import { matcherFor } from "./matchers.js"
import * as Rule from "./Rule.js"
import { withinCpuTime } from "./withinCpuTime.js"

const { specificity } = Rule

const hasNoPattern = (rule: Rule.PermissionRule): boolean => !Rule.hasPattern(rule)

/**
 * Parses the rules for this tool. An invalid deny or ask rule matches every call; an invalid allow rule matches none.
 */
const readRules = (texts: ReadonlyArray<string>, kind: keyof Rules, toolName: string): Array<Rule.PermissionRule> =>
  texts.flatMap((text) =>
    Either.match(Rule.parse(text), {
      onRight: (rule) => (Rule.naming(rule, toolName) === specificity.none ? [] : [rule]),
      onLeft: () => (kind === "allow" ? [] : [{ text, tools: [toolName], pattern: undefined, claudeCode: false }])
    })
  )

const denial = (
  { text }: Rule.PermissionRule,
  { toolName, subject }: PermissionQuery,
  match: Rule.Match
): Judgement => {
  if (match === "yes") return { kind: "deny", reason: `The rule ${text} denies this call.` }
  const doubt =
    subject === undefined
      ? `${toolName} has no argument that a pattern can be compared with.`
      : "the line is not valid Bash, or what it runs depends on an expansion. Write the command out in full."
  return { kind: "deny", reason: `The rule ${text} may apply to this call, so it is denied: ${doubt}` }
}

/** The rules that name this call and no other. */
const narrowRules = ({ toolName, subject }: PermissionQuery, matcher: Rule.Matcher): ReadonlyArray<string> => {
  const namesItAlone = Either.getOrUndefined(Rule.parse(toolName))?.tools.length === 1 && !toolName.includes("*")
  if (!namesItAlone) return []
  if (subject === undefined) return toolName === "bash" ? [] : [toolName]
  return matcher.exactly.map((pattern) => `${toolName}(${pattern})`)
}

/** Strongest first: any deny; a listener's ask; its allow, or a grant; the more specific rule; the tool's access. */
export const decide = (query: PermissionQuery): Judgement => {
  const { toolName, listener, grants } = query
  const rules = (kind: keyof Rules): Array<Rule.PermissionRule> =>
    readRules(
      query.rules.flatMap((set) => set[kind] ?? []),
      kind,
      toolName
    )
  let made: Rule.Matcher | undefined
  const matcher = (): Rule.Matcher => (made ??= matcherFor(query))
  const match = (rule: Rule.PermissionRule): Rule.Match => (Rule.hasPattern(rule) ? matcher().touches(rule) : "yes")
  const rank = (rule: Rule.PermissionRule): number =>
    Rule.hasPattern(rule) ? specificity.pattern : Rule.naming(rule, toolName)

  if (listener?.kind === "deny") return { kind: "deny", reason: listener.reason ?? "A listener denied this call." }
  const denying = rules("deny").map((rule) => ({ rule, match: match(rule) }))
  const denied = denying.find(({ match }) => match === "yes") ?? denying.find(({ match }) => match === "maybe")
  if (denied) return denial(denied.rule, query, denied.match)

  if (listener?.kind === "ask") return { kind: "ask", cause: "listener", reason: listener.reason }
  if (listener?.kind === "allow") return { kind: "allow" }

  const [asking] = rules("ask")
    .filter((rule) => match(rule) !== "no")
    .sort((a, b) => rank(b) - rank(a))
  if (asking === undefined && !needsApproval(query)) return { kind: "allow" }

  const outranksAsk = (allowing: ReadonlyArray<Rule.PermissionRule>): boolean => {
    const patterned = allowing.filter(Rule.hasPattern)
    const counted = patterned.length > 0 && matcher().coveredBy(patterned) ? allowing : allowing.filter(hasNoPattern)
    return counted.some((rule) => rank(rule) > (asking ? rank(asking) : specificity.none))
  }
  if (outranksAsk(rules("allow"))) return { kind: "allow" }

  // A grant is compared as text, never as a pattern, so nothing in a command or a path can widen it.
  const narrow = narrowRules(query, matcher())
  if (narrow.length > 0 && narrow.every((rule) => grants.includes(rule))) return { kind: "allow" }

  const allowedBy = [narrow, [toolName]].find((texts) => outranksAsk(readRules(texts, "allow", toolName)))
  return {
    kind: "ask",
    ...(asking ? { cause: "rule", reason: `the rule ${asking.text} asks first` } : { cause: "access" }),
    ...(narrow.length > 0 && { grant: narrow }),
    ...(allowedBy && { allowedBy })
  }
}

const tooIntricate: Judgement = {
  kind: "deny",
  reason: "This call is too intricate to compare with the permission rules. Use a shorter or simpler command or path."
}

/** `decide` with a limit on CPU time, so that no command or path that a model wrote can stall the host. */
export const makeJudge = (limitMs = 1_000): ((query: PermissionQuery) => Judgement) => {
  const bounded = withinCpuTime(limitMs)
  return (query) => {
    try {
      return query.subject === undefined ? decide(query) : (bounded(() => decide(query)) ?? tooIntricate)
    } catch (error) {
      // A glob whose regular expression is too large to compile, or a line with more words than the stack holds.
      if (error instanceof SyntaxError || error instanceof RangeError) return tooIntricate
      throw error
    }
  }
}
