import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Scope from "effect/Scope"
import { type Command, isCommandName } from "../../../services/Command.js"
import type { Listener, PointName } from "../../../services/ExtensionPoints.js"
import type { ToolSpec } from "../../../services/Models.js"
import type { PermissionsService, Rules } from "../../../services/Permissions.js"
import {
  type ListenerOptions,
  type NameOptions,
  type PromptSection,
  Rebuilt,
  RegistrationError,
  type RegistryService,
  type SandboxPaths
} from "../../../services/Registry.js"
import type { Tool } from "../../../services/Tool.js"
import type { RealmView } from "./Realms.js"

/** Where a plugin sits, which decides the services that its handlers see. */
export interface Site {
  readonly level: "host" | "preset"
  readonly realms: RealmView
  readonly origin: RegistryService["origin"]
}

/** For what is registered on the session itself. */
export const sessionSite: Site = { level: "preset", realms: {}, origin: { preset: undefined, directory: undefined } }

interface Kinds {
  readonly tool: Tool<unknown>
  readonly section: PromptSection<unknown>
  readonly command: Command<unknown>
  readonly listener: ListenerOptions & { readonly point: PointName; readonly listener: unknown }
  readonly rules: Rules
  readonly sandboxPaths: SandboxPaths
  readonly hideTools: (name: string) => boolean
  readonly unlistTools: (name: string) => boolean
  readonly shellEnv: Readonly<Record<string, string>>
}

export type Kind = keyof Kinds

export interface Entry<K extends Kind> {
  readonly value: Kinds[K]
  readonly site: Site
  readonly fallback?: true
  /** Registered after the session started, so a resume would not restore it. It keeps the session loaded. */
  readonly pins?: true
}

/** Listeners of all points share one table, and `on` stored this one under its own point's name. */
export const listenerOf = <Name extends PointName>(entry: Entry<"listener">): Listener<Name, unknown> =>
  entry.value.listener as Listener<Name, unknown>

/** What a session sees, merged from all its levels. */
export interface Assembled {
  readonly stamp: number
  readonly tools: ReadonlyMap<string, Entry<"tool">>
  readonly specs: ReadonlyArray<ToolSpec>
  readonly sections: ReadonlyArray<Entry<"section">>
  readonly listeners: ReadonlyMap<PointName, ReadonlyArray<Entry<"listener">>>
}

/** What one level (the host, a generation or a session) has registered. Tables are made on first use. */
export class Registrations {
  /** Goes up with every change, so that what was assembled from it can be kept until then. */
  version = 0
  /** On a generation: the cached tools and prompt for sessions that have registered nothing of their own. */
  assembled: Assembled | undefined
  /** On a session: it has started. A resume would not repeat what is registered from now on. */
  started = false
  /** How many entries would be lost if the session were unloaded. */
  pins = 0
  private readonly tables: { [K in Kind]?: Map<string | symbol, Entry<K>> } = {}

  entries<K extends Kind>(kind: K): Array<Entry<K>> {
    const table: Map<string | symbol, Entry<K>> | undefined = this.tables[kind]
    return table === undefined ? [] : [...table.values()]
  }

  has(kind: Kind, name: string): boolean {
    return this.tables[kind]?.has(name) ?? false
  }

  add<K extends Kind>(kind: K, entry: Entry<K>, name: string | symbol = Symbol()): () => void {
    const tables: { [P in K]?: Map<string | symbol, Entry<P>> } = this.tables
    const table = (tables[kind] ??= new Map<string | symbol, Entry<K>>())
    table.set(name, entry)
    this.version++
    if (entry.pins) this.pins++
    return () => {
      table.delete(name)
      if (entry.pins) this.pins--
      this.version++
    }
  }
}

const isToolName = (name: string): boolean => /^[A-Za-z0-9_-]{1,64}$/.test(name)

/** The `Registry` that a plugin at `site` uses to write to `target`. */
export class SiteRegistry implements RegistryService {
  readonly origin: RegistryService["origin"]
  readonly #target: Registrations
  readonly #site: Site
  readonly #permissions: PermissionsService

  constructor(
    target: Registrations,
    site: Site,
    permissions: PermissionsService,
    readonly beforeReady: RegistryService["beforeReady"] = (work) => work
  ) {
    this.origin = site.origin
    this.#target = target
    this.#site = site
    this.#permissions = permissions
  }

  tool(tool: Tool<unknown>, options?: NameOptions): Effect.Effect<void, RegistrationError, Scope.Scope> {
    const { name } = tool.spec
    return isToolName(name)
      ? this.#addNamed("tool", name, tool, options)
      : new RegistrationError({ message: `"${name}" is not a tool name: use 1 to 64 letters, digits, "_" or "-".` })
  }

  section(section: PromptSection<unknown>): Effect.Effect<void, RegistrationError, Scope.Scope> {
    return this.#addNamed("section", section.name, section)
  }

  command(command: Command<unknown>, options?: NameOptions): Effect.Effect<void, RegistrationError, Scope.Scope> {
    return isCommandName(command.name)
      ? this.#addNamed("command", command.name, command, options)
      : new RegistrationError({
          message: `"${command.name}" is not a command name: use a lower-case letter, then letters, digits, "_", "-" or ":".`
        })
  }

  on(point: PointName, listener: unknown, options?: ListenerOptions): Effect.Effect<void, never, Scope.Scope> {
    return this.#add("listener", { ...options, point, listener })
  }

  rules(rules: Rules): ReturnType<RegistryService["rules"]> {
    return Effect.zipRight(this.#permissions.validate(rules), this.#add("rules", rules))
  }

  sandboxPaths(paths: SandboxPaths): Effect.Effect<void, never, Scope.Scope> {
    return this.#add("sandboxPaths", paths)
  }

  hideTools(
    hidden: (name: string) => boolean,
    options?: { readonly callable?: boolean }
  ): Effect.Effect<void, never, Scope.Scope> {
    return this.#add(options?.callable ? "unlistTools" : "hideTools", hidden)
  }

  shellEnv(env: Readonly<Record<string, string>>): Effect.Effect<void, never, Scope.Scope> {
    return this.#add("shellEnv", env)
  }

  /** Keeps an entry registered until the scope closes. `register` returns an error, or the function that removes it. */
  #hold<K extends Kind, E>(
    value: Kinds[K],
    register: (entry: Entry<K>) => Either.Either<() => void, E>
  ): Effect.Effect<void, E, Scope.Scope> {
    const held = Effect.contextWithEffect((context: Context.Context<Scope.Scope>) => {
      const entry = { value, site: this.#site }
      const pins = this.#target.started && !Context.get(context, Rebuilt)
      const added = register(pins ? { ...entry, pins } : entry)
      if (Either.isLeft(added)) return Effect.fail(added.left)
      return Scope.addFinalizer(Context.get(context, Scope.Scope), Effect.sync(added.right))
    })
    return Effect.uninterruptible(held)
  }

  #add<K extends Kind>(kind: K, value: Kinds[K]): Effect.Effect<void, never, Scope.Scope> {
    return this.#hold<K, never>(value, (entry) => Either.right(this.#target.add(kind, entry)))
  }

  #addNamed<K extends Kind>(
    kind: K,
    name: string,
    value: Kinds[K],
    options?: NameOptions
  ): Effect.Effect<void, RegistrationError, Scope.Scope> {
    return this.#hold<K, RegistrationError>(value, (entry) => {
      // A fallback does not take the name, which stays free for another.
      if (options?.fallback) return Either.right(this.#target.add(kind, { ...entry, fallback: true }))
      if (!this.#target.has(kind, name)) return Either.right(this.#target.add(kind, entry, name))
      return Either.left(new RegistrationError({ message: `A ${kind} named "${name}" is already registered here.` }))
    })
  }
}
