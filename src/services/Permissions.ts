import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"

export const SandboxMode = Schema.Literal("read-only", "workspace-write", "danger-full-access")
export type SandboxMode = typeof SandboxMode.Type

/** `never` refuses whatever would ask. It does not allow it. */
export const ApprovalPolicy = Schema.Literal("ask", "never")
export type ApprovalPolicy = typeof ApprovalPolicy.Type

export const NetworkMode = Schema.Literal("on", "off")
export type NetworkMode = typeof NetworkMode.Type

const RuleList = Schema.optional(Schema.Array(Schema.String))

/** A rule is a tool name or glob, optionally with an argument pattern: `mcp__docs__*`, `bash(git status*)`. */
export const Rules = Schema.Struct({ allow: RuleList, ask: RuleList, deny: RuleList })
export type Rules = typeof Rules.Type

export const PermissionPreset = Schema.Struct({
  sandbox: SandboxMode,
  approval: ApprovalPolicy,
  description: Schema.optional(Schema.String)
})
export type PermissionPreset = typeof PermissionPreset.Type

export const builtInPermissionPresets: Readonly<Record<string, PermissionPreset>> = {
  "read-only": { sandbox: "read-only", approval: "ask", description: "Writes nothing without asking." },
  "workspace-write": { sandbox: "workspace-write", approval: "ask", description: "Writes in the workspace." },
  "danger-full-access": { sandbox: "danger-full-access", approval: "never", description: "No sandbox." }
}

/** A named preset, any single knob, or both: a knob beats the preset. Rules add to those already there. */
export interface PermissionChange {
  readonly permission?: string | undefined
  readonly sandbox?: SandboxMode | undefined
  readonly approval?: ApprovalPolicy | undefined
  readonly network?: NetworkMode | undefined
  readonly rules?: Rules | undefined
}

/** What a session may do now, as folded from its log. */
export interface PermissionState {
  /** The preset that matches both knobs, else `custom`. */
  readonly preset: string
  readonly sandbox: SandboxMode
  readonly approval: ApprovalPolicy
  readonly network: NetworkMode
  readonly rules: ReadonlyArray<Rules>
  /** Rules that a person granted for this session. */
  readonly grants: ReadonlyArray<string>
}

/** `read` and `confined` (the sandbox holds it) run unasked. `external` (nothing holds it) asks. */
export type Access = "read" | "confined" | "external"

/** What a rule's argument pattern is matched against. */
export type Subject =
  | { readonly kind: "command"; readonly command: string }
  | { readonly kind: "path"; readonly path: string }
  /** An allow rule must cover every label; a deny or ask rule needs only one. */
  | { readonly kind: "labels"; readonly labels: ReadonlyArray<string> }

/** A call's request to run under a wider sandbox mode than the session's. */
export const Escalation = Schema.Struct({ mode: SandboxMode, justification: Schema.String })
export type Escalation = typeof Escalation.Type

export const isWider = (mode: SandboxMode, than: SandboxMode): boolean =>
  SandboxMode.literals.indexOf(mode) > SandboxMode.literals.indexOf(than)

/** One call with its final arguments, and all that bears on it. */
export interface PermissionQuery {
  readonly toolName: string
  readonly access: Access | undefined
  readonly subject: Subject | undefined
  /** The strictest verdict of the `tools/pre-execute` listeners that still holds. */
  readonly listener: { readonly kind: "allow" | "ask" | "deny"; readonly reason?: string | undefined } | undefined
  readonly workspace: string
  readonly sandbox: SandboxMode
  /** The host's, the preset's and the session's. */
  readonly rules: ReadonlyArray<Rules>
  readonly grants: ReadonlyArray<string>
}

export type Judgement =
  | { readonly kind: "allow" }
  | { readonly kind: "deny"; readonly reason: string }
  | {
      readonly kind: "ask"
      readonly cause: "listener" | "rule" | "access"
      readonly reason?: string | undefined
      /** Narrow rules that the person may grant for the session, if such rules would settle this call. */
      readonly grant?: ReadonlyArray<string> | undefined
      /** Allow rules that would have let this call run unasked, if any would. */
      readonly allowedBy?: ReadonlyArray<string> | undefined
    }

/** A rule that cannot be read, or a permission preset that does not exist. */
export class InvalidPermission extends Data.TaggedError("InvalidPermission")<{ readonly message: string }> {}

export interface PermissionsService {
  readonly judge: (query: PermissionQuery) => Effect.Effect<Judgement>
  readonly validate: (rules: Rules) => Effect.Effect<void, InvalidPermission>
}

/** Decides whether a call runs, is refused, or needs a person. */
export class Permissions extends Context.Tag("bridle/host/Permissions")<Permissions, PermissionsService>() {}
