import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import { removeKeptFolder } from "../../../layers/sessions/TempFolder.js"
import { resolveLinks } from "../../../layers/shared/files/realPath.js"
import { outlineAfter } from "../../../layers/shared/log/outline.js"
import { foldPages } from "../../../layers/shared/log/pages.js"
import { awaitsSomeone } from "../../../layers/shared/log/pendingIn.js"
import { queueOf } from "../../../layers/shared/log/queueOf.js"
import { workspaceKey } from "../../../layers/shared/process/workspaceState.js"
import { describeCause, describeError } from "../../../layers/shared/text/describeError.js"
import { type AttachmentError, Attachments } from "../../../services/Attachments.js"
import { ConfigError } from "../../../services/ConfigError.js"
import type { SessionOutline } from "../../../services/Outline.js"
import { Sessions, type FullSessionsService } from "../../../services/Sessions.js"
import { servedSessions } from "../../../layers/shared/log/servedSessions.js"
import { SessionStore, type SessionSummary, StoreError } from "../../../services/SessionStore.js"
import { Settings } from "../../../services/Settings.js"
import { type WebhookError, Webhooks } from "../../../services/Webhooks.js"
import { imagesIn, unshown } from "./images.js"
import { pruneCheckpoints, removeOrphans } from "./leftovers.js"

export interface Options {
  /** A session goes when neither it nor any of its subagents has logged anything for this long. At least 1. */
  readonly olderThanDays: number
  /** Finds what would go, and deletes nothing. */
  readonly dryRun?: boolean | undefined
  /** The ids of sessions that must stay. It is run once the old ones are known. */
  readonly spare?: Effect.Effect<Iterable<string>, WebhookError> | undefined
}

export interface Pruned {
  /** The ids of the deleted sessions, including subagents. */
  readonly deleted: ReadonlyArray<string>
  /** Old sessions that stay, each with its subagents. */
  readonly spared: ReadonlyArray<{ readonly id: string; readonly reason: "waiting" | "open" | "damaged" }>
  readonly images: number
  /** Why the images were kept: a log could not be read, so it may still refer to them. */
  readonly imagesKept?: string | undefined
}

export type Requirements = Sessions | SessionStore | Attachments | Settings
export type PruneError = ConfigError | StoreError | AttachmentError | WebhookError

type Reason = Pruned["spared"][number]["reason"]

/** Groups each session with all subagents below it, parents first. A subagent whose parent is gone starts a group. */
const familiesOf = (all: ReadonlyArray<SessionSummary>): Array<Array<SessionSummary>> => {
  const children = new Map(all.map(({ id }): [string, Array<SessionSummary>] => [id, []]))
  const heads: Array<SessionSummary> = []
  for (const summary of all) {
    const { origin, parentSession = "" } = summary.header ?? {}
    const siblings = origin === "subagent" ? children.get(parentSession) : undefined
    ;(siblings ?? heads).push(summary)
  }
  const familyOf = (head: SessionSummary): Array<SessionSummary> => [
    head,
    ...(children.get(head.id) ?? []).flatMap(familyOf)
  ]
  return heads.map(familyOf)
}

/** What an old log holds that matters here. */
interface Contents {
  readonly id: string
  readonly updatedAt: number
  readonly outline: SessionOutline | undefined
  readonly images: ReadonlyArray<string>
}

const contentsOf = (sessions: FullSessionsService, id: string): Effect.Effect<Contents, StoreError> =>
  foldPages<Contents>(
    sessions,
    id,
    { id, updatedAt: 0, outline: undefined, images: [] },
    (sum, { header, events }) => ({
      id,
      updatedAt: events.at(-1)?.time ?? sum.updatedAt,
      outline: outlineAfter(header, events, sum.outline),
      images: sum.images.concat(imagesIn(events))
    })
  )

/**
 * Whether a request, or a person's answer or message, is outstanding. A plugin's queued notice does not count, and nor
 * does a request that expired earlier than `before`.
 */
const isWaiting = (
  sessions: FullSessionsService,
  { id, outline }: Contents,
  before: number
): Effect.Effect<boolean, StoreError> => {
  if (outline === undefined) return Effect.succeed(false)
  const requests = outline.pending.requests.filter(({ waiting }) => waiting.expiresAt >= before)
  if (awaitsSomeone({ ...outline.pending, requests })) return Effect.succeed(true)
  if (outline.queued.length === 0) return Effect.succeed(false)
  return Effect.map(sessions.read(id), (stored) =>
    queueOf(stored).some(({ message }) => message.source.kind === "user")
  )
}

/** `undefined` for a session that someone else has deleted meanwhile. */
const reasonOf = (error: StoreError): Effect.Effect<Reason | undefined, StoreError> => {
  if (error.reason === "not-found") return Effect.succeed(undefined)
  return error.reason === "locked"
    ? Effect.succeed("open")
    : error.reason === "damaged"
      ? Effect.succeed("damaged")
      : error
}

const checkDays = (days: number): Effect.Effect<void, ConfigError> =>
  Number.isFinite(days) && days >= 1
    ? Effect.void
    : new ConfigError({ field: "olderThanDays", problem: "Give a number of days, 1 or more." })

/** For each workspace key, when the oldest of the `staying` sessions in that workspace was created. */
const beginnings = Effect.fnUntraced(function* (
  sessions: FullSessionsService,
  staying: ReadonlyArray<SessionSummary>,
  before: number
) {
  const keys = new Map<string, string>()
  const since = new Map<string, number>()
  for (const { id, header } of staying) {
    if (header === undefined) continue
    const moved = header.createdAt < before ? yield* Effect.option(sessions.outline(id)) : Option.none()
    for (const folder of [header.cwd, ...Option.toArray(moved).map(({ workspace }) => workspace)]) {
      if (!keys.has(folder)) keys.set(folder, resolveLinks(folder))
      const key = workspaceKey(keys.get(folder) ?? folder, header.owner)
      since.set(key, Math.min(header.createdAt, since.get(key) ?? Infinity))
    }
  }
  return since
})

/**
 * Deletes every owner's old sessions, with their images, checkpoints and saved tool output. It keeps a session that is
 * open or waiting, or that an unfinished webhook delivery will run in, if `Webhooks` is in the context.
 */
export const prune = ({
  olderThanDays,
  dryRun = false,
  spare
}: Options): Effect.Effect<Pruned, PruneError, Requirements> =>
  Effect.gen(function* () {
    yield* checkDays(olderThanDays)
    const [sessions, store, { remove }, { home }] = yield* Effect.all([
      servedSessions,
      SessionStore,
      Attachments,
      Settings
    ])
    const started = yield* Clock.currentTimeMillis
    const before = started - Duration.toMillis(Duration.days(olderThanDays))
    const all = yield* sessions.list({ subagents: true })
    const spared: Array<Pruned["spared"][number]> = []
    const keep = (id: string, reason: Reason | undefined): void => void (reason && spared.push({ id, reason }))

    const old: Array<{ readonly id: string; readonly logs: ReadonlyArray<Contents> }> = []
    for (const family of familiesOf(all)) {
      const id = family[0]?.id
      if (id === undefined || family.some(({ updatedAt }) => updatedAt >= before)) continue
      yield* Effect.gen(function* () {
        const logs = yield* Effect.forEach(family, (each) => contentsOf(sessions, each.id))
        if (yield* Effect.exists(logs, (log) => isWaiting(sessions, log, before))) keep(id, "waiting")
        else if (logs.every(({ updatedAt }) => updatedAt < before)) old.push({ id, logs })
      }).pipe(Effect.catchAll((error) => Effect.map(reasonOf(error), (why) => keep(id, why))))
    }

    // The slow search comes before any deletion, since only the old logs say which images to look for.
    const going = new Set(old.flatMap(({ logs }) => logs.map(({ id }) => id)))
    const shown = remove ? old.flatMap(({ logs }) => logs.flatMap(({ images }) => images)) : []
    const others = all.map(({ id }) => id).filter((id) => !going.has(id))
    let imagesKept: string | undefined
    const unshownIn = (images: Iterable<string>, ids: Iterable<string>): Effect.Effect<ReadonlySet<string>> =>
      Effect.catchAll(unshown(sessions, images, ids), ({ message }) =>
        Effect.sync(() => ((imagesKept = message), new Set<string>()))
      )
    let images = yield* unshownIn(shown, others)

    const webhooks = Option.getOrUndefined(yield* Effect.serviceOption(Webhooks))
    const needed = new Set([...(spare ? yield* spare : []), ...(yield* webhooks?.sessionsInUse ?? Effect.succeed([]))])
    const deleted = new Set<string>()
    // Deletes through the store, which refuses an open session. `Sessions.delete` would close that session instead.
    const deleteFamily = Effect.fnUntraced(function* ({ id: head, logs }: (typeof old)[number]) {
      for (const { id, outline } of logs) {
        if (needed.has(id)) return keep(head, "waiting")
        if (Option.isSome(yield* sessions.get(id))) return keep(head, "open")
        if ((yield* sessions.page(id, { from: outline?.nextSeq ?? 0 })).events.length > 0) return
      }
      for (const { id } of logs) {
        if (!dryRun) yield* Effect.zipRight(store.delete(id), removeKeptFolder(home, id))
        deleted.add(id)
      }
    })
    const removeImages = Effect.gen(function* () {
      const now = images.size === 0 ? [] : yield* sessions.list({ subagents: true })
      const unseen = now.filter(({ id, updatedAt }) => !deleted.has(id) && (going.has(id) || updatedAt >= started))
      images = yield* unshownIn(
        images,
        unseen.map(({ id }) => id)
      )
      if (remove && !dryRun) yield* Effect.forEach(images, (image) => remove(image), { discard: true })
    })
    // Even if interrupted, remove the images of the sessions deleted so far, since no later run could find them.
    yield* Effect.uninterruptibleMask((restore) =>
      Effect.forEach(
        old,
        (family) =>
          Effect.uninterruptible(
            Effect.catchAll(deleteFamily(family), (error) => Effect.map(reasonOf(error), (why) => keep(family.id, why)))
          ),
        { discard: true }
      ).pipe(
        restore,
        Effect.exit,
        Effect.flatMap((exit) => Effect.zipRight(removeImages, exit))
      )
    )

    if (home !== undefined && !dryRun) {
      const staying = (yield* sessions.list({ subagents: true })).filter(({ id }) => !deleted.has(id))
      const since = yield* beginnings(sessions, staying, before)
      yield* Effect.tryPromise({
        try: async () => {
          await removeOrphans(home, new Set(staying.map(({ id }) => id)), before)
          await pruneCheckpoints(home, since, before)
        },
        catch: (cause) => {
          const message = `${deleted.size} sessions were deleted, but not all their files: ${describeError(cause)}`
          return new StoreError({ reason: "unavailable", message, cause })
        }
      })
    }
    return { deleted: [...deleted], spared, images: images.size, imagesKept }
  })

/** Prunes a minute after it is built, and then every six hours. It logs what it did, and goes on after a failure. */
export const layer = (options: Omit<Options, "dryRun">): Layer.Layer<never, ConfigError, Requirements> =>
  Layer.scopedDiscard(
    Effect.zipRight(
      checkDays(options.olderThanDays),
      prune(options).pipe(
        Effect.flatMap(({ deleted, spared, images, imagesKept }) =>
          Effect.annotateLogs((imagesKept ? Effect.logWarning : Effect.logInfo)("sessions pruned"), {
            deleted: deleted.length,
            spared: spared.length,
            images,
            imagesKept
          })
        ),
        Effect.catchAllCause((cause) =>
          Effect.annotateLogs(Effect.logWarning("sessions not pruned"), { reason: describeCause(cause) })
        ),
        Effect.repeat(Schedule.spaced("6 hours")),
        Effect.delay("1 minute"),
        Effect.interruptible,
        Effect.forkScoped
      )
    )
  )
