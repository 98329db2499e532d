import type * as Cause from "effect/Cause"
import { isHostKey, isSessionKey, serviceName } from "../../../services/Lifetime.js"
import type { Row } from "../../../services/Presets.js"
import { Session } from "../../../services/Session.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { missingServiceKey } from "../../shared/effect/errorWording.js"
import { describeCause } from "../../shared/text/describeError.js"
import { type Provided, realmOf, rootRealm } from "./Realms.js"

export type Phase = "standing" | "session"

export const isRuntimeKey = (key: string): boolean =>
  key === Session.key || key === ToolCall.key || key.startsWith("bridle/session/core/")

/** Why this row may not provide this service, if it may not. `phase` is absent if the service is only declared. */
export const provisionFault = (
  row: Row,
  key: string,
  phase: Phase | undefined,
  others: ReadonlyArray<Provided>
): string | undefined => {
  const name = serviceName(key)
  if (isHostKey(key) || isRuntimeKey(key)) {
    return `${row.label}: provides host service ${name}, which no preset or realm can replace.`
  }
  if (phase === "standing" && isSessionKey(key)) {
    return `${row.label}: its standing part provides per-session service ${name}. Provide it from the session part.`
  }
  const realm = realmOf(row.realms, key)
  if (row.mustIsolate && realm === rootRealm) {
    return (
      `${row.label}: service ${name} leaks out of the preset. Put this row and the rows that use it in a group ` +
      `with "isolate: { ${name}: true }", or move the plugin to the host (the profile's "plugins").`
    )
  }
  const rival = others.find((other) => other.realm === realm && other.key === key)
  return rival && `${row.label}: provides ${name}, which ${rival.by} already provides in the same realm.`
}

/** Why a row's Layer did not build. `perSession` has the keys that session parts declare. */
export const startFault = (
  row: Row,
  phase: Phase,
  cause: Cause.Cause<unknown>,
  perSession: ReadonlyArray<string>
): string => {
  const message = describeCause(cause)
  const key = missingServiceKey(message)
  if (key === undefined) return `${row.label}: failed to start: ${message}`
  if (phase === "standing" && (isSessionKey(key) || perSession.includes(key))) {
    return (
      `${row.label}: its standing part captures per-session service ${serviceName(key)}. ` +
      "Use it from the session part, or from a tool or listener."
    )
  }
  return `${row.label}: waiting for ${serviceName(key)}, which neither the host nor another plugin provides.`
}
