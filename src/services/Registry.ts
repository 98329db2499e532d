import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Command } from "./Command.js"
import type { Listener, PointName } from "./ExtensionPoints.js"
import type { HandlerNeeds } from "./Lifetime.js"
import type { InvalidPermission, Rules } from "./Permissions.js"
import type { Tool } from "./Tool.js"

export interface PromptSection<out R = never> {
  readonly name: string
  /** Lower comes first. The persona is 0 and the default is 100; ties go by name. */
  readonly order?: number | undefined
  /** The whole prompt: every other section is left out. */
  readonly complete?: boolean | undefined
  /** An Effect runs before each request. Keep its text the same from step to step, or provider caches miss. */
  readonly text: string | Effect.Effect<string, never, R>
}

export interface ListenerOptions {
  /** Runs after every listener that does not say so. */
  readonly last?: boolean | undefined
  /** For a session's own listener: also hears its subagents. A preset's and the host's always do. */
  readonly inherited?: boolean | undefined
  /**
   * For `tools/pre-execute`: also hears a call once more after it has waited for a person, and can then deny it or
   * narrow its sandbox. For a restriction that may have been turned on meanwhile.
   */
  readonly recheck?: boolean | undefined
}

export interface NameOptions {
  /** Gives way to any other of the same name, wherever and whenever that is registered. */
  readonly fallback?: boolean | undefined
}

/** Absolute paths that the sandbox should treat specially. `Confinement` says what each list means. */
export interface SandboxPaths {
  readonly readable?: ReadonlyArray<string> | undefined
  readonly protect?: ReadonlyArray<string> | undefined
  readonly hide?: ReadonlyArray<string> | undefined
  readonly state?: ReadonlyArray<string> | undefined
  /**
   * Limits these paths to one plugin's own `callTool` calls. `state` requires it, so the model's calls never get that.
   */
  readonly caller?: string | undefined
}

export class RegistrationError extends Data.TaggedError("RegistrationError")<{ readonly message: string }> {}

type Registered<R = never, E = never> = Effect.Effect<void, E, Scope.Scope | HandlerNeeds<R>>

/**
 * Each registration lasts until its Scope closes. A name may be used once in each of session, preset and host, and
 * the nearest wins. Handlers run in the session that they are called for, with its services and the plugin's own.
 * A tool's Scope is its call's; that of any other handler is the session's.
 */
export interface RegistryService {
  /** Where the plugin was listed. `directory` is the folder of its preset or profile, if that is a file. */
  readonly origin: { readonly preset: string | undefined; readonly directory: string | undefined }
  readonly tool: <R>(tool: Tool<R>, options?: NameOptions) => Registered<R, RegistrationError>
  readonly section: <R = never>(section: PromptSection<R>) => Registered<R, RegistrationError>
  readonly command: <R = never>(command: Command<R>, options?: NameOptions) => Registered<R, RegistrationError>
  readonly on: <Name extends PointName, R = never>(
    point: Name,
    listener: Listener<Name, R>,
    options?: ListenerOptions
  ) => Registered<R>
  /** Subagents inherit these, as they do `sandboxPaths`. */
  readonly rules: (rules: Rules) => Registered<never, InvalidPermission>
  readonly sandboxPaths: (paths: SandboxPaths) => Registered
  /**
   * Takes tools away from the sessions that this registry reaches. With `callable` they are only left out of the
   * model's list, and subagents do not inherit that.
   */
  readonly hideTools: {
    (hidden: (name: string) => boolean, options: { readonly callable?: boolean } | undefined): Registered
    (hidden: (name: string) => boolean): Registered
  }
  /** Variables for the commands that the model runs. A later registration beats an earlier one. */
  readonly shellEnv: (env: Readonly<Record<string, string>>) => Registered
  /**
   * For slow work in a standing part that no other row needs. It runs once every row has started, beside the other
   * rows' such work, and if it fails, so does its row. Anywhere else it runs at once.
   */
  readonly beforeReady: <E>(work: Effect.Effect<void, E>) => Effect.Effect<void, E>
}

export class Rebuilt extends Context.Reference<Rebuilt>()("bridle/Rebuilt", { defaultValue: () => false }) {}

/**
 * A registration that is made after a session has started keeps it loaded, since no log could bring it back. Put this
 * around those that their plugin makes again by itself after a resume.
 */
export const rebuilt = <A, E, R>(registering: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.provideService(registering, Rebuilt, true)

type Needing<R = never, E = never> = Effect.Effect<void, E, Registry | Scope.Scope | HandlerNeeds<R>>

/** In a standing part it registers for all of the preset's sessions; in a session part or a handler, for that one. */
export class Registry extends Context.Tag("bridle/host/Registry")<Registry, RegistryService>() {
  static readonly rebuilt: typeof rebuilt = rebuilt

  static readonly tool = <R>(tool: Tool<R>): Needing<R, RegistrationError> =>
    Effect.flatMap(Registry, (registry) => registry.tool(tool))

  static readonly section = <R = never>(section: PromptSection<R>): Needing<R, RegistrationError> =>
    Effect.flatMap(Registry, (registry) => registry.section(section))

  static readonly command = <R = never>(command: Command<R>): Needing<R, RegistrationError> =>
    Effect.flatMap(Registry, (registry) => registry.command(command))

  static readonly on = <Name extends PointName, R = never>(
    point: Name,
    listener: Listener<Name, R>,
    options?: ListenerOptions
  ): Needing<R> => Effect.flatMap(Registry, (registry) => registry.on(point, listener, options))

  static readonly rules = (rules: Rules): Needing<never, InvalidPermission> =>
    Effect.flatMap(Registry, (registry) => registry.rules(rules))

  static readonly sandboxPaths = (paths: SandboxPaths): Needing =>
    Effect.flatMap(Registry, (registry) => registry.sandboxPaths(paths))

  static readonly hideTools = (hidden: (name: string) => boolean): Needing =>
    Effect.flatMap(Registry, (registry) => registry.hideTools(hidden))

  static readonly shellEnv = (env: Readonly<Record<string, string>>): Needing =>
    Effect.flatMap(Registry, (registry) => registry.shellEnv(env))
}
