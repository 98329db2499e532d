import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import type {
  Change,
  ClientHalf,
  ClientReport,
  Definition,
  DynamicError,
  HostCall,
  InspectProvider,
  InspectQuery,
  PluginInfo,
  RunAnswer,
  RunMode,
  RunRequest,
  RunResult
} from "./DynamicPlugin.js"
import type { SessionHandle } from "./Session.js"

/** Who acts on a plugin. What the person does is reported to the model at its next step. */
export type Actor = "model" | "person"

export interface RunOptions {
  readonly pluginId: string
  readonly packageId: string
  /** Without it, whichever fits. To roll back, run an older package. */
  readonly mode?: RunMode | undefined
  /** A run by the person needs no approval. For one by the model, the runner asks only if there is a client half. */
  readonly by: Actor
}

/** A method takes one JSON value and gives one. `call` decodes the first and encodes the second. */
export interface ExposedMethod<out R = never> {
  readonly description: string
  readonly input: Schema.Schema.All
  readonly output: Schema.Schema.All
  readonly call: (input: unknown, caller: { readonly pluginId: string }) => Effect.Effect<unknown, unknown, R>
}

/** A service of the host's that dynamic plugins may name in `inject`. */
export interface ExposedService<out R = never> {
  readonly name: string
  readonly description: string
  readonly methods: Readonly<Record<string, ExposedMethod<R>>>
}

/** One session's dynamic plugins. They end with it. Its plain properties always give the current value. */
export interface SessionPlugins {
  /** Oldest first. */
  readonly list: ReadonlyArray<PluginInfo>
  get(pluginId: string): Effect.Effect<PluginInfo, DynamicError>
  /** Checks the source and stores it as a new package. Runs nothing. */
  define(definition: Definition): Effect.Effect<{ readonly pluginId: string; readonly packageId: string }, DynamicError>
  /** Fails as `run` would before it starts anything, so that nobody is asked about a run that cannot be. */
  check(options: Omit<RunOptions, "by">): Effect.Effect<void, DynamicError>
  /** Starts a package beside the active run, and swaps the two only if that succeeds. */
  run(options: RunOptions): Effect.Effect<RunResult, DynamicError>
  /**
   * Defines and runs a plugin that a person has saved, until the scope closes. It waits for no console, and does not
   * keep the session loaded, since it starts again with it.
   */
  startSaved?(definition: Definition): Effect.Effect<void, DynamicError, Scope.Scope>
  /** Also cancels a pending run. Keeps packages, approvals and pointers. */
  stop(pluginId: string, by: Actor): Effect.Effect<void, DynamicError>
  undefine(pluginId: string, by: Actor): Effect.Effect<{ readonly wasRunning: boolean }, DynamicError>

  /** The first answer wins. Any other, or one to an unknown request, is not accepted. */
  answer(requestId: string, answer: RunAnswer): Effect.Effect<{ readonly accepted: boolean }>
  /** What a page should have loaded now. During an update a plugin has two: the active one, then the pending one. */
  readonly clientHalves: ReadonlyArray<ClientHalf>
  /**
   * The first report on a pending run decides it. Of an active run, the first failure is steered to the model and the
   * host half goes on. Other reports, such as `loaded` after a reload, are not accepted, which is no error.
   */
  reportClient(pluginRunId: string, report: ClientReport): Effect.Effect<{ readonly accepted: boolean }>
  /** A client half's `host.call`, which works while its run is pending too. */
  callHost(call: HostCall): Effect.Effect<unknown, DynamicError>

  readonly providers: ReadonlyArray<InspectProvider>
  inspect(query: InspectQuery): Effect.Effect<unknown, DynamicError>
  /** Offers a service to this session's plugins until the scope closes. */
  expose(service: ExposedService): Effect.Effect<void, DynamicError, Scope.Scope>
}

export interface ConsoleOptions {
  /** How long a run may wait for its answer, and then for a page to load it. Ten minutes by default. */
  readonly patience?: Duration.DurationInput | undefined
}

export interface DynamicRunnerService {
  /** The same value for as long as the session lives. */
  readonly pluginsOf: (session: SessionHandle) => Effect.Effect<SessionPlugins>
  /** The requests that wait for a person, of all sessions, oldest first. */
  readonly requests: Effect.Effect<ReadonlyArray<RunRequest>>
  /** Changes in all sessions from now on. Subscribe first, then read the state. */
  readonly watch: Effect.Effect<Stream.Stream<Change>, never, Scope.Scope>
  /**
   * Says that client halves can be approved and shown until the scope closes. With no console attached, running one
   * fails at once; when the last one leaves, pending runs are cancelled.
   */
  readonly attachConsole: (options?: ConsoleOptions) => Effect.Effect<void, never, Scope.Scope>
}

/** Keeps and runs the plugins that agents write for themselves. */
export class DynamicRunner extends Context.Tag("bridle/host/DynamicRunner")<DynamicRunner, DynamicRunnerService>() {
  static readonly pluginsOf = (session: SessionHandle): Effect.Effect<SessionPlugins, never, DynamicRunner> =>
    Effect.flatMap(DynamicRunner, (runner) => runner.pluginsOf(session))
}
