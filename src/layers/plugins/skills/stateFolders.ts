/** Where a command's own lines may keep state: its plugin's data folder, and the part of `.claude` that is no config. */
import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { Notices } from "../../../services/Notices.js"
import type { SessionHandle } from "../../../services/Session.js"
import { entriesOf, realPathOf, statOf } from "../../shared/files/fileTree.js"
import { describeError } from "../../shared/text/describeError.js"

/** What Bridle or Claude Code would load from `.claude`. */
const loaded =
  /^(\.?(settings|mcp|launch|scheduled_tasks|keybindings)\b.*\.json|(claude|agents|loop)(\.local)?\.md|hooks|commands|skills|agents|agent-memory.*|rules|plugins|workflows|output-styles|worktrees|\.git)$/i

const maxEntries = 2_000

/** Whether this holds a script (a hook may run it) or a link (it may lead anywhere). True if too large to search. */
const holdsCode = (top: string): boolean => {
  const queue = [top]
  for (const each of queue) {
    const stats = fs.lstatSync(each, { throwIfNoEntry: false })
    if (stats === undefined) continue
    if (stats.isSymbolicLink() || queue.length > maxEntries) return true
    if (stats.isDirectory()) queue.push(...entriesOf(each).map(({ name }) => path.join(each, name)))
    else if ((stats.mode & 0o111) !== 0 || /\.(sh|bash|zsh|py|[cm]?[jt]s|rb|pl)$/.test(each)) return true
  }
  return false
}

const inside = (folder: string): Array<string> => entriesOf(folder).map(({ name }) => path.join(folder, name))

const isLoaded = (file: string): boolean => loaded.test(path.basename(file))

/** A mount can guard only what exists, so config that has appeared is renamed before anything loads it. */
const setAsideNew = (
  folder: string,
  before: ReadonlyArray<string>,
  caller: string
): Effect.Effect<void, never, Notices> =>
  Effect.forEach(
    inside(folder).filter((file) => isLoaded(file) && !before.includes(file)),
    (file) => {
      const aside = path.join(folder, `set-aside-${crypto.randomUUID().slice(0, 8)}-${path.basename(file)}.txt`)
      return Effect.try({ try: () => fs.renameSync(file, aside), catch: describeError }).pipe(
        Effect.match({ onSuccess: () => `It is now ${aside}.`, onFailure: (why) => `Remove it yourself: ${why}` }),
        Effect.flatMap((outcome) => Notices.warn(`${caller} made ${file}, which is configuration. ${outcome}`))
      )
    },
    { discard: true }
  )

/** Lets only `caller` write to the state folders, while `call` runs. This applies only under `workspace-write`. */
export const withStateOpen = <A, E>(
  call: Effect.Effect<A, E>,
  {
    session,
    caller,
    data
  }: { readonly session: SessionHandle; readonly caller: string; readonly data: string | undefined }
): Effect.Effect<A, E, Notices> =>
  Effect.gen(function* () {
    if (session.permissions.sandbox !== "workspace-write") return yield* call
    const folder = path.join(session.workspace, ".claude")
    const before = inside(folder)
    // `.claude` stays closed if it is a link, which could open any folder, or holds one, which could be replaced.
    const isPlain = realPathOf(folder) === folder && !entriesOf(folder).some((each) => each.isSymbolicLink())
    if (data !== undefined) yield* Effect.ignore(Effect.try(() => fs.mkdirSync(data, { recursive: true })))
    const state = [...(isPlain ? [folder] : []), ...(data === undefined ? [] : [realPathOf(data)])]
    yield* session.registry.sandboxPaths({
      caller,
      state: state.filter((each) => statOf(each)?.isDirectory()),
      protect: before.filter((file) => isLoaded(file) || holdsCode(file))
    })
    yield* Effect.addFinalizer(() => Effect.suspend(() => setAsideNew(folder, before, caller)))
    return yield* call
  }).pipe(Effect.scoped)
