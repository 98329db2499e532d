import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { type McpServer, type McpState, McpSupervisor } from "../../../services/McpSupervisor.js"
import { type Notice, Notices } from "../../../services/Notices.js"
import type { SessionHandle } from "../../../services/Session.js"
import { rebuilt } from "../../../services/Registry.js"
import { makeListing } from "./listing.js"
import { mcpCommand } from "./mcpCommand.js"
import { type Holders, type Offer, publish, type PublishNeeds } from "./publish.js"

/** Keeps one session's registrations in step with all the servers that it can see, whichever plugins they come from. */
export interface Binding {
  /** Updates the registrations at once if the session is idle. During a turn, the update waits for the next step. */
  readonly refresh: Effect.Effect<void>
}

declare module "../../../services/ExtensionPoints.js" {
  interface ExtensionPoints {
    /** Finds the session's binding, which the first MCP plugin to join the session makes. */
    "mcp/binding": { readonly input: Record<string, never>; readonly output: Binding }
  }
}

const maxWarnings = 20
const silentWait = "5 seconds"

const isStarting = ({ status }: McpServer): boolean => status.state._tag === "Connecting"

const waitingNotice = (servers: ReadonlyArray<McpServer>): Notice | undefined => {
  const names = servers.filter(isStarting).map(({ name }) => name)
  return names.length === 0
    ? undefined
    : { level: "info", text: `Waiting for MCP servers to start: ${names.join(", ")}.` }
}

const offersOf = (servers: ReadonlyArray<McpServer>): Array<Offer> =>
  servers
    .filter(({ status: { state } }) => state._tag !== "Failed" && state._tag !== "Closed")
    .map((server) => ({ server, catalog: server.catalog }))

const sameOffers = (a: ReadonlyArray<Offer>, b: ReadonlyArray<Offer>): boolean =>
  a.length === b.length &&
  a.every(({ server, catalog }, index) => server === b[index]?.server && catalog === b[index].catalog)

const noticeOf = ({ name, status: { state } }: McpServer, before: McpState["_tag"] | undefined): Notice | undefined => {
  if (state._tag === before) return undefined
  if (state._tag === "Reconnecting")
    return { level: "warning", text: `MCP server ${name} is down, and is being retried. ${state.error}` }
  // A fault in the config was already reported when the config was read.
  if (state._tag === "Failed" && !state.inConfig) {
    return { level: "warning", text: `MCP server ${name} is off until "/mcp reconnect ${name}". ${state.error}` }
  }
  const recovered = state._tag === "Connected" && before === "Reconnecting"
  return recovered ? { level: "info", text: `MCP server ${name} is connected again.` } : undefined
}

const make = (session: SessionHandle): Effect.Effect<Binding, never, Scope.Scope | Notices | PublishNeeds> =>
  Effect.gen(function* () {
    const context = yield* Effect.context<PublishNeeds>()
    const notices = yield* Notices
    const lock = yield* Effect.makeSemaphore(1)
    const holders: Holders = new Map()
    const states = new WeakMap<McpServer, McpState["_tag"]>()
    const told = new Set<string>()
    let published: { readonly offers: ReadonlyArray<Offer>; readonly scope?: Scope.CloseableScope } = { offers: [] }

    // A subagent reports nothing, since its parent has already told the person.
    const tell = (notice: Notice | undefined): Effect.Effect<void> =>
      notice === undefined || session.parent !== undefined ? Effect.void : notices.report(notice)

    const listing = yield* makeListing(session)
    const withdraw = Effect.zipRight(
      listing.withdraw,
      Effect.suspend(() => (published.scope ? Scope.close(published.scope, Exit.void) : Effect.void))
    )
    yield* Effect.addFinalizer(() => withdraw)

    const swap = Effect.fnUntraced(function* (offers: ReadonlyArray<Offer>) {
      yield* withdraw
      const scope = yield* Scope.make()
      published = { offers, scope }
      return yield* Effect.provide(Scope.extend(rebuilt(publish(session, offers, holders)), scope), context)
    })

    const warn = Effect.fnUntraced(function* (warnings: ReadonlyArray<string>) {
      const news = warnings.filter((warning) => !told.has(warning))
      for (const warning of news) told.add(warning)
      const more = news.length > maxWarnings ? [`${news.length - maxWarnings} more MCP warnings are not shown.`] : []
      for (const text of [...news.slice(0, maxWarnings), ...more]) yield* tell({ level: "warning", text })
    })

    const sync = (betweenSteps: boolean): Effect.Effect<void> =>
      Effect.gen(function* () {
        if (session.status === "closed") return
        const servers = yield* McpSupervisor.visibleTo(session)
        for (const server of servers) {
          const notice = noticeOf(server, states.get(server))
          states.set(server, server.status.state._tag)
          yield* tell(notice)
        }
        const offers = offersOf(servers)
        if (!betweenSteps && session.status !== "idle") return
        const warnings = sameOffers(offers, published.offers) ? [] : yield* swap(offers)
        warnings.push(...(yield* listing.update(published.offers)))
        if (warnings.length > 0) yield* warn(warnings)
      }).pipe(Effect.uninterruptible, lock.withPermits(1))

    const settle = Effect.flatMap(McpSupervisor.visibleTo(session), (servers) => {
      const settled = Effect.forEach(servers, (server) => server.settled, { concurrency: "unbounded", discard: true })
      if (!servers.some(isStarting)) return settled
      const explain = Effect.suspend(() => tell(waitingNotice(servers)))
      return Effect.raceFirst(settled, Effect.zipRight(Effect.delay(explain, silentWait), Effect.never))
    })

    const binding = { refresh: sync(false) }
    const { registry } = session
    yield* registry.on("mcp/binding", () => Effect.succeed(binding))
    yield* registry.on("agent/pre-step", () => Effect.zipRight(settle, sync(true)))
    yield* registry.on("agent/turn-resume", () => Effect.zipRight(settle, sync(true)))
    yield* registry.on("command/unknown", ({ name }) =>
      name.startsWith("mcp__") ? Effect.zipRight(settle, binding.refresh) : Effect.void
    )
    yield* registry.on("agent/turn-end", () => sync(true))
    yield* Effect.catchAll(registry.command(mcpCommand(binding.refresh)), ({ message }) => Notices.warn(message))
    return binding
  })

/** The binding lasts as long as the session, since the plugin that made it may leave with a change of preset. */
export const bindingOf = (session: SessionHandle): Effect.Effect<Binding, never, Notices | PublishNeeds> =>
  Effect.flatMap(session.emit("mcp/binding", {}), ([existing]) =>
    existing ? Effect.succeed(existing) : Scope.extend(rebuilt(make(session)), session.scope)
  )
