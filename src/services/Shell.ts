import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import type { NetworkMode, SandboxMode } from "./Permissions.js"

/** What the sandbox lets one call do. `ToolCall.confinement` gives the one that the pipeline settled on. */
export interface Confinement {
  readonly mode: SandboxMode
  readonly network: NetworkMode
  readonly workspace: string
  /** The session's private folder: always writable, and `/tmp` to a confined command. */
  readonly tempDir: string
  /** Folders to keep readable even where they lie under a hidden path. */
  readonly readable: ReadonlyArray<string>
  /** Files and folders that this host loaded code or configuration from. They stay read-only. */
  readonly protect: ReadonlyArray<string>
  /** Loaded files that may hold secrets. */
  readonly hide: ReadonlyArray<string>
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
  /** Tries to run a confined command on this machine. */
  readonly probe: Effect.Effect<SandboxStatus>
}

export class Shell extends Context.Tag("bridle/host/Shell")<Shell, ShellService>() {}
