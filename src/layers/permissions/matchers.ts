import type { PermissionQuery } from "../../services/Permissions.js"
import { commandMatcher } from "./commandMatcher.js"
import { pathMatcher } from "./pathMatcher.js"
import type { Matcher } from "./Rule.js"
import * as Wildcard from "./wildcard.js"

const labelMatcher = (labels: ReadonlyArray<string>): Matcher => ({
  touches: ({ pattern }) => (labels.some((label) => Wildcard.matches(pattern, label)) ? "yes" : "no"),
  coveredBy: (rules) =>
    labels.length > 0 && labels.every((label) => rules.some(({ pattern }) => Wildcard.matches(pattern, label))),
  exactly: labels.map(Wildcard.escape)
})

const noSubject: Matcher = { touches: () => "maybe", coveredBy: () => false, exactly: [] }

export const matcherFor = ({ subject, workspace }: PermissionQuery): Matcher => {
  switch (subject?.kind) {
    case "command":
      return commandMatcher(subject.command)
    case "path":
      return pathMatcher(subject.path, workspace)
    case "labels":
      return labelMatcher(subject.labels)
    default:
      return noSubject
  }
}
