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
import { oneLine } from "../../shared/text/clip.js"
import { describeError } from "../../shared/text/describeError.js"
import { asObject, asString } from "../../shared/text/json.js"
import { isBackground } from "../config/Handler.js"
import { merge } from "../merge.js"
import { type Dialect, type HookOutcome, type NativeEvent, type Occurrence, rootOf, type HookRun } from "../protocol.js"
import { stableId } from "../stableId.js"
import type { HookSet } from "./HookSet.js"
import { identityOf, matching } from "./matching.js"
import { type HookLaunch, type Ran, runHook } from "./runHook.js"
import type { SessionFiles } from "./SessionFiles.js"

export type Needs = HookRunner | Jobs | Settings | Notices | Permissions | Models | Shell

/** Gets what a background hook has for the model. */
type OnLate = (launch: HookLaunch, texts: ReadonlyArray<string>, wakes: boolean) => Effect.Effect<void, never, Needs>

const contextWindowOf = ({ model }: SessionHandle): Effect.Effect<number | undefined, never, Models> =>
  Effect.flatMap(Models, (models) => (model === undefined ? Effect.fail(undefined) : models.get(model))).pipe(
    Effect.flatMap(({ info }) => info),
    Effect.match({ onSuccess: ({ contextWindow }) => contextWindow, onFailure: () => undefined })
  )

/** Whether hooks on this occurrence may format or fix files that the model wrote. */
const mayRework = (occurrence: Occurrence): boolean =>
  occurrence.kind === "result"
    ? occurrence.executed && occurrence.call.access !== "read"
    : occurrence.kind === "batch" || occurrence.kind === "stop"

/** Runs the hooks that match an occurrence, all at once, and merges what they say. */
export class Dispatcher {
  readonly #shellFolders = new WeakMap<SessionHandle, string | undefined>()
  readonly #backgroundSlots = new Map<Dialect, Effect.Semaphore>()

  /** Without `onLate`, every hook is waited for. */
  constructor(
    private readonly files: SessionFiles,
    private readonly onLate?: OnLate
  ) {}

  fire(
    sets: ReadonlyArray<HookSet>,
    session: SessionHandle,
    occurrence: Occurrence
  ): Effect.Effect<HookOutcome, never, Needs> {
    return Effect.gen(this, function* () {
      if (occurrence.kind === "result" && occurrence.executed && occurrence.call.name === "bash") {
        this.#shellFolders.set(session, asString(asObject(occurrence.outcome.value)["cwd"]))
      }
      const finished: Array<HookOutcome> = []
      const inDialect = (dialect: Dialect): Effect.Effect<unknown, never, Needs> =>
        Effect.forEach(dialect.present(occurrence, session), (event) =>
          Effect.map(this.fireEvent(sets, dialect, event, session, occurrence), (outcome) => finished.push(outcome))
        )
      const dialects = new Set(sets.flatMap(({ loaded }) => loaded.hooks.map(({ dialect }) => dialect)))
      yield* Effect.forEach(dialects, inDialect, { concurrency: "unbounded" })
      const outcome = merge(finished)
      yield* Effect.forEach(outcome.messages ?? [], Notices.info)
      return outcome
    })
  }

  fireEvent(
    sets: ReadonlyArray<HookSet>,
    dialect: Dialect,
    event: NativeEvent,
    session: SessionHandle,
    occurrence: Occurrence
  ): Effect.Effect<HookOutcome, never, Needs> {
    return Effect.gen(this, function* () {
      const own = sets.flatMap(({ loaded, spent }) =>
        loaded.hooks.filter((hook) => hook.dialect === dialect && !spent.has(hook))
      )
      const matched = new Set(yield* matching(own, event, occurrence, session.workspace))
      const hooks = sets.flatMap((set) =>
        set.loaded.hooks.filter((hook) => matched.has(hook)).map((hook) => ({ set, hook }))
      )
      if (hooks.length === 0) return {}
      const payload = yield* this.payload(dialect, event, session)
      const afterwards = mayRework(occurrence) ? yield* session.emit("workspace/rework", undefined) : []
      const finished: Array<HookOutcome> = []
      const listed = yield* Effect.forEach(
        hooks,
        ({ set, hook }) =>
          Effect.tap(this.#start(set, { hook, occurrence, session }, payload), (outcome) => finished.push(outcome)),
        { concurrency: "unbounded" }
      ).pipe(Effect.ensuring(Effect.all(afterwards)))
      return merge(finished, dialect.traits.replyOrder, listed)
    })
  }

  /** Builds an event's payload, after bringing the transcripts that it names up to date. */
  payload(dialect: Dialect, event: NativeEvent, session: SessionHandle): Effect.Effect<JsonObject, never, Needs> {
    const { files } = this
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
      const fields = Object.entries({ ...envelope, ...event.fields })
      return Object.fromEntries(fields.filter(([, value]) => value !== undefined))
    })
  }

  /** Gives the hook's outcome, or an empty one as soon as it has gone to the background. */
  #start(
    { options, loaded, spent }: HookSet,
    run: HookRun,
    shared: JsonObject
  ): Effect.Effect<HookOutcome, never, Needs> {
    const { scope, processes, plan } = options
    const { model, stderrSummaryMaxChars = 500 } = plan
    const { hook, session } = run
    const { dialect, handler, source, event } = hook
    return Effect.gen(this, function* () {
      const payload = model && "model" in shared ? { ...shared, model } : shared
      const order = String(loaded.hooks.indexOf(hook)).padStart(4, "0")
      const envFile = this.files.envFile(`${order}-${stableId(identityOf(hook)).slice(0, 8)}`)
      const action = dialect.action(run, payload, { settings: yield* Settings, envFile })
      const detached = yield* Deferred.make<number | undefined>()
      const launch: HookLaunch = { ...run, payload, action, stderrSummaryMaxChars, detached }

      const once = handler.once === true && source.kind === "skill"
      if (once) spent.add(hook)
      const running = Scope.extend(runHook(launch), processes).pipe(
        Effect.tap(({ outcome }) => void (once && outcome.failed && spent.delete(hook)))
      )
      // SessionEnd hooks never go to the background, since the session is about to close.
      if (this.onLate === undefined || event === "SessionEnd") return (yield* running).outcome

      const inBackground = isBackground(handler)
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

  #deliverLate(launch: HookLaunch, { outcome, wakes }: Ran): Effect.Effect<void, never, Needs> {
    const { context = [], feedback = [], messages = [], decision } = outcome
    const { dialect, event, label } = launch.hook
    const forModel = dialect.traits.lateMessagesReachModel && !wakes
    const texts = wakes ? feedback : [...context, ...(forModel ? messages : [])]
    const voided = `The ${event} hook "${oneLine(label, 100)}" runs in the background, so its block has no effect.`
    return Effect.all(
      [
        ...(forModel ? [] : messages.map(Notices.info)),
        ...(decision === "deny" && context.length === 0 ? [Notices.warn(voided)] : []),
        this.onLate?.(launch, texts, wakes) ?? Effect.void
      ],
      { discard: true }
    )
  }
}
