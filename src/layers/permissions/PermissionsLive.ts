import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { InvalidPermission, type Judgement, type PermissionQuery, Permissions } from "../../services/Permissions.js"

const judge = ({ toolName, access, listener, sandbox, rules, grants }: PermissionQuery): Judgement => {
  const named = (kind: "allow" | "ask" | "deny"): boolean => rules.some((set) => set[kind]?.includes(toolName))
  if (listener?.kind === "deny") return { kind: "deny", reason: listener.reason ?? "A listener denied this call." }
  if (named("deny")) return { kind: "deny", reason: `The rule ${toolName} denies this call.` }
  if (listener?.kind === "ask") return { kind: "ask", cause: "listener", reason: listener.reason }
  if (listener?.kind === "allow" || grants.includes(toolName)) return { kind: "allow" }
  if (named("ask")) return { kind: "ask", cause: "rule", grant: [toolName] }
  if (named("allow") || access !== "external" || sandbox === "danger-full-access") return { kind: "allow" }
  return { kind: "ask", cause: "access", grant: [toolName], allowedBy: [toolName] }
}

/** Rules by exact tool name. Any other rule is refused. */
export const layer: Layer.Layer<Permissions> = Layer.succeed(Permissions, {
  judge: (query) => Effect.sync(() => judge(query)),
  validate: ({ allow = [], ask = [], deny = [] }) => {
    const rule = [...allow, ...ask, ...deny].find((text) => !/^[\w-]+$/.test(text))
    return rule === undefined ? Effect.void : new InvalidPermission({ message: `"${rule}" is not a tool name.` })
  }
})
