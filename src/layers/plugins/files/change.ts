/** The steps that every writing tool shares: find the file, work out its new text, show it or write it. */
import { isUtf8 } from "node:buffer"
import * as Effect from "effect/Effect"
import type * as Either from "effect/Either"
import type { Preview } from "../../../services/Approval.js"
import type { WriteValue } from "../../../services/BuiltInTools.js"
import { isWider } from "../../../services/Permissions.js"
import { Session } from "../../../services/Session.js"
import type { Settings } from "../../../services/Settings.js"
import type { Shell } from "../../../services/Shell.js"
import { type Rendered, ToolError } from "../../../services/Tool.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { abridged } from "../../shared/text/clip.js"
import { isDenied, locateToWrite, maxPathLength, type Place } from "../../shared/files/access.js"
import { explain } from "../../shared/files/explain.js"
import { currentWorkspace } from "../../shared/files/workspace.js"
import { hunksOf, unifiedDiff } from "../../shared/text/diff.js"
import { openFile, openIfThere } from "./openFile.js"
import { checkKnown, inStyleOf } from "./overwrite.js"
import { digestOf, modelsKnowledge, type Seen } from "./seen.js"

/** `changed` refuses a file that changed since the model read it. `unread` also refuses one that it never read. */
export type WriteGuard = "off" | "changed" | "unread"

export interface FileChange<Made> {
  readonly path: string
  /** `edit` needs a UTF-8 file, `create` needs there to be none, and `overwrite` takes what it finds. */
  readonly kind: "edit" | "create" | "overwrite"
  /** What an `overwrite` by the model checks. Either guard also keeps the file's encoding and line ends. */
  readonly guard?: WriteGuard
  readonly escalates: boolean
  readonly maxBytes: number
  readonly make: (before: string, name: string) => Either.Either<Made, ToolError>
  /** Where `path` led when it was first followed. */
  reached?: string
}

/** Gives a call's preview and its run one Change, so that a link made in between cannot move an approved write. */
export const oncePerCall = <Args extends object, Made>(
  make: (args: Args) => FileChange<Made>
): ((args: Args) => FileChange<Made>) => {
  const changes = new WeakMap<Args, FileChange<Made>>()
  return (args) => {
    const change = changes.get(args) ?? make(args)
    changes.set(args, change)
    return change
  }
}

export const defaultMaxBytes: number = 32 * 1024 * 1024

interface NewText {
  readonly after: string
}

export type Changed<Made> = Made &
  WriteValue & { readonly name: string; readonly isPrivate: boolean; readonly seen: Seen }

type Needs = Shell | Settings | ToolCall | Session

const load = Effect.fnUntraced(function* (place: Place, { kind, maxBytes }: FileChange<unknown>, needsText: boolean) {
  const file = yield* kind === "edit" ? openFile(place) : openIfThere(place)
  if (file === undefined) return undefined
  const refuse = (code: string, why: string): ToolError => new ToolError({ code, message: `${place.name} ${why}.` })
  if (kind === "create")
    return yield* refuse("ALREADY_EXISTS", "exists already. FileChange it with str_replace or insert")
  if (file.size > maxBytes) {
    return yield* refuse(
      "FILE_TOO_LARGE",
      `has ${file.size} bytes, and the limit is ${maxBytes}. FileChange it with bash`
    )
  }
  const bytes = yield* file.bytes
  if (needsText && (!isUtf8(bytes) || bytes.includes(0))) {
    return yield* refuse("NOT_UTF8", "is not UTF-8 text, so this would damage it. FileChange it with bash")
  }
  return { version: file.version, text: bytes.toString() }
})

const plan = Effect.fnUntraced(function* <Made extends NewText>(change: FileChange<Made>) {
  const place = yield* locateToWrite(change.path, change.escalates)
  if ((change.reached ??= place.path) !== place.path) {
    const message = `${change.path} now leads to another file than the one that was approved. Nothing was written.`
    return yield* new ToolError({ code: "PATH_CHANGED", message })
  }
  const { path, name, hostPath } = place
  const { guard = "off" } = change
  const knownOf = guard === "off" ? undefined : yield* modelsKnowledge
  const old = yield* load(place, change, change.kind === "edit" || knownOf !== undefined)
  const before = old?.text ?? ""
  if (knownOf !== undefined && old !== undefined) {
    // The model cannot read a hidden file, so it need not have. The person who approves sees all that is replaced.
    const mustHaveRead = guard === "unread" && !(yield* isOutOfSight(change.path))
    yield* checkKnown({ name, text: before }, knownOf(name), mustHaveRead)
  }
  const made = yield* change.make(before, name)
  const after = knownOf === undefined ? made.after : inStyleOf(before, made.after)
  const file = { name, sha256: digestOf(after) }
  const changed: Changed<Made> = {
    ...made,
    path,
    name,
    before: old?.text ?? null,
    after,
    hunks: yield* hunksOf(before, after),
    isPrivate: path !== hostPath,
    seen: change.kind === "edit" ? { by: "edit", ...file, before: digestOf(before) } : { by: "write", ...file }
  }
  return { place, old, changed }
})

export const applyChange = <Made extends NewText>(
  change: FileChange<Made>
): Effect.Effect<Changed<Made>, ToolError, Needs> =>
  Effect.gen(function* () {
    const { place, old, changed } = yield* plan(change)
    const workspace = yield* currentWorkspace
    yield* workspace
      .write(place, Buffer.from(changed.after), { ifVersion: old?.version ?? null })
      .pipe(Effect.mapError((error) => explain(place, error)))
    return changed
  })

const diffOf = ({ name, before, hunks }: Changed<unknown>): string => unifiedDiff(name, before === null, hunks)

/** Whether the call asks for a wider mode, and the file is out of the session's own sight. */
const isOutOfSight = Effect.fnUntraced(function* (given: string) {
  const confinement = yield* (yield* ToolCall).confinement
  const { sandbox } = (yield* Session).permissions
  if (!isWider(confinement.mode, sandbox) || given.length > maxPathLength) return false
  const { access, path, hostPath } = yield* (yield* currentWorkspace).locate(given, {
    ...confinement,
    mode: "read-only"
  })
  return access === "hidden" || (confinement.mode === "danger-full-access" && path !== hostPath)
})

/** Whether the model may see the file's content. Permission to change a file is not permission to read it. */
export const mayShow = (given: string): Effect.Effect<boolean, never, Shell | ToolCall | Session> =>
  Effect.zipWith(isOutOfSight(given), isDenied("read", given), (isHidden, isRefused) => !isHidden && !isRefused)

/**
 * If the preview of a change to a hidden file fails, the person is shown `asked`: the change as the arguments give it.
 * The error would reach the model before anyone is asked, and "no match" would let it guess the file's content.
 */
export const previewChange = <Made extends NewText>(
  change: FileChange<Made>,
  asked: { readonly old: string; readonly new: string }
): Effect.Effect<Preview, ToolError, Needs> =>
  plan(change).pipe(
    Effect.map(({ changed }): Preview => ({ kind: "diff", title: changed.name, text: diffOf(changed) })),
    Effect.catchAll((error) =>
      Effect.if(isOutOfSight(change.path), {
        onFalse: () => Effect.fail(error),
        onTrue: () =>
          Effect.map(hunksOf(asked.old, asked.new), (hunks): Preview => ({
            kind: "diff",
            title: change.path,
            text: unifiedDiff(change.path, false, hunks)
          }))
      })
    )
  )

const loggedDiffBytes = 32 * 1024

export const renderChange = (
  changed: Changed<unknown>,
  summary: string,
  lines: ReadonlyArray<string> = []
): Rendered => {
  const privacy = changed.isPrivate ? " This /tmp is the session's own, and goes when it ends." : ""
  return {
    content: [summary + privacy, ...lines].join("\n"),
    meta: {
      path: changed.path,
      seen: changed.seen,
      diff: abridged(diffOf(changed), loggedDiffBytes)
    }
  }
}
