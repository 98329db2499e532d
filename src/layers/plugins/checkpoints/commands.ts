import * as Effect from "effect/Effect"
import { checkpointRestored, checkpointsOf, type Restored, type TurnChanges } from "../../../services/Checkpoints.js"
import { pluginMessage } from "../../../services/Message.js"
import type { SessionHandle } from "../../../services/Session.js"
import { is } from "../../../services/SessionEvent.js"
import { CheckpointError } from "./changes.js"
import { returnTo, standingPrompts } from "./conversation.js"
import { describeDiff, describeGaps, describeRestoration, describeTurn, describeUnrecorded } from "./describe.js"
import { diffsOf } from "./diffs.js"
import { type Restoration, takeBack } from "./restore.js"
import { type Shadows, unsupported } from "./Shadows.js"

export type CheckpointCommand = (
  shadows: Shadows,
  session: SessionHandle,
  args: string
) => Effect.Effect<string, unknown>

const refuse = (message: string): CheckpointError => new CheckpointError({ message })

const idsOf = (turns: ReadonlyArray<TurnChanges>): Array<string> =>
  turns.flatMap(({ calls }) => calls.flatMap(({ changes }) => changes ?? []))

/** The message points out a new session, which is what a headless command without `--continue` gets. */
const noChanges = ({ log, turn }: SessionHandle, what: string): string =>
  [
    `There are no changes to ${what}${turn === 0 ? ": this is a new session" : ""}.`,
    ...describeUnrecorded(log, 0)
  ].join("\n")

const nothingChanged = (shadows: Shadows, session: SessionHandle, what: string): CheckpointError =>
  shadows.workspace.tree === undefined ? unsupported() : refuse(noChanges(session, what))

export const diff: CheckpointCommand = Effect.fnUntraced(function* (shadows, session, args) {
  const isAll = args.toLowerCase() === "all"
  if (!isAll && args !== "") return yield* refuse("Use /diff for the last turn, or /diff all for the session.")
  if (shadows.workspace.tree === undefined) return yield* unsupported()
  const { standing } = checkpointsOf(session.log)
  const turns = isAll ? standing : standing.slice(-1)
  const [first] = turns
  if (first === undefined) return noChanges(session, "show")
  const shadow = shadows.of(session)
  const changes = yield* shadow.changes(idsOf(turns))
  const { files, more } = yield* diffsOf(shadow, changes, { files: 500, characters: 200_000 })
  const sum = (key: "added" | "removed"): number => files.reduce((total, file) => total + file[key], 0)
  const count = new Set(files.map(({ path }) => path)).size + more
  const subject = isAll ? "this session" : describeTurn(session.log, first.turn)
  return [
    `Changes in ${subject}: ${count} ${count === 1 ? "file" : "files"}, +${sum("added")} -${sum("removed")}`,
    ...files.map(describeDiff),
    ...(more > 0 ? [`${more} more files are not shown.`] : []),
    ...describeGaps(session.log, turns, isAll ? 1 : first.turn)
  ].join("\n")
})

const requireRest = ({ log, status }: SessionHandle): Effect.Effect<void, CheckpointError> =>
  status === "running" ||
  log.findLast(({ type }) => type === "turn/start" || type === "turn/end")?.type === "turn/start"
    ? refuse("A turn is running or waiting for an answer. Let it finish, or stop it, first.")
    : Effect.void

/** Runs such commands one at a time and without interruption, so that the log always says what was done. */
const exclusive =
  (handler: CheckpointCommand): CheckpointCommand =>
  (shadows, session, args) =>
    Effect.suspend(() => Effect.zipRight(requireRest(session), handler(shadows, session, args))).pipe(
      Effect.uninterruptible,
      shadows.lockOf(session).withPermits(1)
    )

const untouched: Restoration = { done: [], already: new Set(), skipped: [], partly: [] }

const restoreFiles = Effect.fnUntraced(function* (
  shadows: Shadows,
  session: SessionHandle,
  ids: ReadonlyArray<string>
) {
  if (ids.length === 0) return untouched
  if (shadows.workspace.tree === undefined) return yield* unsupported()
  const confinement = yield* session.confinement
  if (confinement.mode === "read-only") {
    return yield* refuse("The sandbox is read-only, so no file can be restored. /permission changes that.")
  }
  const shadow = shadows.of(session)
  return yield* takeBack(yield* shadows.workspace.tree(confinement), shadow, yield* shadow.changes(ids))
})

interface RestorePlan extends Omit<Restored, "changes"> {
  /** The lists of changes to take back. */
  readonly ids: ReadonlyArray<string>
  /** The conversation returns to how it was just before this event. */
  readonly historyAt?: number | undefined
  /** The first line of the reply, such as "Undid" and "turn 2". */
  readonly verb: string
  readonly subject: string
  readonly forModel: string | undefined
  readonly notes: ReadonlyArray<string>
}

const carryOut = Effect.fnUntraced(function* (shadows: Shadows, session: SessionHandle, plan: RestorePlan) {
  const { action, turns, conversation, historyAt, forModel } = plan
  const restoration = yield* restoreFiles(shadows, session, plan.ids)
  const changes = shadows.of(session).keep({ changes: [...restoration.done], leftOut: [] }, true)
  // A prompt may have come while the files were being restored.
  const rewinds = historyAt !== undefined && (yield* Effect.isSuccess(requireRest(session)))
  yield* session.append(checkpointRestored, {
    action,
    turns,
    ...(changes && { changes }),
    ...(rewinds && conversation !== undefined && { conversation })
  })
  if (rewinds) yield* returnTo(session, historyAt)

  const didNothing = restoration.done.length === 0 && !rewinds
  const isPartial = restoration.skipped.length + restoration.partly.length + plan.notes.length > 0
  const news =
    forModel ?? (isPartial || !rewinds ? "The user changed which of your edits are in the files." : undefined)
  if (news !== undefined && !didNothing) {
    const lines = [news, ...describeRestoration(restoration, false), ...plan.notes]
    yield* session.inject(pluginMessage("checkpoints", `${lines.join("\n")}\nRead a file again before you edit it.`))
  }
  const next = checkpointsOf(session.log).standing.at(-1)
  const report = [
    didNothing ? `No file could be restored for ${plan.subject}.` : `${plan.verb} ${plan.subject}.`,
    ...(historyAt !== undefined && !rewinds ? ["A new turn has begun, so the conversation stays as it is."] : []),
    ...describeRestoration(restoration, true),
    ...plan.notes,
    ...(action === "undo" && !didNothing ? ["/redo puts it back."] : []),
    ...(action === "undo" && didNothing && next
      ? [`Another /undo takes back ${describeTurn(session.log, next.turn)}.`]
      : [])
  ].join("\n")
  return didNothing ? yield* refuse(report) : report
})

export const undo: CheckpointCommand = exclusive(
  Effect.fnUntraced(function* (shadows, session, args) {
    if (!/^\d*$/.test(args)) return yield* refuse("Use /undo, or /undo NUMBER to make sure of the turn.")
    const last = checkpointsOf(session.log).standing.at(-1)
    if (last === undefined) return yield* nothingChanged(shadows, session, "undo")
    const turn = describeTurn(session.log, last.turn)
    if (args !== "" && Number(args) !== last.turn) {
      return yield* refuse(
        `Nothing was undone: the next to undo is ${turn}, not turn ${args}. /rewind goes back several turns.`
      )
    }
    return yield* carryOut(shadows, session, {
      action: "undo",
      turns: [last.seq],
      ids: idsOf([last]),
      verb: "Undid",
      subject: turn,
      forModel: `The user undid the changes that you made to files in ${turn}. Do not make them again unasked.`,
      notes: describeGaps(session.log, [last], last.turn)
    })
  })
)

export const redo: CheckpointCommand = exclusive(
  Effect.fnUntraced(function* (shadows, session, args) {
    if (args !== "") return yield* refuse("/redo takes no argument.")
    const last = checkpointsOf(session.log).undone.at(-1)
    if (last === undefined) return yield* nothingChanged(shadows, session, "redo")
    const { conversation, taken, changes, seq } = last
    const wentOn = conversation !== undefined && session.log.slice(seq).some(is("turn/start"))
    const first = conversation ?? taken[0]?.turn ?? 0
    const turns = `${describeTurn(session.log, first)}${taken.some(({ turn }) => turn > first) ? " and later" : ""}`
    return yield* carryOut(shadows, session, {
      action: "redo",
      turns: last.turns,
      conversation,
      ids: changes === undefined ? [] : [changes],
      historyAt: conversation === undefined || wentOn ? undefined : seq,
      verb: "Redid",
      subject: turns,
      forModel: `The user put back what they had undone of ${turns}.`,
      notes: wentOn ? ["The conversation has gone on since, so it stays as it is."] : []
    })
  })
)

const rewindUsage = "Use /rewind NUMBER, and add files or conversation to take back only that."

const listPrompts = ({ log }: SessionHandle): string => {
  const changed = new Set(checkpointsOf(log).standing.map(({ turn }) => turn))
  const lines = standingPrompts(log).map(
    ({ turn, text }) => `${String(turn).padStart(3)}  ${text}${changed.has(turn) ? "  (changed files)" : ""}`
  )
  return lines.length === 0 ? "There is no prompt to return to." : [...lines, rewindUsage].join("\n")
}

const rewindTo: CheckpointCommand = exclusive(
  Effect.fnUntraced(function* (shadows, session, args) {
    const [, number, part = "both"] = /^(\d+)(?:\s+(files|conversation|both))?$/.exec(args.toLowerCase()) ?? []
    if (number === undefined) return yield* refuse(rewindUsage)
    const prompt = standingPrompts(session.log).find(({ turn }) => turn === Number(number))
    if (prompt === undefined) return yield* refuse(`There is no prompt ${number}. /rewind lists them.`)
    const { standing, undone } = checkpointsOf(session.log)
    const isLater = ({ turn }: TurnChanges): boolean => turn >= prompt.turn
    const later = standing.filter(isLater)
    // An /undo that could restore nothing passed over these, and what they changed is still there.
    const passedOver = undone.flatMap((each) => (each.changes === undefined ? each.taken : [])).filter(isLater)
    const taken = part === "conversation" ? [] : later
    if (part === "files" && taken.length === 0) return yield* nothingChanged(shadows, session, "undo from there on")
    const turn = describeTurn(session.log, prompt.turn)
    const rewound = taken.length === 0 ? "conversation" : part === "both" ? "files and the conversation" : part
    const forModel = {
      files: `The user undid the changes that you made to files from ${turn} on. Do not make them again unasked.`,
      conversation:
        later.length > 0 ? "Files have been changed in turns that the user took out of this conversation." : undefined
    }[part]
    return yield* carryOut(shadows, session, {
      action: "undo",
      turns: taken.map(({ seq }) => seq),
      conversation: prompt.turn,
      ids: idsOf(taken),
      historyAt: part === "files" ? undefined : prompt.seq,
      verb: `Rewound the ${rewound} to before`,
      subject: turn,
      forModel,
      notes: part === "conversation" ? [] : describeGaps(session.log, [...passedOver, ...taken], prompt.turn)
    })
  })
)

export const rewind: CheckpointCommand = (shadows, session, args) =>
  args === "" ? Effect.sync(() => listPrompts(session)) : rewindTo(shadows, session, args)
