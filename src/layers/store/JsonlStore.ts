import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs"
import * as fs from "node:fs/promises"
import * as path from "node:path"
import { setImmediate } from "node:timers/promises"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import { SessionId } from "../../services/SessionEvent.js"
import {
  type Claim,
  type LogPage,
  type PartialReads,
  type SessionQuery,
  SessionStore,
  type SessionStoreService,
  type SessionSummary,
  type StoredSession,
  StoreError
} from "../../services/SessionStore.js"
import { errorCode } from "../shared/config/configFile.js"
import { cachedOnSuccess } from "../shared/effect/cachedOnSuccess.js"
import { describeError } from "../shared/text/describeError.js"
import { checkFree } from "../shared/process/descriptors.js"
import { ProcessLocks } from "../shared/process/ProcessLocks.js"
import { ChangeMarks } from "./index/ChangeMarks.js"
import type { Index } from "./index/FileIndex.js"
import { pageOf } from "./listing.js"
import { parseLog } from "./logFormat.js"
import { readPage } from "./logPages.js"
import { lastTitle, summarise, unlessUnreadable } from "./logSummary.js"
import { LogWriter } from "./LogWriter.js"
import { refuse } from "./refusals.js"

const extension = ".jsonl"

/** Each open log holds a descriptor. One more is refused while fewer than this are left, so that open sessions can work. */
const keptFree = 48

const isSessionId: (id: string) => boolean = Schema.is(SessionId)

/** Lets the event loop run now and then during many small synchronous reads. */
const mapInSlices = async <A, B>(items: ReadonlyArray<A>, each: (item: A) => B): Promise<Array<B>> => {
  const results: Array<B> = []
  for (const item of items) if (results.push(each(item)) % 32 === 0) await setImmediate()
  return results
}

/** The logs in one folder. Its methods throw; `make` turns that into the service's errors. */
class LogFolder {
  readonly folder: string
  readonly writers = new Map<string, { readonly epoch: number; readonly log: LogWriter }>()
  readonly marks: ChangeMarks
  #epochs = 0
  #locks: Promise<ProcessLocks> | undefined

  constructor(private readonly home: string) {
    this.folder = path.join(home, "sessions")
    this.marks = new ChangeMarks(path.join(home, "index", "changed"), this.folder)
  }

  get isIndexed(): boolean {
    const folder = path.join(this.home, "index")
    return existsSync(folder) && readdirSync(folder).some((name) => name.endsWith(".db"))
  }

  /** The only way from an id to a path. */
  fileOf(id: string): string {
    if (!isSessionId(id)) throw refuse("not-found", id)
    return `${this.folder}${path.sep}${id}${extension}`
  }

  #existing(id: string): string {
    const file = this.fileOf(id)
    if (!existsSync(file)) throw refuse("not-found", id)
    return file
  }

  /** Nothing is made on disk until something is written. */
  #openLocks(): Promise<ProcessLocks> {
    if (this.#locks !== undefined) return this.#locks
    mkdirSync(this.folder, { recursive: true, mode: 0o700 })
    this.#locks = ProcessLocks.open(path.join(this.home, "locks"))
    this.#locks.catch(() => (this.#locks = undefined))
    return this.#locks
  }

  async #hold(
    id: string,
    whenTaken: "exists" | "locked",
    open: () => Promise<readonly [StoredSession, LogWriter]>
  ): Promise<Claim> {
    const locks = await this.#openLocks()
    if (!(await locks.take(id))) throw refuse(whenTaken, id)
    try {
      const [{ header, events }, log] = await open()
      const epoch = ++this.#epochs
      this.writers.set(id, { epoch, log })
      return { header, events, epoch }
    } catch (error) {
      locks.release(id)
      throw error
    }
  }

  create(session: StoredSession): Promise<Claim> {
    const { id } = session.header
    const file = this.fileOf(id)
    return this.#hold(id, "exists", async () => {
      if (existsSync(file)) throw refuse("exists", id)
      checkFree(keptFree)
      return [session, this.marks.changingFolder(id, () => LogWriter.create(file, session))]
    })
  }

  claim(id: string): Promise<Claim> {
    const file = this.#existing(id)
    return this.#hold(id, "locked", async () => {
      const bytes = await fs.readFile(file)
      const parsed = Either.getOrThrowWith(parseLog(id, file, bytes), (error) => error)
      checkFree(keptFree)
      this.marks.writing(id)
      return [parsed, LogWriter.reopen(file, bytes, parsed)]
    })
  }

  async release(id: string): Promise<void> {
    const writer = this.writers.get(id)
    if (writer === undefined) return
    this.writers.delete(id)
    this.marks.written(id)
    try {
      writer.log.close()
    } finally {
      ;(await this.#locks)?.release(id)
    }
  }

  async read(id: string): Promise<StoredSession> {
    const file = this.#existing(id)
    const { header, events } = Either.getOrThrowWith(parseLog(id, file, await fs.readFile(file)), (error) => error)
    return { header, events }
  }

  async page(id: string, from: number, last: LogPage | undefined): Promise<LogPage | undefined> {
    await setImmediate()
    const file = this.#existing(id)
    return unlessUnreadable(() => readPage(id, file, from, last))
  }

  async ids(): Promise<ReadonlyArray<string>> {
    const names = await fs.readdir(this.folder).catch((error: unknown) => {
      if (errorCode(error) === "ENOENT") return []
      throw error
    })
    const ids = names.filter((name) => name.endsWith(extension)).map((name) => name.slice(0, -extension.length))
    return ids.filter(isSessionId)
  }

  async list(query: SessionQuery | undefined): Promise<ReadonlyArray<SessionSummary>> {
    const found = await mapInSlices(await this.ids(), (id) => summarise(id, this.fileOf(id)))
    const page = pageOf(
      found.filter((summary) => summary !== undefined),
      query
    )
    return mapInSlices(page, (summary) => ({
      ...summary,
      title: summary.header && lastTitle(this.fileOf(summary.id))
    }))
  }

  async delete(id: string): Promise<void> {
    this.#existing(id)
    const locks = await this.#openLocks()
    if (!(await locks.take(id))) throw refuse("locked", id)
    try {
      // Another process may have deleted it before the lock was taken.
      this.marks.changingFolder(id, () => rmSync(this.#existing(id)))
    } finally {
      this.marks.written(id)
      // With no index, nothing else would clear the mark. An index that is built later never sees this log anyway.
      if (!this.isIndexed) this.marks.clear(id)
      locks.release(id)
    }
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.writers.keys()].map((id) => this.release(id)))
    ;(await this.#locks)?.close()
  }
}

const make = (logs: LogFolder, index: Effect.Effect<Index>): SessionStoreService => {
  const failure = (sessionId: string | undefined, cause: unknown): StoreError => {
    if (cause instanceof StoreError) return cause
    const message = `The session logs in ${logs.folder} cannot be used: ${describeError(cause)}`
    return new StoreError({ reason: "unavailable", sessionId, message, cause })
  }

  const attempt = <A>(id: string | undefined, run: () => Promise<A>): Effect.Effect<A, StoreError> =>
    Effect.tryPromise({ try: run, catch: (cause) => failure(id, cause) })

  const held = (id: string, take: () => Promise<Claim>): Effect.Effect<Claim, StoreError, Scope.Scope> =>
    Effect.acquireRelease(attempt(id, take), () => Effect.ignoreLogged(attempt(id, () => logs.release(id))))

  const ask = <A>(query: (index: Index) => Effect.Effect<A, unknown>, ifNoLogs: A): Effect.Effect<A, StoreError> =>
    Effect.suspend(() => (existsSync(logs.folder) ? Effect.flatMap(index, query) : Effect.succeed(ifNoLogs))).pipe(
      Effect.mapError((cause) => failure(undefined, cause))
    )

  const outline: PartialReads["outline"] = (id) =>
    isSessionId(id)
      ? Effect.orElseSucceed(
          ask(({ outline }) => outline(id), undefined),
          () => undefined
        )
      : Effect.succeed(undefined)

  // Removes a deleted log from the index now, and not at the next query, since the index holds the conversation's text.
  const forget = (id: string): Effect.Effect<void> => Effect.ignore(Effect.when(outline(id), () => logs.isIndexed))

  const read: SessionStoreService["read"] = (id) => attempt(id, () => logs.read(id))

  /** Only a narrow listing uses the index, since a full one gains nothing. If the index fails, the logs are read. */
  const list: SessionStoreService["list"] = (query = {}) => {
    const fromLogs = attempt(undefined, () => logs.list(query))
    const isNarrow = Number.isFinite(query.limit) || (query.parent !== undefined && logs.isIndexed)
    return isNarrow
      ? Effect.orElse(
          ask(({ list }) => list(query), []),
          () => fromLogs
        )
      : fromLogs
  }

  return {
    create: (session) => held(session.header.id, () => logs.create(session)),
    claim: (id) => held(id, () => logs.claim(id)),
    append: (id, { epoch, expectedSeq }, events) =>
      Effect.try({
        try: () => {
          const writer = logs.writers.get(id)
          if (writer?.epoch !== epoch || writer.log.nextSeq !== expectedSeq) throw refuse("fenced", id)
          writer.log.append(events)
        },
        catch: (cause) => failure(id, cause)
      }),
    sync: (id) => Effect.uninterruptible(attempt(id, async () => logs.writers.get(id)?.log.sync())),
    pending: ask(({ pending }) => pending, []),
    search: (query) => ask(({ search }) => search(query), []),
    read,
    partial: { of: read, outline, page: (id, from, last) => attempt(id, () => logs.page(id, from, last)) },
    list: (query) => Effect.suspend(() => list(query)),
    delete: (id) =>
      Effect.uninterruptible(
        Effect.zipLeft(
          attempt(id, () => logs.delete(id)),
          forget(id)
        )
      )
  }
}

/** One file for each session, `<home>/sessions/<id>.jsonl`. The processes that share `home` must be on one machine. */
export const layer = (home: string): Layer.Layer<SessionStore> =>
  Layer.scoped(
    SessionStore,
    Effect.gen(function* () {
      const logs = yield* Effect.acquireRelease(
        Effect.sync(() => new LogFolder(path.resolve(home))),
        (logs) => Effect.ignoreLogged(Effect.tryPromise(() => logs.close()))
      )
      const scope = yield* Effect.scope
      // SQLite is loaded for the first query, which most runs never make.
      const index = Effect.promise(() => import("./index/FileIndex.js")).pipe(
        Effect.flatMap(({ make }) => Scope.extend(make(path.resolve(home, "index"), logs), scope)),
        cachedOnSuccess
      )
      return make(logs, index)
    })
  )
