import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { Notices } from "../../../services/Notices.js"
import type { Permissions } from "../../../services/Permissions.js"
import type { RegistryService } from "../../../services/Registry.js"
import type { SessionHandle } from "../../../services/Session.js"
import type { Settings } from "../../../services/Settings.js"
import { load, type Loaded, type Neighbours, type HookPlan } from "../config/load.js"
import { type Hook, rootOf } from "../protocol.js"
import { LatestRegistrations } from "./LatestRegistrations.js"

export interface HookSetOptions {
  /** The plugin's name, for the source of the messages that it adds. */
  readonly name: string
  readonly plan: HookPlan
  readonly neighbours: Neighbours
  readonly owner: SessionHandle
  readonly registry: RegistryService
  /** Background hooks are cancelled with it. */
  readonly scope: Scope.Scope
  /** Holds the hooks' processes. It closes after `scope`'s fibers, which would otherwise report them as killed. */
  readonly processes: Scope.Scope
}

const sameFiles = (a: Loaded, b: Loaded): boolean =>
  JSON.stringify([...a.texts]) === JSON.stringify([...b.texts]) && a.refused.length === b.refused.length

/** What one row or one skill has loaded, for a session and its subagents. */
export class HookSet {
  /** The sessions whose start its hooks have been told of. */
  readonly started = new WeakSet<SessionHandle>()
  /** Hooks with `once` that have run. */
  readonly spent = new Set<Hook>()
  readonly #registered: LatestRegistrations
  /** The last config that was read, even if it could not be put into effect. */
  #seen: Loaded

  constructor(
    readonly options: HookSetOptions,
    public loaded: Loaded
  ) {
    this.#registered = new LatestRegistrations(options.scope)
    this.#seen = loaded
  }

  /** Puts a config into effect, and reports its warnings but for the `known` ones. */
  adopt(loaded: Loaded, known: ReadonlyArray<string>): Effect.Effect<void, never, Notices> {
    const { registry, owner } = this.options
    const { hooks, rules, texts } = loaded
    const ofKind = (kind: "ask" | "deny"): Array<string> =>
      rules.flatMap((one) => (one.kind === kind ? [one.rule] : []))
    const files = [...texts].flatMap(([file, text]) => (text === undefined ? [] : [file]))
    // Skip a plugin folder that holds the workspace: protecting it would make the whole workspace read-only.
    const roots = hooks
      .flatMap(({ source }) => source.root ?? [])
      .filter((root) => !`${owner.workspace}/`.startsWith(`${root}/`))
    const isClaudeCode = hooks.some(({ dialect }) => dialect.name === "claude-code")
    const registrations = Effect.all([
      rules.length === 0 ? Effect.void : Effect.orDie(registry.rules({ ask: ofKind("ask"), deny: ofKind("deny") })),
      registry.sandboxPaths({ protect: [...new Set([...files, ...roots])] }),
      isClaudeCode ? registry.shellEnv({ CLAUDE_CODE_SESSION_ID: rootOf(owner).id }) : Effect.void
    ])
    return Effect.gen(this, function* () {
      yield* this.#registered.replace(registrations)
      this.loaded = loaded
      for (const warning of loaded.warnings) if (!known.includes(warning)) yield* Notices.warn(warning)
    })
  }

  /** Picks up edits. If a file has become broken or untrusted, the hooks stay as they were, with a warning. */
  reload(): Effect.Effect<void, never, Notices | Settings | Permissions> {
    if (this.loaded.texts.size === 0) return Effect.void
    const { plan, owner, neighbours } = this.options
    const keep = (why: string): Effect.Effect<void, never, Notices> =>
      Notices.warn(`${why} The hooks stay as they were.`)
    return Effect.gen(this, function* () {
      const next = yield* load(plan, owner.workspace, neighbours)
      if (sameFiles(next, this.#seen)) return
      this.#seen = next
      const lost = next.refused.filter((file) => this.loaded.applied.some((had) => had.file === file))
      yield* lost.length === 0
        ? this.adopt(next, this.loaded.warnings)
        : keep(`${lost.join(", ")} is broken now, or is no longer trusted since it or another trusted file changed.`)
    }).pipe(Effect.catchTag("ConfigError", ({ message }) => keep(message)))
  }
}
