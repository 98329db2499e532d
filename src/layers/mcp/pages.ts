import * as Effect from "effect/Effect"
import type { Limits } from "../../services/Limits.js"
import { McpError } from "../../services/McpConnector.js"
import type { JsonObject } from "../../services/Message.js"

export type ListLimits = Pick<Limits, "mcpListPages" | "mcpListEntries">

export interface GatheredPages {
  readonly entries: ReadonlyArray<unknown>
  /** Set if a limit ended the list early. It names the limit. */
  readonly cutBy?: string
}

const maxLifetimeMs = 24 * 60 * 60 * 1_000

/** How long a result may be cached, in milliseconds, if the server says. */
export const lifetimeOf = ({ ttlMs }: JsonObject): number | undefined =>
  typeof ttlMs === "number" ? Math.min(Math.max(0, ttlMs), maxLifetimeMs) : undefined

/** Every page of a list. Any string is a cursor, even an empty one, and one that was seen before ends the list. */
export const gatherPages = (
  fetchPage: (params: JsonObject) => Effect.Effect<JsonObject, McpError>,
  key: string,
  { mcpListPages, mcpListEntries }: ListLimits
): Effect.Effect<GatheredPages, McpError> =>
  Effect.gen(function* () {
    const seen = new Set<string>()
    let entries: Array<unknown> = []
    let params: JsonObject = {}
    for (let pages = 1; ; pages++) {
      const { [key]: page, nextCursor } = yield* fetchPage(params)
      if (!Array.isArray(page)) return yield* new McpError({ reason: "invalid", message: `Its list has no "${key}".` })
      entries = entries.concat(page)
      if (entries.length > mcpListEntries) {
        return { entries: entries.slice(0, mcpListEntries), cutBy: `${mcpListEntries} entries (limits.mcpListEntries)` }
      }
      if (typeof nextCursor !== "string" || seen.has(nextCursor)) return { entries }
      if (pages >= mcpListPages) return { entries, cutBy: `${mcpListPages} pages (limits.mcpListPages)` }
      seen.add(nextCursor)
      params = { cursor: nextCursor }
    }
  })
