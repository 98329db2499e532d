import type * as Scope from "effect/Scope"

/**
 * A tag's key says how long its service lives. The compiler reads the key from the tag's type and the mount reads it
 * from the built Context, so both apply the same rule.
 */

export const isHostKey = (key: string): boolean => key.startsWith("bridle/host/")

export const isSessionKey = (key: string): boolean => key.startsWith("bridle/session/")

/** A service that a prompter gives to one turn. It counts as per-session too, so no standing part can capture it. */
export const isTurnKey = (key: string): boolean => key.startsWith("bridle/session/turn/")

export const isLoggedTurnKey = (key: string): boolean => key.startsWith("bridle/session/turn/logged/")

/** The name that messages, `isolate` and `inject` use: the key's last segment. */
export const serviceName = (key: string): string => key.slice(key.lastIndexOf("/") + 1)

export interface HostService {
  readonly Id: `bridle/host/${string}`
}

export interface SessionService {
  readonly Id: `bridle/session/${string}`
}

export interface TurnService {
  readonly Id: `bridle/session/turn/${string}`
}

/** What the runtime itself gives to plugins: `Registry` while they mount, `Session`, its parts and `ToolCall` inside a session. */
export interface RuntimeService {
  readonly Id:
    "bridle/host/Registry" | "bridle/session/Session" | "bridle/session/ToolCall" | `bridle/session/core/${string}`
}

type LastSegment<Key extends string> = Key extends `${string}/${infer Rest}` ? LastSegment<Rest> : Key

export type ServiceName<Service> = Service extends { readonly Id: infer Key extends string }
  ? LastSegment<Key>
  : "(unnamed)"

/**
 * Marks a service that a tool, listener or command needs when it is called, in a session. Registering one does not
 * capture the service, so a standing part may do that with a per-session service. A preset's type resolves the mark.
 */
export interface WhenCalled<out Service> {
  readonly whenCalled: Service
}

export type Unmarked<Requirement> = Requirement extends WhenCalled<infer Service> ? Service : Requirement

/** What registering a handler with these requirements asks for. */
export type HandlerNeeds<Requirement> = Requirement extends RuntimeService | Scope.Scope
  ? never
  : Requirement extends HostService
    ? Requirement
    : WhenCalled<Unmarked<Requirement>>
