import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import type { GitMode, NetworkMode, SandboxMode } from "./Permissions.js"

/** What the sandbox lets one call do. `ToolCall.confinement` gives the one that the pipeline settled on. */
export interface Confinement {
  readonly mode: SandboxMode
  readonly network: NetworkMode
  /** The `HOST[:PORT]`s that the call may reach. `network` is then `off`, so a `Shell` that ignores this fails safe. */
  readonly allowDomains?: ReadonlyArray<string> | undefined
  readonly workspace: string
  /** The session's private folder: always writable, and `/tmp` to a confined command. */
  readonly tempDir: string
  /** Folders to keep readable even where they lie under a hidden path. */
  readonly readable: ReadonlyArray<string>
  /** Files and folders that this host loaded code or configuration from. They stay read-only. */
  readonly protect: ReadonlyArray<string>
  /** Loaded files that may hold secrets. */
  readonly hide: ReadonlyArray<string>
  /** Only `write` opens the git folder. `ask` means that the person could be asked to. Default: `read`. */
  readonly git?: GitMode | undefined
  /** More folders that `workspace-write` may write, as real paths. */
  readonly addDirs?: ReadonlyArray<string> | undefined
  /**
   * Folders for a plugin's state, as real paths. `workspace-write` may write them even if they are protected, except
   * for what `protect` names inside them.
   */
  readonly state?: ReadonlyArray<string> | undefined
  /** Whose session it is. Sessions share package caches only with the same workspace and owner. */
  readonly owner?: string | undefined
  /** Shows the workspace's own package caches. Default: under `workspace-write` with the network on. */
  readonly privateCaches?: boolean | undefined
  /** The session is confined and this call is not. It still finds the session's files in `/tmp`. */
  readonly escalated?: boolean | undefined
}

export interface SpawnRequest {
  /** The program and its arguments. No shell is involved unless this names one. */
  readonly argv: readonly [string, ...Array<string>]
  readonly cwd: string
  /** Laid, unfiltered, over the host's environment less its secrets. */
  readonly env?: Readonly<Record<string, string>> | undefined
  /** Secret-looking variables to let through. */
  readonly passEnv?: ReadonlyArray<string> | undefined
  /** `none` is for the user's own programs, such as hooks and MCP servers. */
  readonly confinement: Confinement | "none"
}

export interface ExitStatus {
  readonly code: number | null
  readonly signal: string | null
}

/** A command that has ended, as the tool that ran it saw it. */
export interface CommandReport {
  readonly command: string
  /** What it printed that may tell of a failure. */
  readonly complaints: string
  readonly failed: boolean
  /** Whether the tool has arguments that ask for more than the sandbox allows. */
  readonly escalates: boolean
  /** Where it ran, if not where the process started. */
  readonly cwd?: string | undefined
}

export interface SandboxReview {
  /** For the model: what the sandbox refused, and the narrowest remedy. */
  readonly refusals: ReadonlyArray<string>
  /** For the model and the person: what Bridle set aside or removed. */
  readonly actions: ReadonlyArray<string>
}

/** Asks the person about a `HOST:PORT` that is not on the allow-list, and gives for how long it may be reached. */
export type AskToReach = (host: string) => Effect.Effect<"call" | "session" | "refused">

export interface ShellProcess {
  readonly pid: number
  /** Each can be read once, and holds the process back while unread. */
  readonly stdout: Stream.Stream<Uint8Array>
  readonly stderr: Stream.Stream<Uint8Array>
  /** Input that the process no longer reads is dropped. */
  readonly write: (input: string | Uint8Array) => Effect.Effect<void>
  readonly endInput: Effect.Effect<void>
  /** When the process itself exits, whoever still holds its pipes. */
  readonly exit: Effect.Effect<ExitStatus>
  /** Ends what is left of the group, as closing the scope does, but leaves its last output to be read. */
  readonly stop: Effect.Effect<void>
  /**
   * Call it after each command. It sets aside what git would run later, as closing the scope also does, and says what
   * the sandbox had to do with the outcome.
   */
  readonly review?: ((report: CommandReport) => Effect.Effect<SandboxReview>) | undefined
  /** Updates the process's allow-list and, until the scope closes, has `ask` decide about hosts that are not on it. */
  readonly attend?:
    | ((allowDomains: ReadonlyArray<string>, ask: AskToReach | undefined) => Effect.Effect<void, never, Scope.Scope>)
    | undefined
}

/** A path as a confined command would find it, with every link followed. */
export interface Location {
  readonly path: string
  /** The same file for this process. It differs from `path` under the private `/tmp`. */
  readonly hostPath: string
  /** `protected` is read-only although the folder around it is not. */
  readonly access: "write" | "read" | "protected" | "hidden"
}

export type SandboxStatus =
  | { readonly usable: true; readonly backend: string }
  /** Each is a whole sentence or more. */
  | { readonly usable: false; readonly problem: string; readonly remedy: string }

export class ShellError extends Data.TaggedError("ShellError")<{
  readonly code: "SPAWN_FAILED" | "SANDBOX_UNAVAILABLE"
  readonly message: string
  readonly cause?: unknown
}> {}

export interface ShellService {
  /** Starts a process in its own group. Closing the scope ends the group (TERM, then KILL) and waits for it. */
  readonly spawn: (request: SpawnRequest) => Effect.Effect<ShellProcess, ShellError, Scope.Scope>
  /** For tools that touch files themselves, and must keep to the same limits. A relative path starts at the workspace. */
  readonly locate: (path: string, confinement: Confinement) => Effect.Effect<Location>
  /** `locate`'s `access` for many real paths in the workspace, following no link. Checkpoints need it. */
  readonly accessTo?: ((confinement: Confinement) => Effect.Effect<(path: string) => Location["access"]>) | undefined
  /** For the model: what it may write, and git's branch and status as a confined command finds them. */
  readonly describe?: ((confinement: Confinement) => Effect.Effect<string>) | undefined
  /** Tries to run a confined command on this machine. */
  readonly probe: Effect.Effect<SandboxStatus>
}

export class Shell extends Context.Tag("bridle/host/Shell")<Shell, ShellService>() {}
