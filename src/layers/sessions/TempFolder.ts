import * as fs from "node:fs/promises"
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"

const keptFolder = (home: string, sessionId: string): string => path.join(home, "tmp", sessionId)

/** The folders under the home that hold one subfolder for each session, named by its id. */
export const keptFolders = (home: string): Array<string> => [path.join(home, "tmp"), path.join(home, "transcripts")]

const remove = (target: string): Promise<void> => fs.rm(target, { recursive: true, force: true })

/** Removes the tool output that a closed session kept, and the transcripts that were written for its hooks. */
export const removeKeptFolder = (home: string | undefined, sessionId: string): Effect.Effect<void> =>
  home === undefined
    ? Effect.void
    : Effect.ignore(
        Effect.tryPromise(() => Promise.all(keptFolders(home).map((folder) => remove(path.join(folder, sessionId)))))
      )

/**
 * A session's private folder. Under a home it has a fixed place, and saved tool output stays there after the session
 * closes, since the log names those files. All else goes with the session.
 */
export class TempFolder {
  #made: Promise<string> | undefined

  constructor(
    private readonly home: string | undefined,
    private readonly sessionId: string
  ) {}

  get(): Effect.Effect<string> {
    return Effect.promise(
      () =>
        (this.#made ??= this.#make().catch((error: unknown) => {
          this.#made = undefined
          throw error
        }))
    )
  }

  async #make(): Promise<string> {
    if (this.home === undefined) return fs.realpath(await fs.mkdtemp(path.join(os.tmpdir(), "bridle-")))
    const folder = keptFolder(this.home, this.sessionId)
    await fs.mkdir(folder, { recursive: true, mode: 0o700 })
    return fs.realpath(folder)
  }

  clean(): Effect.Effect<void> {
    const made = this.#made
    if (made === undefined) return Effect.void
    const clean = async (): Promise<void> => {
      const folder = await made
      const entries = this.home === undefined ? [] : await fs.readdir(folder, { withFileTypes: true })
      const others = entries.filter((entry) => !(entry.isFile() && entry.name.startsWith("output-")))
      if (others.length === entries.length) return remove(folder)
      await Promise.all(others.map((entry) => remove(path.join(folder, entry.name))))
    }
    return Effect.ignore(Effect.tryPromise(clean))
  }
}
