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

/** Whether confined commands may write to the repository's git folder. Its hooks and config stay read-only. */
export const GitMode = Schema.Literal("read", "ask", "write")
export type GitMode = typeof GitMode.Type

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
  /**
   * While the network is on, commands and the web tools reach only these: `HOST[:PORT]` or `*.example.com`. It takes
   * the place of the list so far, which `any` removes.
   */
  readonly allowDomains?: ReadonlyArray<string> | "any" | undefined
  readonly git?: GitMode | undefined
  /** More folders that `workspace-write` may write. They must exist, and add to those already open. */
  readonly addDirs?: ReadonlyArray<string> | undefined
  readonly rules?: Rules | undefined
}

/** What a session may do now, as folded from its log. */
export interface PermissionState {
  /** The preset that matches both knobs, else `custom`. */
  readonly preset: string
  readonly sandbox: SandboxMode
  readonly approval: ApprovalPolicy
  readonly network: NetworkMode
  /** All that may be reached while `network` is on. Absent means any host. */
  readonly allowDomains?: ReadonlyArray<string> | undefined
  /** Absent means `read`. */
  readonly git?: GitMode | undefined
  /** Real paths. */
  readonly addDirs?: ReadonlyArray<string> | undefined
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
  | {
      readonly kind: "labels"
      readonly labels: ReadonlyArray<string>
      /**
       * The one `HOST[:PORT]` that the call connects to. In a session with an allow-list, the call then runs unasked if
       * that is listed, and is an escalation if not.
       */
      readonly reaches?: string | undefined
    }

/**
 * A call's request for more than the session's sandbox allows. With `git` or `folder` it is narrow: the call runs under
 * `workspace-write`, with just that opened. With `host` it is narrow too, and the call's mode stays as it is.
 */
export const Escalation = Schema.Struct({
  /** With `folder` or `host` this is `danger-full-access`, so that an answerer which reads only the mode gives no more than it means to. */
  mode: SandboxMode,
  justification: Schema.String,
  /** To write to the git folder, but for its hooks and config. */
  git: Schema.optional(Schema.Boolean),
  /** To write in this folder. An answerer is given its real path. */
  folder: Schema.optional(Schema.String),
  /** To reach this `HOST[:PORT]`, which is not on the session's allow-list. */
  host: Schema.optional(Schema.String)
})
export type Escalation = typeof Escalation.Type

export const isNarrow = (escalation: Escalation | undefined): boolean =>
  escalation?.git === true || escalation?.folder !== undefined || escalation?.host !== undefined

/** The mode that a call runs under once its escalation is allowed. */
export const modeUnder = (escalation: Escalation): SandboxMode =>
  isNarrow(escalation) ? "workspace-write" : escalation.mode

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
  /**
   * The words of each command that a shell line would run, wrapped ones too, in order. A NUL stands for text that only
   * the running shell knows. Without this, `git: "ask"` asks only when the model says that a call writes to git.
   */
  readonly commandsIn?: ((line: string) => Effect.Effect<ReadonlyArray<ReadonlyArray<string>>>) | undefined
}

/** Decides whether a call runs, is refused, or needs a person. */
export class Permissions extends Context.Tag("bridle/host/Permissions")<Permissions, PermissionsService>() {}
