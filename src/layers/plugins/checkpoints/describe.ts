import type { FileDiff, TurnChanges } from "../../../services/Checkpoints.js"
import { is, type SessionEvent } from "../../../services/SessionEvent.js"
import { JobStarted } from "../../shared/background/events.js"
import { promptsOf } from "./conversation.js"
import { nameOf, worthNaming } from "./diffs.js"
import type { Restoration } from "./restore.js"

const mostLines = 30

/** A name that could pass for more lines of the report is quoted. */
const quoted = (path: string): string => (/\p{Cc}/u.test(path) ? JSON.stringify(path) : path)

const listed = (title: string, lines: ReadonlyArray<string>, most = mostLines): Array<string> =>
  lines.length === 0
    ? []
    : [
        title,
        ...lines.slice(0, most).map((line) => `  ${line}`),
        ...(lines.length > most ? [`  and ${lines.length - most} more`] : [])
      ]

export const describeTurn = (log: ReadonlyArray<SessionEvent>, turn: number): string => {
  const text = promptsOf(log).find((prompt) => prompt.turn === turn)?.text
  return text ? `turn ${turn} ("${text}")` : `turn ${turn}`
}

/** `withCopies` adds the paths of saved copies, which only the person can read. */
export const describeRestoration = (
  { done, already, skipped, partly }: Restoration,
  withCopies: boolean
): Array<string> => [
  ...listed(
    "Files:",
    worthNaming(done.filter(({ path }) => !already.has(path))).map(
      (change) => `${change.after ? "restored" : "removed "} ${quoted(nameOf(change))}`
    )
  ),
  ...listed(
    "Left alone:",
    skipped.map(({ change, reason, copy }) => {
      const where = withCopies && copy !== undefined ? `. The other version is in ${copy}` : ""
      return `${quoted(nameOf(change))}: ${reason.replace(/\.$/, "")}${where}`
    }),
    withCopies ? 1000 : mostLines
  ),
  ...listed("Taken back only as far as an edit that was made between two calls:", partly.map(quoted))
]

/** Says so if release 0.1 ran a tool from turn `first` on. Its calls are those that were not logged as `pending`. */
export const describeUnrecorded = (log: ReadonlyArray<SessionEvent>, first: number): Array<string> => {
  const last = log.filter(is("tool/call")).findLast(({ data }) => data.pending === undefined)?.data.turn
  return last === undefined || last < first
    ? []
    : [`Bridle 0.1 ran this session up to turn ${last} and took no checkpoints, so what it changed is not covered.`]
}

/** What happened from turn `first` on that no checkpoint holds. */
export const describeGaps = (
  log: ReadonlyArray<SessionEvent>,
  turns: ReadonlyArray<TurnChanges>,
  first: number
): Array<string> => {
  const calls = turns.flatMap((each) => each.calls)
  const since = log.slice(log.findLast((event) => is(event, "turn/start") && event.data.turn <= first)?.seq)
  return [
    ...listed(
      "Changed too, but not covered (ignored, hidden, too large or outside the workspace):",
      [...new Set(calls.flatMap(({ leftOut = [] }) => leftOut))].map(quoted)
    ),
    ...listed("Some calls have no checkpoint, so what they changed is not covered:", [
      ...new Set(calls.flatMap(({ failure }) => failure ?? []))
    ]),
    ...(calls.some(({ committed }) => committed) ? ["Git's HEAD moved. Commits and checkouts are not undone."] : []),
    ...(since.some(JobStarted.is) ? ["What a background job changed between calls is not covered."] : []),
    ...describeUnrecorded(log, first)
  ]
}

export const describeDiff = ({ path, status, diff, note }: FileDiff): string =>
  [
    `--- ${status === "added" ? "/dev/null" : quoted(path)}`,
    `+++ ${status === "deleted" ? "/dev/null" : quoted(path)}`,
    ...(note === undefined ? [] : [`(${note})`]),
    ...(diff === "" ? [] : [diff])
  ].join("\n")
