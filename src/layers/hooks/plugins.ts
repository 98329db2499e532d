/** The plugins themselves. All that they run is imported when a session first needs it. */
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { type HookDialect, HookRunner, SkillHooksLoaded } from "../../services/HookRunner.js"
import type { Jobs } from "../../services/Jobs.js"
import type { WhenCalled } from "../../services/Lifetime.js"
import { JsonObject } from "../../services/Message.js"
import type { Models } from "../../services/Models.js"
import type { Notices } from "../../services/Notices.js"
import type { Permissions } from "../../services/Permissions.js"
import * as Plugin from "../../services/Plugin.js"
import { Registry } from "../../services/Registry.js"
import { Session } from "../../services/Session.js"
import type { Settings } from "../../services/Settings.js"
import type { Shell } from "../../services/Shell.js"
import type { Given, HookPlan } from "./config/load.js"

type Needs = HookRunner | Jobs | Settings | Notices | Permissions | Models | Shell | Registry

export type HooksPlugin = Plugin.Plugin<never, never, never, Needs | Session>

const engine = Effect.promise(() => import("./session/attach.js"))

const sessionPart = (
  name: string,
  planFor: (directory: string | undefined) => HookPlan
): Layer.Layer<never, unknown, Needs | Session> =>
  Layer.scopedDiscard(
    Effect.flatMap(Effect.zip(engine, Registry), ([{ attach }, { origin }]) => attach(name, planFor(origin.directory)))
  )

const common = {
  /** A hooks or settings file. With neither this nor `hooks`, the program's usual files are read. */
  configPath: Schema.optional(Schema.NonEmptyString),
  /** An event map, as in the program's own files. */
  hooks: Schema.optional(JsonObject),
  defaultTimeoutMs: Schema.optional(Schema.Positive),
  stderrSummaryMaxChars: Schema.optional(Schema.NonNegativeInt)
}

const ClaudeCodeConfig = Schema.Struct({
  ...common,
  pluginRoot: Schema.optional(Schema.NonEmptyString),
  projectDir: Schema.optional(Schema.NonEmptyString)
})
export type ClaudeCodeConfig = typeof ClaudeCodeConfig.Type

const CodexConfig = Schema.Struct({ ...common, model: Schema.optional(Schema.String) })
export type CodexConfig = typeof CodexConfig.Type

const planOfRow = (
  dialect: HookDialect,
  config: ClaudeCodeConfig & CodexConfig,
  directory: string | undefined
): HookPlan => {
  const { configPath, hooks, pluginRoot, projectDir } = config
  const root = pluginRoot && path.resolve(directory ?? ".", pluginRoot)
  const env = {
    ...(root && { CLAUDE_PLUGIN_ROOT: root }),
    ...(projectDir && { CLAUDE_PROJECT_DIR: path.resolve(directory ?? ".", projectDir) })
  }
  const source = { kind: "settings", root, env } as const
  const given: Array<Given> = [
    ...(configPath === undefined ? [] : [{ dialect, source, file: configPath, directory }]),
    ...(hooks === undefined ? [] : [{ dialect, source, file: `the config of hooks-${dialect}`, hooks }])
  ]
  const usual = given.length === 0 ? [dialect] : []
  return { ...config, usual, plugins: usual, given }
}

const row = <Config extends ClaudeCodeConfig & CodexConfig>(
  dialect: HookDialect,
  config: Schema.Schema<Config>
): Plugin.Configurable<Config, never, never, never, Needs | Session> =>
  Plugin.make({
    name: `hooks-${dialect}`,
    config,
    needs: [HookRunner],
    session: (given: Config) => sessionPart(`hooks-${dialect}`, (directory) => planOfRow(dialect, given, directory))
  })

/** The `hooks-claude-code` row. */
export const claudeCode: Plugin.Configurable<ClaudeCodeConfig, never, never, never, Needs | Session> = row(
  "claude-code",
  ClaudeCodeConfig
)

/** The `hooks-codex` row. */
export const codex: Plugin.Configurable<CodexConfig, never, never, never, Needs | Session> = row("codex", CodexConfig)

const usualPlan = (programs: ReadonlyArray<HookDialect>): HookPlan => ({
  usual: programs,
  plugins: ["claude-code", "codex"],
  given: []
})

/** What `--hooks` loads: these programs' user and workspace files, and every plugin in the host's `pluginDirs`. */
export const usual = (programs: ReadonlyArray<HookDialect>): HooksPlugin => {
  const name = programs.length === 1 ? `hooks-${programs[0]}` : "hooks"
  return Plugin.make({ name, needs: [HookRunner], session: sessionPart(name, () => usualPlan(programs)) })
}

declare module "../../services/ExtensionPoints.js" {
  interface ExtensionPoints {
    /**
     * Each `hooks-skills` row that reaches the session answers with a unique object, so a row can tell if it is first.
     */
    "hooks/skill-rows": { readonly input: Record<string, never>; readonly output: object }
  }
}

type SkillHooks = Effect.Effect.Success<typeof skillHooks>

const skillHooks = Effect.promise(() => import("./session/skillHooks.js"))

/** The `hooks-skills` row: a skill's `hooks` frontmatter is active from its invocation to the end of the session. */
export const skills: Plugin.Plugin<never, Needs | WhenCalled<Scope.Scope>> = Plugin.make({
  name: "hooks-skills",
  needs: [HookRunner],
  events: [SkillHooksLoaded],
  standing: Layer.scopedDiscard(
    Effect.gen(function* () {
      const lock = yield* Effect.makeSemaphore(1)
      yield* Registry.on("hooks/skill-rows", () => Effect.succeed(lock))
      // The host and the preset may both have this row, so only the first one acts. It loads one skill at a time, so
      // that a skill which is invoked twice in a reply is loaded once.
      const act = <R>(
        work: (module: SkillHooks) => Effect.Effect<void, unknown, R>
      ): Effect.Effect<void, unknown, R | Session> =>
        Effect.gen(function* () {
          const [first] = yield* (yield* Session).emit("hooks/skill-rows", {})
          if (first === lock) yield* lock.withPermits(1)(Effect.flatMap(skillHooks, work))
        })
      yield* Registry.on("skill/invoked", (skill) =>
        Predicate.isNullable(skill.frontmatter["hooks"]) ? Effect.void : act(({ attachSkill }) => attachSkill(skill))
      )
      yield* Registry.on("agent/session-start", () =>
        Effect.flatMap(Session, ({ parent, log }) =>
          parent === undefined && log.some(SkillHooksLoaded.is)
            ? act(({ restoreSkills }) => restoreSkills)
            : Effect.void
        )
      )
    })
  )
})
