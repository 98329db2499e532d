import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type McpServer, toServerName } from "../../../services/McpSupervisor.js"
import * as Tool from "../../../services/Tool.js"
import { oneLine } from "../../shared/text/clip.js"

export const searchToolName = "tool_search"

/** A tool that the model has to search for. */
export interface Findable {
  /** As the model calls it. */
  readonly name: string
  readonly ownName: string
  readonly description: string
  readonly server: McpServer
}

const defaultLimit = 5
const maxLimit = 20
/** The total length of the servers' descriptions, so that the first request stays small however many there are. */
const purposesLength = 900
const maxPurposeLength = 200

const Arguments = Schema.Struct({
  query: Schema.String.annotations({ description: "Keywords for what the tool does, or its exact name." }),
  server: Schema.optional(Schema.String.annotations({ description: "Search only this server." })),
  limit: Schema.optional(Schema.Number.annotations({ description: `Default ${defaultLimit}, at most ${maxLimit}.` }))
})
type Arguments = typeof Arguments.Type

const describeServers = (tools: ReadonlyArray<Findable>): string => {
  const servers = [...new Set(tools.map(({ server }) => server))]
  const room = Math.min(maxPurposeLength, Math.floor(purposesLength / servers.length))
  const lines = servers.map((server) => {
    const names = tools.filter((tool) => tool.server === server).map(({ ownName }) => ownName)
    const purpose = server.listing?.description ?? server.catalog?.instructions ?? names.join(", ")
    return `- ${server.name} (${names.length}): ${oneLine(purpose, room)}`
  })
  return lines.sort().join("\n")
}

/** `listIssues`, `list_issues` and "list issue" give the same words. */
const wordsOf = (text: string): Array<string> =>
  text
    .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
    .split(/[^\p{L}\p{N}]+/u)
    .map((word) => word.toLowerCase().replace(/(?<=\w\w[^s])s$/, ""))
    .filter(Boolean)

/** Gives the best matches first. If the query names tools exactly, it gives only those. */
const rank = (tools: ReadonlyArray<Findable>, query: string): Effect.Effect<Array<Findable>> =>
  Effect.promise(async () => {
    const named = new Set(query.split(/[\s,]+/))
    const exact = tools.filter(({ name, ownName }) => named.has(name) || ownName === query.trim())
    if (exact.length > 0) return exact
    if (query.trim() === "") return [...tools]
    const { default: MiniSearch } = await import("minisearch")
    const index = new MiniSearch({ fields: ["name", "description", "server"], tokenize: wordsOf })
    index.addAll(
      tools.map(({ ownName, description, server }, id) => ({ id, name: ownName, description, server: server.name }))
    )
    const hits = index.search(query, { boost: { name: 3 }, prefix: (word) => word.length > 3 })
    return hits.flatMap(({ id }) => tools[Number(id)] ?? [])
  })

/** `onFound` adds the tools to the list, and gives what else the model should know now. */
export const searchTool = (
  tools: ReadonlyArray<Findable>,
  onFound: (found: ReadonlyArray<Findable>) => Effect.Effect<ReadonlyArray<string>, unknown>
): Tool.Tool => {
  const search = Effect.fnUntraced(function* ({ query, server, limit = defaultLimit }: Arguments) {
    // Models fill an optional string with an empty one.
    const among = server ? tools.filter((tool) => tool.server.name === toServerName(server)) : tools
    if (among.length === 0) return `There is no server "${server}" to search. These are:\n${describeServers(tools)}`
    const ranked = yield* rank(among, query)
    if (ranked.length === 0)
      return `No tool matches. Try other words, or a server with an empty query:\n${describeServers(tools)}`
    const found = ranked.slice(0, Math.min(maxLimit, Math.max(1, limit)))
    const lines = found.map(({ name, description }) => `- ${name}: ${oneLine(description, maxPurposeLength)}`)
    const more = ranked.length > found.length ? [`${ranked.length - found.length} weaker matches are left out.`] : []
    return [["These are now among your tools:", ...lines, ...more].join("\n"), ...(yield* onFound(found))].join("\n\n")
  })
  return Tool.make(searchToolName, {
    description: `Find more tools. Those that it finds join your tools, and stay. These servers have tools that are not listed yet (how many):\n${describeServers(tools)}`,
    parameters: Arguments,
    execute: search
  })
}
