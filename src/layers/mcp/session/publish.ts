import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Scope from "effect/Scope"
import type { Attachments } from "../../../services/Attachments.js"
import type { McpCatalog, McpServer } from "../../../services/McpSupervisor.js"
import type { Notices } from "../../../services/Notices.js"
import type { Questions } from "../../../services/Questions.js"
import type { SessionHandle } from "../../../services/Session.js"
import type { Settings } from "../../../services/Settings.js"
import { oneLine } from "../../shared/text/clip.js"
import { commandOf } from "./prompts.js"
import { resourcesSection, resourceTools } from "./resources.js"
import { toolOf } from "./tools.js"

export type PublishNeeds = Questions | Notices | Attachments | Settings

/** A server that has not been given up, and what it offers, if that is known yet. */
export interface Offer {
  readonly server: McpServer
  readonly catalog: McpCatalog | undefined
}

/** A step that registers something, and gives the warnings for the person. */
type Publishing = Effect.Effect<Array<string>, never, Scope.Scope | PublishNeeds>

/** The server that each tool name belongs to in this session. Approvals go by name, so a name never changes server. */
export type Holders = Map<string, string>

const quoted = (name: string): string => JSON.stringify(oneLine(name, 128))

/** All of a server's usable tools, or none if one of their names is taken. */
const publishTools = (session: SessionHandle, server: McpServer, catalog: McpCatalog, holders: Holders): Publishing =>
  Effect.gen(function* () {
    const [withheld, tools] = Arr.partitionMap(catalog.tools, (tool) =>
      Either.mapLeft(toolOf(server, tool), (why) => `The tool ${quoted(tool.name)} is left out: ${why}`)
    )
    const taken = new Set(session.tools.map(({ name }) => name))
    for (const { name } of tools.map(({ spec }) => spec)) {
      if (taken.has(name) || (holders.get(name) ?? server.name) !== server.name) {
        return [`None of its tools is offered, since the name ${name} belongs to another tool. Rename the server.`]
      }
      taken.add(name)
    }
    const refused = yield* Effect.partition(tools, (tool) => session.registry.tool(tool))
    for (const { spec } of tools) holders.set(spec.name, server.name)
    return [...withheld, ...refused[0].map(({ message }) => message)]
  })

const publishPrompts = (session: SessionHandle, server: McpServer, { prompts }: McpCatalog): Publishing =>
  Effect.map(
    Effect.partition(prompts, (prompt) =>
      Effect.mapError(
        session.registry.command(commandOf(server, prompt)),
        ({ message }) => `The prompt ${quoted(prompt.name)} is left out: ${message}`
      )
    ),
    ([refused]) => refused
  )

const publishServer = (session: SessionHandle, { server, catalog }: Offer, holders: Holders): Publishing =>
  Effect.gen(function* () {
    if (catalog === undefined) return []
    const warnings = [
      ...catalog.warnings,
      ...(yield* publishTools(session, server, catalog, holders)),
      ...(yield* publishPrompts(session, server, catalog))
    ]
    return warnings.map((warning) => `MCP server ${server.name}: ${warning}`)
  })

const publishResources = (session: SessionHandle, servers: ReadonlyArray<McpServer>): Publishing =>
  Effect.forEach(resourceTools, (tool) => session.registry.tool(tool)).pipe(
    Effect.zipRight(session.registry.section(resourcesSection(servers))),
    Effect.match({ onSuccess: () => [], onFailure: ({ message }) => [`MCP resources cannot be offered: ${message}`] })
  )

/** Registers the servers' tools, prompts and resources with one session, until the scope closes. */
export const publish = (session: SessionHandle, offers: ReadonlyArray<Offer>, holders: Holders): Publishing =>
  Effect.gen(function* () {
    if (offers.length === 0) return []
    const shared = yield* publishResources(
      session,
      offers.map(({ server }) => server)
    )
    return [...shared, ...(yield* Effect.forEach(offers, (offer) => publishServer(session, offer, holders))).flat()]
  })
