import * as Effect from "effect/Effect"
import type { Subject } from "../../../services/Permissions.js"
import type { SessionRuntime } from "../SessionRuntime.js"

/** Whether a deny rule of the host, the preset or the session would refuse this call. */
export const isDenied = (
  { host, handle, composition }: SessionRuntime,
  toolName: string,
  subject: Subject
): Effect.Effect<boolean> => {
  const { workspace, permissions } = handle
  const sets = [host.settings.permissions.rules ?? {}, ...composition.values("rules"), ...permissions.rules]
  const deny = sets.flatMap((rules) => rules.deny ?? [])
  if (deny.length === 0) return Effect.succeed(false)
  const query = { toolName, subject, workspace, sandbox: permissions.sandbox, rules: [{ deny }], grants: [] }
  return Effect.map(
    host.permissions.judge({ ...query, access: "read", listener: undefined }),
    ({ kind }) => kind === "deny"
  )
}
