import type { Dialect, HookOutcome } from "./protocol.js"

const strictestFirst = ["deny", "ask", "allow"] as const

/**
 * Deny beats ask, which beats allow. `finished` has the outcomes in the order that they came, and the last rewrite
 * wins. `listed` has them in the config's order.
 */
export const merge = (
  finished: ReadonlyArray<HookOutcome>,
  order: Dialect["traits"]["replyOrder"] = "finished",
  listed: ReadonlyArray<HookOutcome> = finished
): HookOutcome => {
  const inOrder = order === "finished" ? finished : listed
  const ranked = order === "finished" ? finished.toReversed() : listed
  const pick = <Key extends keyof HookOutcome>(key: Key): HookOutcome[Key] | undefined =>
    ranked.find((outcome) => outcome[key] !== undefined)?.[key]
  const gather = (key: "context" | "feedback" | "messages"): Array<string> =>
    inOrder.flatMap((outcome) => outcome[key] ?? [])

  const rewriter = finished.findLast((outcome) => outcome.arguments !== undefined)
  // An allow covers only the arguments that its hook saw or wrote.
  const counted = ranked.filter((outcome) => outcome.decision !== "allow" || (rewriter ?? outcome) === outcome)
  const [decider] = strictestFirst.flatMap((decision) => counted.filter((outcome) => outcome.decision === decision))
  const elicitations = ranked.flatMap(({ elicitation }) => elicitation ?? [])

  return {
    decision: decider?.decision,
    reason: decider?.reason,
    arguments: decider?.decision === "deny" ? undefined : rewriter?.arguments,
    output: pick("output"),
    context: gather("context"),
    feedback: gather("feedback"),
    messages: gather("messages"),
    stop: pick("stop"),
    interrupt: finished.some(({ interrupt }) => interrupt),
    title: pick("title"),
    firstPrompt: pick("firstPrompt"),
    reloadSkills: finished.some(({ reloadSkills }) => reloadSkills),
    elicitation: elicitations.find(({ action }) => action !== "accept") ?? elicitations[0]
  }
}
