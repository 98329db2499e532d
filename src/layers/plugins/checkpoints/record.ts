/** Looks at the files just before a call runs and just after. So what changes while it waits for approval is not its doing. */
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { CallDisplay, ToolKind } from "../../../services/CallDisplay.js"
import { type CallChanges, checkpointChanged, checkpointsOf, checkpointSummary } from "../../../services/Checkpoints.js"
import type { PointInput } from "../../../services/ExtensionPoints.js"
import { Notices } from "../../../services/Notices.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import { is, type SessionEvent } from "../../../services/SessionEvent.js"
import type { Outcome } from "../../../services/Tool.js"
import type { WorkspaceTree } from "../../../services/WorkspaceTree.js"
import { isInside } from "../../shared/files/realPath.js"
import { describeCause } from "../../shared/text/describeError.js"
import { compare, type Difference, movedInSince } from "./compare.js"
import { diffsOf } from "./diffs.js"
import type { Shadow } from "./Shadow.js"
import type { Shadows } from "./Shadows.js"
import { lookAt, pacer } from "./snapshot.js"

/** Kinds of tool that need no snapshot. `think` covers subagents, whose own calls are recorded one by one. */
const changesNothing: ReadonlyArray<ToolKind | undefined> = ["read", "search", "fetch", "think"]

/** These change only the file that they name. */
const fileTools = ["write", "edit", "str_replace_editor"]

const mostLeftOut = 20

/** The most files that are watched while hooks run, since each is read before and after every run. */
const mostReworked = 1000

/** A subagent's changes belong to the turn of the person's own session. */
const topOf = (session: SessionHandle): SessionHandle => (session.parent ? topOf(session.parent) : session)

const displayOf = (log: ReadonlyArray<SessionEvent>, callId: string): CallDisplay | undefined => {
  const logged = log.findLast(
    (event) => (is(event, "tool/call") || is(event, "tool/rewritten")) && event.data.callId === callId
  )
  return logged && (is(logged, "tool/call") || is(logged, "tool/rewritten")) ? logged.data.display : undefined
}

/** Running it looks at the files before a call. The Effect that it gives looks again, and finds the difference. */
type Watch = Effect.Effect<Effect.Effect<Difference & { readonly committed?: boolean }, unknown>, unknown>

const watchAll = (shadows: Shadows, session: SessionHandle): Watch =>
  Effect.gen(function* () {
    const [shadow, source] = [shadows.of(session), yield* shadows.sourceOf(session)]
    const turn = `${topOf(session).id} ${topOf(session).turn}`
    const before = yield* shadow.snapshot(source, turn)
    return Effect.map(shadow.snapshot(source, turn, before), (after) => ({
      ...compare("", before.root, after.root, { changes: [], leftOut: [] }, movedInSince(before)),
      committed: before.head !== after.head
    }))
  })

const watchPaths = ({ objects, limits }: Shadow, tree: WorkspaceTree, names: ReadonlyArray<string>): Watch => {
  const pace = pacer()
  const look = Effect.forEach(names, (name) => Effect.tap(lookAt(tree, objects, limits, name), pace))
  return Effect.map(look, (before) =>
    Effect.map(look, (after) =>
      names.reduce<Difference>((found, name, at) => compare(name, before[at], after[at], found), {
        changes: [],
        leftOut: []
      })
    )
  )
}

const watchFile = (shadows: Shadows, session: SessionHandle, given: string): Watch =>
  Effect.gen(function* () {
    const { tree } = yield* shadows.sourceOf(session)
    const place = yield* shadows.workspace.locate(given, { ...(yield* session.confinement), mode: "read-only" })
    if (!isInside(tree.root, place.path)) {
      const version = Effect.orElseSucceed(shadows.workspace.stat(place), () => undefined)
      const before = yield* version
      // Changes to the session's own temporary files are not reported.
      const isNews = place.path === place.hostPath
      return Effect.map(version, (after) => ({
        changes: [],
        leftOut: isNews && before?.version !== after?.version ? [place.path] : []
      }))
    }
    const parts = path.relative(tree.root, place.path).split("/")
    // Also watch the folders above the file, since the tool may create them.
    const names = parts.map((_, index) => parts.slice(0, index + 1).join("/"))
    return yield* watchPaths(shadows.of(session), tree, names)
  })

const warn = (text: string): Effect.Effect<void, never, Notices> => Notices.warn(`checkpoints: ${text}`)

/** The person is warned once for each cause, and it is logged once a turn. */
const recordFailure = (session: SessionHandle, failure: string): Effect.Effect<void, unknown, Notices> =>
  Effect.gen(function* () {
    const last = session.log.findLast(checkpointChanged.is)?.data
    if (last?.failure !== failure) yield* warn(`No snapshot was taken, so /undo will not cover this call. ${failure}`)
    if (last?.failure === failure && last.turn === session.turn) return
    yield* session.append(checkpointChanged, { turn: session.turn, failure })
  })

const tidy = (shadows: Shadows, session: SessionHandle): Effect.Effect<void, never, Notices> =>
  Effect.catchAllCause(shadows.of(session).tidy(), (cause) =>
    warn(`Old snapshots could not be cleared. ${describeCause(cause)}`)
  )

/** Looks at the files now. The Effect that it gives looks again, and logs the difference. */
const startRecording = (
  shadows: Shadows,
  session: SessionHandle,
  watch: Watch
): Effect.Effect<Effect.Effect<void, never, Notices>> =>
  Effect.gen(function* () {
    const top = topOf(session)
    yield* shadows.lockOf(top).withPermits(1)(Effect.void)
    const second = yield* Effect.either(shadows.inTime(watch))

    const describe = (found: Effect.Effect.Success<Effect.Effect.Success<Watch>>): Omit<CallChanges, "turn"> => {
      const changes = shadows.of(session).keep(found)
      return {
        ...(changes && { changes }),
        ...(found.leftOut.length > 0 && { leftOut: found.leftOut.slice(0, mostLeftOut) }),
        ...(found.committed && { committed: true })
      }
    }
    return Effect.flatMap(second, (look) => shadows.inTime(Effect.map(look, describe))).pipe(
      Effect.matchEffect({
        onFailure: ({ message }) => recordFailure(top, message),
        onSuccess: (data) =>
          Object.keys(data).length === 0 ? Effect.void : top.append(checkpointChanged, { turn: top.turn, ...data })
      }),
      // The error can be ignored here, since the turn fails anyway if its log cannot be stored.
      Effect.ignore,
      Effect.tap(() => (shadows.of(session).hasGrown ? tidy(shadows, session) : Effect.void))
    )
  })

export const recordCall = (
  shadows: Shadows,
  { call, next, sandbox }: PointInput<"tools/execute">
): Effect.Effect<Outcome | undefined, never, Session | Notices> =>
  Effect.gen(function* () {
    const cannotWrite = call.access === "read" || (call.access === "confined" && sandbox === "read-only")
    if (cannotWrite || shadows.workspace.tree === undefined) return undefined
    const session = yield* Session
    const display = displayOf(session.log, call.callId)
    if (changesNothing.includes(display?.kind)) return undefined

    const [file] = fileTools.includes(call.name) && display?.paths?.length === 1 ? display.paths : []
    const watch = file === undefined ? watchAll(shadows, session) : watchFile(shadows, session, file)
    return yield* Effect.ensuring(next, yield* startRecording(shadows, session, watch))
  })

/**
 * What a hook does to a file that the turn changed is the turn's too. Otherwise a formatter would make every file look
 * like one that the person has edited since. No other file is looked at, since a hook may run for minutes.
 */
export const recordRework = (
  shadows: Shadows
): Effect.Effect<Effect.Effect<void> | undefined, never, Session | Notices> =>
  Effect.gen(function* () {
    const [session, notices] = [yield* Session, yield* Effect.context<Notices>()]
    const [shadow, { log, turn }] = [shadows.of(session), topOf(session)]
    if (log.findLast(checkpointChanged.is)?.data.turn !== turn) return undefined
    const latest = checkpointsOf(log).standing.at(-1)
    if (latest?.turn !== turn) return undefined
    const watch = Effect.gen(function* () {
      const changes = yield* shadow.changes(latest.calls.map(({ changes }) => changes))
      const names = changes.flatMap(({ path, after }) => (after?.kind === "file" ? path : []))
      const { tree } = yield* shadows.sourceOf(session)
      return yield* watchPaths(shadow, tree, [...new Set(names.reverse())].slice(0, mostReworked))
    })
    return Effect.provide(yield* startRecording(shadows, session, watch), notices)
  })

/** Logs the turn's diff for front ends, and keeps the shadow within its limits. */
export const recordTurn = (shadows: Shadows, turn: number): Effect.Effect<void, never, Session | Notices> =>
  Effect.gen(function* () {
    const session = yield* Session
    if (session.parent !== undefined) return
    const shadow = shadows.of(session)
    if (session.log.findLast(checkpointChanged.is)?.data.turn === turn) {
      const ids =
        checkpointsOf(session.log)
          .standing.at(-1)
          ?.calls.map(({ changes }) => changes) ?? []
      yield* shadow.changes(ids).pipe(
        Effect.flatMap((changes) => diffsOf(shadow, changes, { files: 100, characters: 48_000 })),
        Effect.flatMap((diffs) => session.append(checkpointSummary, { turn, ...diffs })),
        Effect.catchAllCause((cause) => warn(`The turn's changes could not be listed. ${describeCause(cause)}`))
      )
    }
    if (shadow.objects.written > 0) yield* tidy(shadows, session)
  })

const crashFailure = "Bridle stopped while a call was running."

/**
 * A call that was running when the process died never got its second look. Logging that keeps `/undo` from passing
 * over its turn, and taking back an earlier one in its place.
 */
export const recordCrash = (shadows: Shadows): Effect.Effect<void, unknown, Session | Notices> =>
  Effect.gen(function* () {
    const session = yield* Session
    if (session.parent !== undefined || shadows.workspace.tree === undefined) return
    const { log, turn } = session
    const events = log.slice(Math.max(0, log.findLastIndex(is("turn/start"))))
    const end = events.find(is("turn/end"))
    if (end !== undefined && end.data.reason.kind !== "interrupted") return
    const cut = events.findLast((event) => {
      if (!is(event, "tool/result") || event.data.error?.code !== "ABORTED") return false
      const kind = displayOf(events, event.data.message.callId)?.kind
      return kind === "think" || !changesNothing.includes(kind)
    })
    const isLogged = (event: SessionEvent): boolean =>
      checkpointChanged.is(event) && event.data.failure === crashFailure
    if (cut === undefined || log.slice(cut.seq).some(isLogged)) return
    yield* session.append(checkpointChanged, { turn, failure: crashFailure })
    if (end !== undefined) yield* recordTurn(shadows, turn)
  })
