import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { isCommandName } from "../../../services/Command.js"
import type { SessionHandle } from "../../../services/Session.js"
import type { Failure } from "../sandbox/protocol.js"
import type { Contributed } from "./Engine.js"
import type { ServiceTable } from "./ServiceTable.js"

export type ContributionKind = "tool" | "command" | "section" | "service" | "listener"

interface Entry {
  readonly kind: ContributionKind
  readonly name: string
  readonly install: Contributed
  installed?: Scope.CloseableScope | undefined
}

/** Names that a plugin's tool may not take: those of tools that may come later, or that `shell` and `fs` call. */
const reservedTool = /^(mcp__|cordis_|(bash|read|write)$)/

const nameFault = (kind: ContributionKind, name: string): string | undefined => {
  if (kind === "tool" && !/^[\w-]+$/.test(name)) return 'Use letters, digits, "_" or "-".'
  if (kind === "tool" && reservedTool.test(name)) return "That name is reserved: a plugin cannot shadow a tool."
  if (kind === "command" && !isCommandName(name))
    return 'Use a lower-case letter, then letters, digits, "_", "-" or ":".'
  return undefined
}

/** What one run adds to its session. It is held back until `publish`, so a run that fails to start changes nothing. */
export class Contributions {
  readonly #entries = new Set<Entry>()
  #published = false

  constructor(
    private readonly session: SessionHandle,
    private readonly services: ServiceTable,
    /** The contributions of the run that this run would replace. This run may take over their names. */
    private readonly predecessor: () => Contributions | undefined
  ) {}

  names(kind: ContributionKind): Array<string> {
    return [...this.#entries].filter((entry) => entry.kind === kind).map(({ name }) => name)
  }

  add(kind: ContributionKind, name: string, install: Contributed): Contributed {
    const entry: Entry = { kind, name, install }
    const admit = Effect.suspend(() => {
      const fault = nameFault(kind, name)
      if (fault !== undefined) return Effect.fail({ message: `"${name}" cannot be a ${kind}'s name. ${fault}` })
      const repeated = kind !== "listener" && this.names(kind).includes(name)
      const inherited = this.predecessor()?.names(kind).includes(name) ?? false
      if (repeated || (!inherited && this.#isTaken(entry))) return Effect.fail(taken(entry))
      return Effect.succeed(this.#entries.add(entry))
    })
    const remove = (): Effect.Effect<void> => Effect.suspend(() => (this.#entries.delete(entry), uninstall(entry)))
    return Effect.zipRight(Effect.acquireRelease(admit, remove), this.#install(entry))
  }

  /** Fails if a name was taken in the meantime. */
  publish(): Effect.Effect<void, Failure> {
    return Effect.suspend(() => {
      this.#published = true
      return Effect.forEach([...this.#entries], (entry) => this.#install(entry), { discard: true })
    })
  }

  /** Undoes `withdraw`. An entry whose name was taken in the meantime stays out, and the rest come back. */
  restore(): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.#published = true
      return Effect.forEach([...this.#entries], (entry) => Effect.ignore(this.#install(entry)), { discard: true })
    })
  }

  withdraw(): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.#published = false
      return Effect.forEach([...this.#entries], uninstall, { discard: true })
    })
  }

  #isTaken({ kind, name }: Entry): boolean {
    if (kind === "service") return this.services.isTaken(name)
    const others = kind === "tool" ? this.session.tools : kind === "command" ? this.session.commands : []
    return others.some((other) => other.name === name)
  }

  #install(entry: Entry): Effect.Effect<void, Failure> {
    return Effect.flatMap(Scope.make(), (scope) => {
      if (!this.#published || entry.installed !== undefined || !this.#entries.has(entry)) return Effect.void
      if (this.#isTaken(entry)) return Effect.fail(taken(entry))
      entry.installed = scope
      return Scope.extend(entry.install, scope)
    })
  }
}

const taken = ({ kind, name }: Entry): Failure => ({
  message: `A ${kind} named "${name}" already exists, and a plugin cannot shadow it. Choose another name.`
})

const uninstall = (entry: Entry): Effect.Effect<void> =>
  Effect.suspend(() => {
    const { installed } = entry
    entry.installed = undefined
    return installed === undefined ? Effect.void : Scope.close(installed, Exit.void)
  })
