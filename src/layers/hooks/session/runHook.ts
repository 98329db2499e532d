import * as fs from "node:fs/promises"
import * as path from "node:path"
import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import {
  type HookAction,
  type HookExit,
  HookFailure,
  HookInvoked,
  HookResult,
  HookRunner
} from "../../../services/HookRunner.js"
import type { JsonObject } from "../../../services/Message.js"
import { Notices } from "../../../services/Notices.js"
import { oneLine } from "../../shared/text/clip.js"
import { describeCause, describeError } from "../../shared/text/describeError.js"
import { parseObject } from "../../shared/text/json.js"
import { type HookOutcome, placeOf, type HookRun } from "../protocol.js"

export interface HookLaunch extends HookRun {
  readonly payload: JsonObject
  readonly action: HookAction
  readonly stderrSummaryMaxChars: number
  /** Done once the hook runs in the background, with the time that it asked for there, if it did. */
  readonly detached: Deferred.Deferred<number | undefined>
}

export interface Ran {
  readonly outcome: HookOutcome
  /** Its feedback is to start a turn if none is running. */
  readonly wakes: boolean
}

/** The time limit in milliseconds that `{"async":true}` gives, if the line is that. */
const handshake = (line: string): Option.Option<number | undefined> => {
  const { async, asyncTimeout } = parseObject(line) ?? {}
  if (async !== true) return Option.none()
  return Option.some(typeof asyncTimeout === "number" && asyncTimeout > 0 ? asyncTimeout : undefined)
}

const deadline = ({ hook: { timeoutMs }, detached }: HookLaunch): Effect.Effect<never, HookFailure> => {
  const after = (ms: number): Effect.Effect<never, HookFailure> =>
    Effect.delay(new HookFailure({ message: `timed out after ${ms / 1000} s` }), Math.min(ms, 2 ** 31 - 1))
  const extended = Effect.flatMap(Deferred.await(detached), (ms) =>
    ms === undefined ? Effect.never : Effect.succeed(ms)
  )
  return Effect.flatMap(Effect.raceFirst(after(timeoutMs), extended), after)
}

const execute = (launch: HookLaunch): Effect.Effect<HookExit | HookFailure, never, HookRunner | Scope.Scope> =>
  Effect.gen(function* () {
    const { hook, session, payload, action, detached } = launch
    const { dialect, event, label, source } = hook
    const onFirstLine = (line: string): void => {
      const asked = dialect.traits.asyncHandshake ? handshake(line) : Option.none()
      if (Option.isSome(asked)) Deferred.unsafeDone(detached, Effect.succeed(asked.value))
    }
    const { dataDir } = source
    if (dataDir !== undefined) yield* Effect.ignore(Effect.tryPromise(() => fs.mkdir(dataDir, { recursive: true })))

    const running = (yield* HookRunner).run({
      dialect: dialect.name,
      event,
      label,
      payload,
      action,
      session,
      onFirstLine
    })
    const exit = yield* Effect.raceFirst(running, deadline(launch))
    const [first = "", ...rest] = exit.stdout.split("\n")
    if (action.type !== "command" || !dialect.traits.asyncHandshake || Option.isNone(handshake(first))) return exit
    onFirstLine(first)
    return { ...exit, stdout: rest.join("\n") }
  }).pipe(
    Effect.catchAllDefect((defect) => new HookFailure({ message: `failed: ${describeError(defect)}` })),
    Effect.merge
  )

const readResult = (run: HookRun, result: HookExit | HookFailure): HookOutcome => {
  const { read } = run.hook.dialect
  if (!(result instanceof HookFailure) || result.partial === undefined) return read(run, result)
  const begun = read(run, result.partial)
  return begun.decision === "deny" ? { ...begun, warnings: [result.message] } : read(run, result)
}

/** Text that is too long for the model goes to a file that it can read. */
const fit = ({ hook, session }: HookRun, text: string): Effect.Effect<string> => {
  const shortened = hook.dialect.shorten(text, hook)
  if (shortened === undefined) return Effect.succeed(text)
  return session.tempDir.pipe(
    Effect.map((folder) => path.join(folder, `output-${crypto.randomUUID()}.txt`)),
    // A confined command can plant links in that folder, and `wx` follows none.
    Effect.tap((file) => Effect.tryPromise(() => fs.writeFile(file, text, { flag: "wx", mode: 0o600 }))),
    Effect.matchCause({ onSuccess: shortened, onFailure: (cause) => shortened(`no file (${describeCause(cause)})`) })
  )
}

const decisionOf = ({
  decision,
  stop,
  failed,
  feedback
}: HookOutcome): "allow" | "ask" | "deny" | "stop" | "error" | "pass" =>
  decision ?? (stop !== undefined ? "stop" : feedback?.length ? "deny" : failed ? "error" : "pass")

/** Runs one hook to its end, logs the run, and tells the person what went wrong with it. */
export const runHook = (launch: HookLaunch): Effect.Effect<Ran, never, HookRunner | Notices | Scope.Scope> =>
  Effect.gen(function* () {
    const { hook, session, stderrSummaryMaxChars } = launch
    const { dialect, event: point, matcher, handler } = hook
    const label = oneLine(hook.label, 200)
    const startedAt = yield* Clock.currentTimeMillis
    let ids = { turn: session.turn, point, handlerId: "" }

    // The id is the event's own place in the log, so it is unique across plugins and resumes.
    const logStart = Effect.suspend(() => {
      ids = { ...ids, handlerId: `${dialect.name}:${point}:${session.log.length}` }
      const described = {
        ...(matcher && { matcher }),
        ...(handler.statusMessage && { statusMessage: handler.statusMessage })
      }
      return Effect.ignore(
        session.append(HookInvoked, { ...ids, dialect: dialect.name, label, source: placeOf(hook), ...described })
      )
    })
    const logEnd = (
      decision: ReturnType<typeof decisionOf> | "cancelled",
      exit?: HookExit,
      terminalSequence?: string
    ): Effect.Effect<void> =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const stderr = exit?.stderr.trim() ?? ""
        const stderrSummary =
          stderr.length > stderrSummaryMaxChars ? `${stderr.slice(0, stderrSummaryMaxChars)}…` : stderr
        const ended = {
          ...(exit && { exitCode: exit.code }),
          ...(stderrSummary !== "" && { stderrSummary }),
          ...(terminalSequence && { terminalSequence })
        }
        return Effect.ignore(session.append(HookResult, { ...ids, decision, ...ended, durationMs: now - startedAt }))
      })

    const { outcome, wakes } = yield* Effect.uninterruptible(
      Effect.gen(function* () {
        yield* logStart
        const result = yield* Effect.onInterrupt(Effect.interruptible(execute(launch)), () => logEnd("cancelled"))
        const exit = result instanceof HookFailure ? undefined : result
        const rewake = exit && dialect.rewake?.(launch, exit)
        const read = rewake ?? readResult(launch, result)
        yield* logEnd(decisionOf(read), exit, read.terminalSequence)
        return { outcome: read, wakes: rewake !== undefined }
      })
    )

    for (const warning of outcome.warnings ?? []) {
      yield* Notices.warn(
        `The ${point} hook "${oneLine(label, 100)}" (${hook.source.file}) ${warning.replace(/\.?$/, ".")}`
      )
    }
    const context = yield* Effect.forEach(outcome.context ?? [], (text) => fit(launch, text))
    const feedback = yield* Effect.forEach(outcome.feedback ?? [], (text) => fit(launch, text))
    return { outcome: { ...outcome, context, feedback }, wakes }
  }).pipe(
    Effect.withSpan("bridle.hook", {
      attributes: { "bridle.hook.event": launch.hook.event, "bridle.hook.dialect": launch.hook.dialect.name },
      captureStackTrace: false
    })
  )
