import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"
import type { HookRunner } from "../../../services/HookRunner.js"
import type { Jobs } from "../../../services/Jobs.js"
import type { JsonObject } from "../../../services/Message.js"
import { Models } from "../../../services/Models.js"
import { Notices } from "../../../services/Notices.js"
import type { Permissions } from "../../../services/Permissions.js"
import type { SessionHandle } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import type { Shell } from "../../../services/Shell.js"
import { oneLine } from "../../shared/clip.js"
import { describeError } from "../../shared/describeError.js"
import type { Plan } from "../config/load.js"
import { asObject, asString, stableId } from "../json.js"
import { merge } from "../merge.js"
import { type Dialect, type Hook, type HookOutcome, type NativeEvent, type Occurrence, rootOf } from "../protocol.js"
import { identityOf, matching } from "./matching.js"
import { type Launch, type Ran, runHook } from "./runHook.js"
import type { SessionFiles } from "./SessionFiles.js"

export type Needs = HookRunner | Jobs | Settings | Notices | Permissions | Models | Shell

export interface DispatcherOptions extends Pick<Plan, "stderrSummaryMaxChars" | "model"> {
  readonly files: SessionFiles
  /** Background hooks are cancelled with it. */
  readonly scope: Scope.Scope
  /** Holds the hooks' processes. It closes after `scope`'s fibers, which would otherwise report them as killed. */
  readonly processes: Scope.Scope
  /** Gets what a background hook has for the model. Without it, every hook is waited for. */
  readonly onLate?:
    ((launch: Launch, texts: ReadonlyArray<string>, wakes: boolean) => Effect.Effect<void, never, Needs>) | undefined
}

const contextWindowOf = ({ model }: SessionHandle): Effect.Effect<number | undefined, never, Models> =>
  Effect.flatMap(Models, (models) => (model === undefined ? Effect.fail(undefined) : models.get(model))).pipe(
    Effect.flatMap(({ info }) => info),
    Effect.match({ onSuccess: ({ contextWindow }) => contextWindow, onFailure: () => undefined })
  )

/** Runs the hooks that match an occurrence, all at once, and merges what they say. */
export class Dispatcher {
  hooks: ReadonlyArray<Hook> = []
  readonly #shellFolders = new WeakMap<SessionHandle, string | undefined>()
  readonly #spent = new Set<Hook>()
  readonly #backgroundSlots = new Map<Dialect, Effect.Semaphore>()

  constructor(private readonly options: DispatcherOptions) {}

  fire(session: SessionHandle, occurrence: Occurrence): Effect.Effect<HookOutcome, never, Needs> {
    return Effect.gen(this, function* () {
      if (occurrence.kind === "result" && occurrence.executed && occurrence.call.name === "bash") {
        this.#shellFolders.set(session, asString(asObject(occurrence.outcome.value)["cwd"]))
      }
      const finished: Array<HookOutcome> = []
      const inDialect = (dialect: Dialect): Effect.Effect<unknown, never, Needs> =>
        Effect.forEach(dialect.present(occurrence, session), (event) =>
          Effect.map(this.fireEvent(dialect, event, session, occurrence), (outcome) => finished.push(outcome))
        )
      yield* Effect.forEach(new Set(this.hooks.map(({ dialect }) => dialect)), inDialect, { concurrency: "unbounded" })
      const outcome = merge(finished)
      yield* Effect.forEach(outcome.messages ?? [], Notices.info)
      return outcome
    })
  }

  fireEvent(
    dialect: Dialect,
    event: NativeEvent,
    session: SessionHandle,
    occurrence: Occurrence
  ): Effect.Effect<HookOutcome, never, Needs> {
    return Effect.gen(this, function* () {
      const own = this.hooks.filter((hook) => hook.dialect === dialect && !this.#spent.has(hook))
      const hooks = yield* matching(own, event, occurrence, session.workspace)
      if (hooks.length === 0) return {}
      const payload = yield* this.payload(dialect, event, session)
      const finished: Array<HookOutcome> = []
      const listed = yield* Effect.forEach(
        hooks,
        (hook) => Effect.tap(this.#start(hook, occurrence, session, payload), (outcome) => finished.push(outcome)),
        { concurrency: "unbounded" }
      )
      return merge(finished, dialect.traits.replyOrder, listed)
    })
  }

  /** The transcripts that it names are up to date. */
  payload(dialect: Dialect, event: NativeEvent, session: SessionHandle): Effect.Effect<JsonObject, never, Needs> {
    const { files, model } = this.options
    const root = rootOf(session)
    const shellFolder = this.#shellFolders.get(session)
    return Effect.gen(function* () {
      yield* Effect.forEach(new Set([root, session]), (one) => files.flush(dialect, one)).pipe(
        Effect.catchAll((error) => Notices.warn(`The hooks' transcript could not be written: ${describeError(error)}`))
      )
      const envelope = dialect.envelope(event.name, {
        session,
        transcript: files.transcriptPath(dialect, session),
        rootTranscript: files.transcriptPath(dialect, root),
        shellFolder,
        contextWindow: yield* contextWindowOf(session)
      })
      const fields = Object.entries({ ...envelope, ...("model" in envelope && model && { model }), ...event.fields })
      return Object.fromEntries(fields.filter(([, value]) => value !== undefined))
    })
  }

  /** Gives the hook's outcome, or an empty one as soon as it has gone to the background. */
  #start(
    hook: Hook,
    occurrence: Occurrence,
    session: SessionHandle,
    payload: JsonObject
  ): Effect.Effect<HookOutcome, never, Needs> {
    const { files, scope, processes, onLate, stderrSummaryMaxChars = 500 } = this.options
    const { dialect, handler, source, event } = hook
    return Effect.gen(this, function* () {
      const run = { hook, occurrence, session }
      const order = String(this.hooks.indexOf(hook)).padStart(4, "0")
      const envFile = files.envFile(`${order}-${stableId(identityOf(hook)).slice(0, 8)}`)
      const action = dialect.action(run, payload, { settings: yield* Settings, envFile })
      const detached = yield* Deferred.make<number | undefined>()
      const launch: Launch = { ...run, payload, action, stderrSummaryMaxChars, detached }

      const once = handler.once === true && source.kind === "skill"
      if (once) this.#spent.add(hook)
      const running = Scope.extend(runHook(launch), processes).pipe(
        Effect.tap(({ outcome }) => void (once && outcome.failed && this.#spent.delete(hook)))
      )
      // After SessionEnd there is no later.
      if (onLate === undefined || event === "SessionEnd") return (yield* running).outcome

      const inBackground = handler.async === true || handler.asyncRewake === true
      if (inBackground) yield* Deferred.succeed(detached, undefined)
      const whole = (inBackground ? this.#slots(dialect).withPermits(1)(running) : running).pipe(
        Effect.flatMap((ran) =>
          Effect.if(Deferred.isDone(detached), {
            onTrue: () => Effect.as(this.#deliverLate(launch, ran), {}),
            onFalse: () => Effect.succeed(ran.outcome)
          })
        )
      )
      const held = Effect.scoped(Effect.zipRight(rootOf(session).hold, whole))
      // Each side of the race is interruptible, or a caller that is not (a finalizer, say) would wait for the loser.
      return yield* Effect.uninterruptibleMask((restore) =>
        Effect.flatMap(Effect.forkIn(Effect.interruptible(held), scope), (fiber) =>
          restore(
            Effect.raceFirst(
              Effect.interruptible(Fiber.join(fiber)),
              Effect.interruptible(Effect.as(Deferred.await(detached), {}))
            )
          ).pipe(Effect.onInterrupt(() => Effect.unlessEffect(Fiber.interrupt(fiber), Deferred.isDone(detached))))
        )
      )
    })
  }

  #slots(dialect: Dialect): Effect.Semaphore {
    const slots = this.#backgroundSlots.get(dialect) ?? Effect.unsafeMakeSemaphore(dialect.traits.maxBackground)
    this.#backgroundSlots.set(dialect, slots)
    return slots
  }

  #deliverLate(launch: Launch, { outcome, wakes }: Ran): Effect.Effect<void, never, Needs> {
    const { context = [], feedback = [], messages = [], decision } = outcome
    const { dialect, event, label } = launch.hook
    const forModel = dialect.traits.lateMessagesReachModel && !wakes
    const texts = wakes ? feedback : [...context, ...(forModel ? messages : [])]
    const voided = `The ${event} hook "${oneLine(label, 100)}" runs in the background, so its block has no effect.`
    return Effect.all(
      [
        ...(forModel ? [] : messages.map(Notices.info)),
        ...(decision === "deny" && context.length === 0 ? [Notices.warn(voided)] : []),
        this.options.onLate?.(launch, texts, wakes) ?? Effect.void
      ],
      { discard: true }
    )
  }
}
