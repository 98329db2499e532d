import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { WorkspaceError } from "../../../services/Workspace.js"
import { entriesOf, statOf } from "../../shared/files/fileTree.js"
import { PathChange, CheckpointError } from "./changes.js"
import type { Difference } from "./compare.js"
import type { CheckpointLimits } from "./limits.js"
import { ObjectStore, writeWhole } from "./ObjectStore.js"
import { idsIn, type SnapshotEntry, type TreeSnapshot, type VisibleTree, takeSnapshot } from "./snapshot.js"

const day = 24 * 60 * 60 * 1000

const nodeFields = {
  name: Schema.String,
  kind: Schema.Literal("file", "folder", "link", "other"),
  mode: Schema.Number,
  size: Schema.Number,
  // JSON writes NaN as null.
  stamp: Schema.transform(Schema.NullOr(Schema.Number), Schema.Number, {
    decode: (stamp) => stamp ?? NaN,
    encode: (stamp) => stamp
  }),
  inode: Schema.Number,
  id: Schema.optional(Schema.String),
  rules: Schema.optional(Schema.String)
}

const StoredEntry: Schema.Schema<SnapshotEntry, StoredEntry> = Schema.Struct({
  ...nodeFields,
  children: Schema.optional(Schema.Array(Schema.suspend(() => StoredEntry)))
})
interface StoredEntry extends Omit<SnapshotEntry, "stamp" | "children"> {
  readonly stamp: number | null
  readonly children?: ReadonlyArray<StoredEntry> | undefined
}

const DiskUse = Schema.Struct({ bytes: Schema.Number, prunedAt: Schema.Number })

const decode = <A, I>(schema: Schema.Schema<A, I>, bytes: Buffer | undefined): A | undefined =>
  bytes && Option.getOrUndefined(Schema.decodeOption(Schema.parseJson(schema))(bytes.toString()))

/** Both of a shadow's JSON files only save work, so one that is missing or damaged is made again. */
const readJson = <A, I>(schema: Schema.Schema<A, I>, file: string): A | undefined =>
  decode(schema, statOf(file)?.isFile() ? fs.readFileSync(file) : undefined)

/** One workspace's shadow repository: the saved contents, the lists of changes, and the last snapshot. */
export class Shadow {
  readonly objects: ObjectStore
  readonly #one = Effect.unsafeMakeSemaphore(1)
  #last: SnapshotEntry | undefined
  /**
   * Identifies the shadow's folder. If it changes, the folder was removed, with all the contents that `#last` names.
   */
  #birth: string | undefined
  #listedIn: string | undefined
  #files = 0
  #unindexed = 0
  #tooLarge: { readonly error: CheckpointError; readonly until: number } | undefined

  constructor(
    private readonly folder: string,
    readonly limits: CheckpointLimits
  ) {
    this.objects = new ObjectStore(path.join(folder, "objects"))
  }

  /**
   * For the snapshot after a call, pass the one from before the call as `after`. The first snapshot of each `turn`
   * lists every folder again, since some file systems do not update a folder's time when its entries change.
   */
  snapshot(
    source: VisibleTree,
    turn: string,
    after?: TreeSnapshot
  ): Effect.Effect<TreeSnapshot, WorkspaceError | CheckpointError> {
    return Effect.gen(this, function* () {
      if (this.#tooLarge && Date.now() < this.#tooLarge.until) return yield* this.#tooLarge.error
      fs.mkdirSync(path.join(this.folder, "objects"), { recursive: true, mode: 0o700 })
      const birth = this.#identify()
      if (birth !== this.#birth) this.#last = readJson(StoredEntry, path.join(this.folder, "index.json"))
      const last = after && birth === this.#birth ? after.root : this.#last
      this.#birth = birth
      const { snapshot, files, read } = yield* Effect.tapErrorTag(
        takeSnapshot(source, this.objects, this.limits, {
          last,
          follows: after !== undefined,
          relists: turn !== this.#listedIn
        }),
        "CheckpointError",
        (error) => Effect.sync(() => (this.#tooLarge = { error, until: Date.now() + 60_000 }))
      )
      this.#last = snapshot.root
      this.#listedIn = turn
      this.#files = files
      this.#unindexed += read
      return snapshot
    }).pipe(this.#one.withPermits(1))
  }

  #identify(): string {
    const file = path.join(this.folder, "id")
    if (!fs.existsSync(file)) writeWhole(file, crypto.randomUUID())
    return fs.readFileSync(file, "utf8")
  }

  /** Gives the list's id. A change whose earlier content is gone counts as left out. */
  keep({ changes, leftOut }: Difference, durable = false): string | undefined {
    const whole = changes.filter(({ path, before, after }) => {
      if (after?.id) this.objects.touch(after.id)
      const isWhole = !before?.id || this.objects.touch(before.id)
      if (!isWhole) leftOut.push(path)
      return isWhole
    })
    return whole.length === 0 ? undefined : this.objects.put(Buffer.from(JSON.stringify(whole)), durable)
  }

  changes(ids: ReadonlyArray<string | undefined>): Effect.Effect<Array<PathChange>, CheckpointError> {
    const message =
      "That checkpoint is no longer stored. It has expired, or was taken on another machine or in another folder."
    return Effect.suspend(() => {
      const lists = ids.map((id) => (id === undefined ? [] : decode(Schema.Array(PathChange), this.objects.get(id))))
      return lists.includes(undefined)
        ? new CheckpointError({ message })
        : Effect.succeed(lists.flatMap((list) => list ?? []))
    })
  }

  /** Enough was added that the limits should not wait for the turn's end. */
  get hasGrown(): boolean {
    return this.objects.written > this.limits.maxBytes / 10
  }

  /** Holds this shadow and its neighbours to the limits, and stores the last snapshot if that saves the next process work. */
  tidy(): Effect.Effect<void> {
    return Effect.promise(async () => {
      if (!fs.existsSync(this.folder)) return
      const { maxBytes, maxAgeDays } = this.limits
      const [now, file] = [Date.now(), path.join(this.folder, "usage.json")]
      const stored = readJson(DiskUse, file)
      let { bytes, prunedAt } = stored ?? { bytes: 0, prunedAt: now }
      bytes += this.objects.written
      const isDue = bytes > maxBytes || now - prunedAt > day
      const sweeps = isDue || stored === undefined || this.hasGrown
      this.objects.written = 0
      if (isDue) {
        const kept = idsIn(this.#last ?? readJson(StoredEntry, path.join(this.folder, "index.json")))
        bytes = await this.objects.prune(kept, now - maxAgeDays * day, maxBytes * 0.8)
        prunedAt = now
      }
      writeWhole(file, JSON.stringify({ bytes, prunedAt }))
      if (this.#last && (isDue || this.#unindexed > this.#files / 50)) {
        writeWhole(
          path.join(this.folder, "index.json"),
          JSON.stringify(this.#last, Object.keys(nodeFields).concat("children"))
        )
        this.#unindexed = 0
      }
      if (sweeps) await this.#sweep(bytes, now - maxAgeDays * day)
    }).pipe(this.#one.withPermits(1))
  }

  /** Removes other workspaces' shadows: those last used before `oldest`, and the least recently used that do not fit. */
  async #sweep(ownBytes: number, oldest: number): Promise<void> {
    const others = entriesOf(path.dirname(this.folder))
      .map(({ name }) => path.join(path.dirname(this.folder), name))
      .filter((folder) => folder !== this.folder && /^[0-9a-f]{32}$/.test(path.basename(folder)))
      .map((folder) => ({ folder, usedAt: statOf(folder)?.mtimeMs ?? 0 }))
    let total = ownBytes
    for (const { folder, usedAt } of others.sort((a, b) => b.usedAt - a.usedAt)) {
      total += readJson(DiskUse, path.join(folder, "usage.json"))?.bytes ?? 0
      if (usedAt >= oldest && total <= this.limits.maxTotalBytes) continue
      // The index goes first, so that a removal which is cut short leaves none that names what is gone.
      for (const name of ["index.json", "id", ""]) {
        await fs.promises.rm(path.join(folder, name), { recursive: true, force: true })
      }
    }
  }
}
