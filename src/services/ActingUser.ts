import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Session } from "./Session.js"

export const ActingUserInfo = Schema.Struct({
  name: Schema.String,
  /** Only an admin may allow an escalation, widen permissions with `/permission`, use `/mcp` or save a plugin. */
  admin: Schema.Boolean,
  /** The presets that this user may switch a session to. By default, any. */
  presets: Schema.optional(Schema.Array(Schema.String))
})
export type ActingUserInfo = typeof ActingUserInfo.Type

/**
 * The person behind a prompt, command or answer. The HTTP API provides it when it has `authenticate`, and a program
 * may too. An answer is logged with the name. Where it is absent, nothing is restricted.
 */
export class ActingUser extends Session.TurnTag("ActingUser", { logged: true })<ActingUser, ActingUserInfo>() {}

export const actingUser: Effect.Effect<ActingUserInfo | undefined> = Effect.map(
  Effect.serviceOption(ActingUser),
  Option.getOrUndefined
)

export const actingAs =
  (user: ActingUserInfo | undefined) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    user === undefined ? effect : Effect.provideService(effect, ActingUser, user)

/** Fails with a sentence for the user, such as "Only an admin may save a plugin." */
export const requireAdmin = (action: string): Effect.Effect<void, string> =>
  Effect.flatMap(actingUser, (user) =>
    user?.admin === false ? Effect.fail(`Only an admin may ${action}.`) : Effect.void
  )

export const mayUsePreset = (user: Pick<ActingUserInfo, "presets"> | undefined, id: string): boolean =>
  user?.presets?.includes(id) ?? true
