import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { ApprovalPolicy, GitMode, NetworkMode, SandboxMode } from "../../../services/Permissions.js"

const Names = Schema.optional(Schema.Array(Schema.String))

/** Who sent a request, and what they may use. An admin may use whatever is not limited here. */
export const Caller = Schema.Struct({
  /** Logged with their prompts and answers. */
  name: Schema.NonEmptyString,
  /** They see only this owner's sessions, and new ones get it. Only an admin may lack one, and then sees all. */
  owner: Schema.optional(Schema.NonEmptyString),
  admin: Schema.optional(Schema.Boolean),
  /** Served workspaces in which they may start sessions. The first is their default. By default, the host's first. */
  workspaces: Names,
  /** By default, only the host's default preset. */
  presets: Names,
  /** The widest that their new sessions may start with. What is left out is as the host starts a session. */
  permissions: Schema.optional(
    Schema.partial(
      Schema.Struct({
        permission: Schema.String,
        sandbox: SandboxMode,
        approval: ApprovalPolicy,
        network: NetworkMode,
        git: GitMode
      })
    )
  )
}).pipe(Schema.filter(({ owner, admin }) => owner !== undefined || admin === true || "Give an owner, or admin: true."))
export type Caller = typeof Caller.Type

export class CurrentCaller extends Context.Tag("bridle/server/CurrentCaller")<CurrentCaller, Caller>() {}

/** The current request's caller. Each request provides it, so the handlers' Layer does not require it. */
export const currentCaller: Effect.Effect<Caller> = Effect.orDie(Effect.serviceOptional(CurrentCaller))

export const seesEverything = ({ admin, owner }: Caller): boolean => admin === true && owner === undefined
