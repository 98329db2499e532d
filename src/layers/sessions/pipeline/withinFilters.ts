import * as Effect from "effect/Effect"
import type { Judgement, PermissionQuery } from "../../../services/Permissions.js"
import { namesTool } from "../../shared/tools/toolFilter.js"
import type { SessionRuntime } from "../SessionRuntime.js"

/** Judges a call, and first denies one that goes beyond what a subagent's `only` leaves of its tool. */
export const judgeWithinFilters = ({ host, log }: SessionRuntime, query: PermissionQuery): Effect.Effect<Judgement> => {
  const filters = log.state.delegated?.toolFilters
  if (filters === undefined) return host.permissions.judge(query)
  return Effect.gen(function* () {
    for (const [tool, allow] of filters.flatMap(({ only = {} }) => Object.entries(only))) {
      if (!namesTool([tool], query.toolName)) continue
      const bare = { access: "external", sandbox: "read-only", listener: undefined, grants: [] } as const
      const { kind } = yield* host.permissions.judge({ ...query, ...bare, rules: [{ allow }] })
      if (kind !== "allow") return { kind: "deny", reason: `This subagent may use only ${allow.join(", ")}.` } as const
    }
    return yield* host.permissions.judge(query)
  })
}
