import type * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Step } from "../../../layers/models/ScriptedModel.js"
import type { SessionHandle } from "../../../services/Session.js"
import type * as Host from "../../host/Host.js"
import type { HostFlags } from "../flags.js"
import type { Extras } from "../hostLayer.js"

export interface Cast<Out> extends Pick<Extras<Out, unknown>, "overrides" | "plugins"> {
  /** The model's replies, in order. */
  readonly script: ReadonlyArray<Step>
  readonly flags?: Partial<HostFlags>
}

/** A scene's own temporary folders, and the means to run real sessions in them. */
export interface Stage {
  readonly workspace: string
  /** Stands in for the user's home. Bridle's is `.bridle` in it. */
  readonly userHome: string
  /** Names are relative to the workspace. */
  readonly write: (files: Readonly<Record<string, string>>) => Effect.Effect<void>
  /** A line of narration. */
  readonly say: (text: string) => Effect.Effect<void>
  /** The host that the CLI would build for these flags. */
  readonly host: <Out = never>(
    cast: Cast<Out>
  ) => Effect.Effect<Context.Context<Host.Services | Out>, unknown, Scope.Scope>
  /** A session on such a host. */
  readonly open: <Out = never>(cast: Cast<Out>) => Effect.Effect<SessionHandle, unknown, Scope.Scope>
  /** Sends a prompt or a slash command, and shows each call, its result and the answer. */
  readonly ask: (session: SessionHandle, prompt: string) => Effect.Effect<void, unknown>
  /** Allows a request that waits, and shows the rest of its turn. */
  readonly allow: (session: SessionHandle, requestId: string) => Effect.Effect<void, unknown>
}

export interface Scene {
  readonly title: string
  /** Left out, with a note, on a machine that has no sandbox. */
  readonly needsSandbox?: boolean
  readonly play: (stage: Stage) => Effect.Effect<void, unknown, Scope.Scope>
}
