import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Command } from "../../../services/Command.js"
import type { Listener, PointName } from "../../../services/ExtensionPoints.js"
import type { Limits } from "../../../services/Limits.js"
import type { PromptSection } from "../../../services/Registry.js"
import type { SessionHandle } from "../../../services/Session.js"
import type { Tool } from "../../../services/Tool.js"
import type { ToolCall } from "../../../services/ToolCall.js"
import type { Failure } from "../sandbox/protocol.js"
import type { Service } from "./ServiceTable.js"

export type GuestHandler = (args: unknown) => Effect.Effect<unknown, Failure>

export type Contributed = Effect.Effect<void, Failure, Scope.Scope>

/** What a run offers its host half. Until the run becomes the active one, the session sees none of what it adds. */
export interface RunHost {
  readonly session: SessionHandle
  readonly limits: Limits
  readonly pluginId: string
  readonly packageId: string
  tool(tool: Tool<ToolCall>): Contributed
  command(command: Command): Contributed
  section(section: PromptSection): Contributed
  on<Name extends PointName>(point: Name, listener: Listener<Name, never>): Contributed
  provide(service: Service): Contributed
  handle(method: string, handler: GuestHandler): Contributed
  /** For the frames of its client half. */
  emit(name: string, value: unknown): Effect.Effect<void, Failure>
  /** Its console output has grown. */
  logged(): void
  /** Tells the model of a failure that the run survives. */
  report(failure: Failure): Effect.Effect<void>
  /** Ends the run. */
  broke(failure: Failure): Effect.Effect<void>
}

export interface HostHalf {
  readonly inject: ReadonlyArray<string>
  readonly logs: () => ReadonlyArray<string>
  /** Called whenever every injected service is there. The scope closes when one of them goes. */
  readonly apply: (services: ReadonlyArray<Service>) => Contributed
}

/** Evaluates a host half, which lives until the scope closes. */
export type Engine = (host: RunHost, source: string) => Effect.Effect<HostHalf, Failure, Scope.Scope>
