import type * as Scope from "effect/Scope"
import type {
  HostService,
  RuntimeService,
  ServiceName,
  SessionService,
  TurnService,
  Unmarked,
  WhenCalled
} from "./Lifetime.js"
import * as Plugin from "./Plugin.js"
import type { Tool } from "./Tool.js"

export type Part = Plugin.Any | Tool<unknown>

export interface Metadata {
  readonly name?: string | undefined
  readonly description?: string | undefined
  /** Its place in lists, lowest first. */
  readonly order?: number | undefined
  /** The model for sessions that are opened without one. */
  readonly model?: string | undefined
}

/**
 * `HostNeeds` are demanded of the host that it is registered on, and `SessionNeeds` of `Sessions.open`. `Captured` are
 * the host needs that its standing parts take as they are built.
 */
export interface Preset<out HostNeeds = never, out SessionNeeds = never, out Captured = unknown> extends Metadata {
  readonly _tag: "Preset"
  readonly id: string
  readonly plugins: ReadonlyArray<Plugin.Any>
  /** Never set: it carries the types. */
  readonly wiring?: { readonly hostNeeds: HostNeeds; readonly sessionNeeds: SessionNeeds; readonly captured?: Captured }
}

export type Any = Preset<unknown, unknown>

/** What these presets demand of a host. */
export type NeedsOf<P> = P extends Preset<infer HostNeeds, unknown> ? HostNeeds : never

/** What these presets demand of whoever opens a session. */
export type OpenerNeedsOf<P> = P extends Preset<unknown, infer SessionNeeds> ? SessionNeeds : never

type Wiring<P, Key extends keyof NonNullable<Plugin.Any["wiring"]>> = P extends Plugin.Any
  ? NonNullable<P["wiring"]>[Key]
  : never

type ToolNeeds<P> = P extends Tool<infer R> ? R : never
export type ProvidedBy<P> = Wiring<P, "provides"> | Wiring<P, "sessionProvides">
type Needed<P> = Unmarked<Wiring<P, "needs"> | Wiring<P, "sessionNeeds"> | ToolNeeds<P>>
type PerSession<P> = SessionService | Wiring<P, "sessionProvides">

/** What these plugins need and do not provide to each other. */
type Outstanding<P> = Exclude<Needed<P>, ProvidedBy<P> | RuntimeService | TurnService | Scope.Scope>

export type HostNeedsOf<P> = Exclude<Outstanding<P>, SessionService>
export type SessionNeedsOf<P> = Extract<Outstanding<P>, SessionService>

type Violation<P> = unknown extends ProvidedBy<P> | Needed<P>
  ? "a plugin's Layer is typed any or unknown, so its isolation cannot be checked"
  : | `preset provides host service ${ServiceName<Extract<ProvidedBy<P>, HostService | RuntimeService>>}`
    | `standing part captures per-session service ${ServiceName<Extract<Wiring<P, "needs">, PerSession<P>>>}`
    | `standing part provides per-session service ${ServiceName<Extract<Wiring<P, "provides">, SessionService>>}`

/** Turns each violation into a required property that is always missing, so that the compiler's error names it. */
export type Demand<Violations extends string> = [Violations] extends [never]
  ? unknown
  : { readonly [V in Violations]: never }

export type Isolated<P> = Demand<Violation<P>>

type CapturedBy<P> = Extract<Exclude<Wiring<P, "needs">, WhenCalled<unknown>>, HostNeedsOf<P>>

type CapturesOf<P> = P extends Preset<unknown, unknown, infer Captured> ? Captured : never

/** What these presets' standing parts take from the host, though the host's plugins make it only for each session. */
export type CapturedFromHost<P, HostPart> = [HostPart] extends [never]
  ? never
  : Extract<CapturesOf<P>, Wiring<HostPart, "sessionProvides">>

export const isId = (id: string): boolean => /^[a-z0-9][a-z0-9-]*$/.test(id)

/** A preset from plugins and tools. Register it with `Host.layer({ presets })`. */
export const make = <P extends Part>(
  id: string,
  parts: ReadonlyArray<P> & NoInfer<Isolated<P>>,
  metadata: Metadata = {}
): Preset<HostNeedsOf<P>, SessionNeedsOf<P>, CapturedBy<P>> => ({
  _tag: "Preset",
  id,
  ...metadata,
  plugins: Plugin.fromParts(parts)
})
