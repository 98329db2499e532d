import type { SessionSummary } from "../../../services/SessionStore.js"

/** Each session with its subagents and theirs, parents first. A subagent whose parent is gone leads a family. */
export const familiesOf = (all: ReadonlyArray<SessionSummary>): Array<Array<SessionSummary>> => {
  const children = new Map(all.map(({ id }): [string, Array<SessionSummary>] => [id, []]))
  const heads: Array<SessionSummary> = []
  for (const summary of all) {
    const { origin, parentSession = "" } = summary.header ?? {}
    const siblings = origin === "subagent" ? children.get(parentSession) : undefined
    ;(siblings ?? heads).push(summary)
  }
  const familyOf = (head: SessionSummary): Array<SessionSummary> => [
    head,
    ...(children.get(head.id) ?? []).flatMap(familyOf)
  ]
  return heads.map(familyOf)
}
