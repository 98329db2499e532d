import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { ConfigError } from "../../services/ConfigError.js"
import type { SessionHandle } from "../../services/Session.js"
import { type OpenError, type ResumeOptions, Sessions } from "../../services/Sessions.js"
import type { SessionSummary, StoreError } from "../../services/SessionStore.js"
import type { ResumeFlags } from "./flags.js"
import type { Setup } from "./setup.js"
import { checkFolder, latestIn } from "./movedSessions.js"

type SessionLookup<A> = Effect.Effect<A, ConfigError | StoreError, Sessions>

/** The stored session whose id is, or starts with, `id`. */
export const findSession = (id: string): SessionLookup<SessionSummary> =>
  Effect.gen(function* () {
    const any = { subagents: true, damaged: true, limit: 2 }
    const matches = id === "" ? [] : yield* Sessions.list({ ...any, idPrefix: id })
    const [found] = matches.length < 2 ? matches : yield* Sessions.list({ ...any, ids: [id] })
    if (found !== undefined) return found
    const problem = matches.length === 0 ? `There is no session "${id}".` : `Several sessions start with "${id}".`
    return yield* new ConfigError({ problem: `${problem} See "bridle sessions list".` })
  })

/** The id of the session that the flags say to go on with, if any. */
export const findTarget = (setup: Setup, flags: ResumeFlags): SessionLookup<string | undefined> =>
  Effect.gen(function* () {
    const { workspace } = setup
    if (flags.resume !== undefined) {
      if (flags.continue) return yield* new ConfigError({ problem: "Give --resume or --continue, not both." })
      const found = yield* findSession(flags.resume)
      yield* checkFolder(found, setup.flags.cwd === undefined ? undefined : workspace)
      return found.id
    }
    if (!flags.continue) return undefined
    const latest = yield* latestIn(workspace)
    if (latest !== undefined) return latest
    return yield* new ConfigError({ field: "--continue", problem: `There is no session in ${workspace} yet.` })
  })

/** Resumes `target`, or opens a new session. Only flags change what a stored session was opened with. */
export const openSession = (
  { flags, allowDomains, addDirs, workspace }: Setup,
  target: string | undefined,
  extra: { readonly cleared?: boolean } = {}
): Effect.Effect<SessionHandle, OpenError | ConfigError, Sessions | Scope.Scope> => {
  const { model, preset, permission, sandbox, approval, network, git, ask = [], deny = [] } = flags
  // `ask` and `deny` rules are logged too, so that they still hold when the session is resumed without the flags.
  const rules = ask.length + deny.length > 0 ? { ask, deny } : undefined
  const options: ResumeOptions = {
    model: model?.trim(),
    preset,
    permission,
    sandbox,
    approval,
    network,
    allowDomains: target === undefined || flags.allowDomains?.length ? allowDomains : undefined,
    git,
    addDirs,
    limits: flags.maxCost === undefined ? undefined : { maxCost: flags.maxCost },
    rules
  }
  const movedTo = flags.cwd === undefined ? undefined : workspace
  return Effect.catchTag(
    target === undefined ? Sessions.open({ ...options, ...extra }) : Sessions.resume(target, { ...options, movedTo }),
    "ModelError",
    ({ message }) => new ConfigError({ problem: message })
  )
}
