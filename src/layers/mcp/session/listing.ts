// Which of a session's MCP tools the model is shown. The others are registered all the same, so they can be called,
// and rules, hooks and approval see each under its own name.
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import type { McpServer, ToolSearch } from "../../../services/McpSupervisor.js"
import { Models, type ToolSpec } from "../../../services/Models.js"
import { rebuilt } from "../../../services/Registry.js"
import type { SessionHandle } from "../../../services/Session.js"
import { define, type EventType } from "../../../services/SessionEvent.js"
import { toolNameOf } from "../../shared/text/mcpToolName.js"
import { instructionsSection } from "../instructions.js"
import type { Offer } from "./publish.js"
import { type Findable, searchTool, searchToolName } from "./toolSearch.js"

declare module "../../../services/ExtensionPoints.js" {
  interface ExtensionPoints {
    /** Asks for the `toolSearch` of the servers that set none. The nearest answer counts. */
    "mcp/tool-search": { readonly input: Record<string, never>; readonly output: ToolSearch }
  }
}

const ToolsFound: EventType<{ readonly tools: ReadonlyArray<string> }> = define(
  "mcp/tools-found",
  Schema.Struct({ tools: Schema.Array(Schema.String) }),
  { ignorable: true }
)

const windowShare = 0.1
const bytesPerToken = 4

export interface Listing {
  /** Does nothing unless the offers, the session's tools or its model have changed. It gives warnings. */
  readonly update: (offers: ReadonlyArray<Offer>) => Effect.Effect<Array<string>>
  /** Lists every tool again, until the next `update`. */
  readonly withdraw: Effect.Effect<void>
}

const windowOf = (
  { model }: SessionHandle,
  models: Option.Option<Models["Type"]>
): Effect.Effect<number | undefined> =>
  model === undefined || Option.isNone(models)
    ? Effect.succeed(undefined)
    : Effect.flatMap(models.value.get(model), ({ info }) => info).pipe(
        Effect.match({ onSuccess: ({ contextWindow }) => contextWindow, onFailure: () => undefined })
      )

/** The tools of these offers that the session has, after its filters. */
const toolsOf = (
  offers: ReadonlyArray<Offer>,
  specs: ReadonlyArray<ToolSpec>
): Array<Findable & { readonly spec: ToolSpec }> => {
  const byName = new Map(specs.map((spec) => [spec.name, spec]))
  return offers.flatMap(({ server, catalog }) =>
    (catalog?.tools ?? []).flatMap(({ name: ownName, description }) => {
      const spec = byName.get(toolNameOf(server.name, ownName))
      return spec === undefined ? [] : [{ name: spec.name, ownName, description, server, spec }]
    })
  )
}

/** A session's own scope for registrations that are replaced together. */
const replaceable = (): { readonly clear: Effect.Effect<void>; readonly renew: Effect.Effect<Scope.Scope> } => {
  let current: Scope.CloseableScope | undefined
  const clear = Effect.suspend(() => (current ? Scope.close(current, Exit.void) : Effect.void))
  return { clear, renew: Effect.map(Effect.zipRight(clear, Scope.make()), (scope) => (current = scope)) }
}

export const makeListing = (session: SessionHandle): Effect.Effect<Listing> =>
  Effect.gen(function* () {
    const models = yield* Effect.serviceOption(Models)
    const { registry } = session
    const [additions, filter] = [replaceable(), replaceable()]
    let last:
      { readonly offers: ReadonlyArray<Offer>; readonly model: string | undefined; readonly tools: unknown } | undefined

    const foundSoFar = (): Set<string> => new Set(session.log.filter(ToolsFound.is).flatMap(({ data }) => data.tools))

    const unlist = Effect.fnUntraced(function* (tools: ReadonlyArray<Findable>) {
      const found = foundSoFar()
      const hidden = new Set(tools.map(({ name }) => name).filter((name) => !found.has(name)))
      yield* Scope.extend(
        rebuilt(registry.hideTools((name) => hidden.has(name), { callable: true })),
        yield* filter.renew
      )
    })

    const findableAmong = Effect.fnUntraced(function* (offers: ReadonlyArray<Offer>) {
      const usual = (yield* session.emit("mcp/tool-search", {})).at(-1) ?? "never"
      const modeOf = ({ listing }: McpServer): ToolSearch => listing?.toolSearch ?? usual
      if (offers.every(({ server }) => modeOf(server) === "never")) return []
      const tools = toolsOf(offers, session.tools)
      const window = tools.some(({ server }) => modeOf(server) === "auto")
        ? yield* windowOf(session, models)
        : undefined
      const tokens = Buffer.byteLength(JSON.stringify(tools.map(({ spec }) => spec))) / bytesPerToken
      const crowded = window !== undefined && tokens > window * windowShare
      return tools.filter(
        ({ server, ownName }) =>
          (modeOf(server) === "always" || (modeOf(server) === "auto" && crowded)) &&
          !server.listing?.pinnedTools?.includes(ownName)
      )
    })

    /**
     * Registers `tool_search`, and gives the servers whose instructions are held back until a search finds their tools.
     */
    const offerSearch = Effect.fnUntraced(function* (offers: ReadonlyArray<Offer>) {
      const tools = yield* findableAmong(offers)
      if (tools.length === 0) return []
      const waiting = offers
        .map(({ server }) => server)
        .filter((server) => !server.listing?.pinnedTools?.length && tools.some((tool) => tool.server === server))
      const onFound = Effect.fnUntraced(function* (hits: ReadonlyArray<Findable>) {
        const before = foundSoFar()
        const news = hits.filter(({ name }) => !before.has(name))
        if (news.length === 0) return []
        yield* session.append(ToolsFound, { tools: news.map(({ name }) => name) })
        yield* unlist(tools)
        const isFirstOf = (server: McpServer): boolean =>
          news.some((tool) => tool.server === server) &&
          !tools.some((tool) => tool.server === server && before.has(tool.name))
        return waiting
          .filter(isFirstOf)
          .flatMap(({ name, catalog }) =>
            catalog?.instructions ? [instructionsSection(name, catalog.instructions).text] : []
          )
      })
      const search = searchTool(tools, onFound)
      yield* Effect.ignore(rebuilt(registry.tool(search, { fallback: true })))
      // Keep every tool listed if another tool has the search's name, or a filter removed it: none could be found.
      if (session.tools.find(({ name }) => name === searchToolName) !== search.spec) return []
      yield* unlist(tools)
      return waiting
    })

    const withdraw = Effect.suspend(() => {
      last = undefined
      return Effect.zipRight(filter.clear, additions.clear)
    })

    const relist = Effect.fnUntraced(function* (offers: ReadonlyArray<Offer>) {
      const waiting = yield* offerSearch(offers)
      const [warnings] = yield* Effect.partition(offers, ({ server, catalog }) =>
        catalog?.instructions === undefined || waiting.includes(server)
          ? Effect.void
          : Effect.mapError(
              rebuilt(registry.section(instructionsSection(server.name, catalog.instructions))),
              ({ message }) => `MCP server ${server.name}: ${message}`
            )
      )
      last = { offers, model: session.model, tools: session.tools }
      return warnings
    })

    return {
      withdraw,
      update: (offers) =>
        Effect.gen(function* () {
          if (offers.length === 0) return []
          if (last?.offers === offers && last.model === session.model && last.tools === session.tools) return []
          yield* withdraw
          return yield* Scope.extend(relist(offers), yield* additions.renew)
        })
    }
  })
