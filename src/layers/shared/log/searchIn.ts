import * as Effect from "effect/Effect"
import type { SessionHeader } from "../../../services/SessionEvent.js"
import type {
  SessionSearch,
  SessionStoreService,
  SessionSummary,
  StoredSession,
  StoreError
} from "../../../services/SessionStore.js"
import { digestOf, excerptOf, hasTerm, termsOf, wordsOf } from "./searchable.js"

type Found = Effect.Effect<ReadonlyArray<SessionSummary>, StoreError>

export const isSearch = ({ text, origin, idPrefix, ids, exceptIds }: SessionSearch): boolean =>
  (text ?? origin ?? idPrefix ?? ids ?? exceptIds) !== undefined

export const originOf = ({ origin = "person" }: SessionHeader): string => origin

export const includesSubagents = ({ subagents, origin }: SessionSearch): boolean =>
  subagents === true || origin === "subagent"

const fitsHeader = ({ id, header }: SessionSummary, query: SessionSearch): boolean =>
  (header !== undefined || query.damaged === true) &&
  (query.owner ?? header?.owner) === header?.owner &&
  (query.parent ?? header?.parentSession) === header?.parentSession &&
  (query.origin === undefined || query.origin === (header && originOf(header))) &&
  id.startsWith(query.idPrefix ?? "") &&
  (query.ids?.includes(id) ?? true) &&
  !query.exceptIds?.includes(id)

const matchOf = (
  summary: SessionSummary,
  { header, events }: StoredSession,
  terms: ReadonlyArray<string>
): SessionSummary | undefined => {
  const { title = "", workspace = header.cwd, passages } = digestOf(events)
  const [first] = terms
  if (first === undefined) return { ...summary, workspace }
  const words = [...passages.map(({ text }) => text), title].map(wordsOf)
  if (!terms.every((term) => words.some((each) => hasTerm(each, term)))) return undefined
  const passage = passages[words.findIndex((each) => hasTerm(each, first))]
  return { ...summary, workspace, excerpt: passage && excerptOf(passage.text, first) }
}

/** Reads logs, the latest first, until the page is full. */
const scan = (store: SessionStoreService, query: SessionSearch): Found =>
  Effect.gen(function* () {
    const { offset = 0, limit = Infinity, workspace } = query
    const terms = termsOf(query.text)
    const found: Array<SessionSummary> = []
    if (terms === undefined) return found
    for (const summary of yield* store.list({ subagents: includesSubagents(query), owner: query.owner })) {
      if (found.length >= offset + limit) break
      if (!fitsHeader(summary, query)) continue
      const stored = yield* Effect.catchIf(
        store.read(summary.id),
        ({ reason }) => reason === "damaged" || reason === "not-found",
        () => Effect.succeed(undefined)
      )
      const isShown = query.damaged === true && summary.damaged !== undefined && terms.length === 0
      const match = stored ? matchOf(summary, stored, terms) : isShown && { ...summary, workspace: summary.header?.cwd }
      if (match && (workspace ?? match.workspace) === match.workspace) found.push(match)
    }
    return found.slice(offset)
  })

/** From the store's index, or for a store that has none, from its logs. No store is trusted to check the owner. */
export const searchIn = (store: SessionStoreService, query: SessionSearch): Found =>
  store.search === undefined
    ? scan(store, query)
    : Effect.flatMap(store.search(query), (found) =>
        found.every((summary) => fitsHeader(summary, query)) ? Effect.succeed(found) : scan(store, query)
      )
