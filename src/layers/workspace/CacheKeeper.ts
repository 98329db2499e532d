import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { statOf } from "../shared/files/realPath.js"
import { entriesOf, smallText } from "./git/repository.js"
import { findProgram, outputOf } from "./programs.js"

export const defaultMaxCacheBytes: number = 5 * 1024 ** 3

const unusedMs = 30 * 24 * 3600 * 1000

/** A file that holds when to measure the caches next. Its modification time says when they were last in use. */
const stampOf = (set: string): string => path.join(set, "next-check")

const run = (name: string, writable: ReadonlyArray<string>, ...args: Array<string>): Effect.Effect<string, string> =>
  outputOf(findProgram(name, writable) ?? `/usr/bin/${name}`, args)

/**
 * Removes a cache folder. If that fails, it restores write access and retries: Go makes its module folders read-only.
 */
export const removeCaches = (folder: string, writable: ReadonlyArray<string>): Effect.Effect<void> => {
  const remove = Effect.tryPromise(() => fs.promises.rm(folder, { recursive: true, force: true }))
  return Effect.ignore(
    Effect.orElse(remove, () => Effect.zipRight(Effect.ignore(run("chmod", writable, "-R", "u+rwx", folder)), remove))
  )
}

/** Keeps each set of caches under its cap, and removes those that nobody has used for a month. */
export class CacheKeeper {
  readonly #users = new Map<string, number>()
  readonly #maxBytes: number

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes
  }

  /** Counts a command as using the set until the scope closes. If the set had to be emptied first, it says so. */
  use(set: string, writable: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<string>, never, Scope.Scope> {
    const count = (by: number): Effect.Effect<void> =>
      Effect.sync(() => {
        const users = (this.#users.get(set) ?? 0) + by
        if (users === 0) this.#users.delete(set)
        else this.#users.set(set, users)
      })
    return Effect.zipRight(
      Effect.acquireRelease(count(1), () => count(-1)),
      Effect.suspend(() =>
        statOf(set) === undefined || Date.now() < Number(smallText(stampOf(set)))
          ? Effect.succeed([])
          : this.#tidy(set, writable)
      )
    )
  }

  #tidy(set: string, writable: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<string>> {
    return Effect.gen(this, function* () {
      const startedAt = Date.now()
      // `du` fails on a folder that cannot be read. Then restore read access and measure again.
      const measure = run("du", writable, "-sk", set)
      const listing = yield* measure.pipe(
        Effect.orElse(() => Effect.zipRight(Effect.ignore(run("chmod", writable, "-R", "u+rX", set)), measure)),
        Effect.orElseSucceed(() => "0")
      )
      const bytes = Number.parseInt(listing) * 1024
      // Wait 100 times as long as measuring took, so that it costs about 1% of the time, but at most an hour.
      const next = Date.now() + Math.min((Date.now() - startedAt) * 100, 3_600_000)
      const isOver = bytes > this.#maxBytes
      const discarded = `${set}.${crypto.randomUUID()}.discarded`
      const isEmptied =
        isOver &&
        this.#users.get(set) === 1 &&
        (yield* Effect.isSuccess(Effect.try(() => fs.renameSync(set, discarded))))
      if (!isEmptied) yield* Effect.ignore(Effect.try(() => fs.writeFileSync(stampOf(set), String(next))))

      for (const { name } of entriesOf(path.dirname(set))) {
        const other = path.join(path.dirname(set), name)
        const usedAt = (statOf(stampOf(other)) ?? statOf(other))?.mtimeMs ?? startedAt
        const isStale = startedAt - usedAt > unusedMs && !this.#users.has(other)
        if (isStale || name.endsWith(".discarded")) yield* removeCaches(other, writable)
      }
      const megabytes = (amount: number): number => Math.round(amount / 1024 ** 2)
      return isEmptied
        ? [
            `Emptied this workspace's package caches, which held ${megabytes(bytes)} MiB; maxCacheBytes allows ${megabytes(this.#maxBytes)} MiB.`
          ]
        : []
    })
  }
}
