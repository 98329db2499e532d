import * as fs from "node:fs/promises"
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { SessionHandle } from "../../../services/Session.js"
import { isBuiltIn } from "../../../services/SessionEvent.js"
import { readConfigFile } from "../../shared/config/configFile.js"
import { type Dialect, rootOf, type TranscriptFormat } from "../protocol.js"

const branchOf = (folder: string): Effect.Effect<string> =>
  readConfigFile(path.join(folder, ".git", "HEAD"), 4096).pipe(
    Effect.orElseSucceed(() => ""),
    Effect.flatMap((head) =>
      head === undefined && path.dirname(folder) !== folder
        ? branchOf(path.dirname(folder))
        : Effect.succeed(/^ref: refs\/heads\/(.+)/.exec(head ?? "")?.[1] ?? "")
    )
  )

interface Transcript {
  readonly rowsOf: ReturnType<TranscriptFormat["start"]>
  /** How many of the log's events are in the file. */
  written: number
}

/**
 * The transcripts and environment files of a session and its subagents. They are kept apart from the session's temp
 * folder, which the model can write to. Nothing is made until a hook runs.
 */
export class SessionFiles {
  readonly #transcripts = new WeakMap<SessionHandle, Map<Dialect, Transcript>>()
  readonly #lock = Effect.unsafeMakeSemaphore(1)

  private constructor(readonly folder: string) {}

  /** Under a home they stay until the session is deleted. Otherwise they go with the scope. */
  static make(session: SessionHandle, home: string | undefined): Effect.Effect<SessionFiles, never, Scope.Scope> {
    if (home !== undefined) return Effect.succeed(new SessionFiles(path.join(home, "transcripts", rootOf(session).id)))
    return Effect.acquireRelease(
      Effect.sync(() => new SessionFiles(path.join(os.tmpdir(), `bridle-hooks-${crypto.randomUUID()}`))),
      ({ folder }) => Effect.ignore(Effect.tryPromise(() => fs.rm(folder, { recursive: true, force: true })))
    )
  }

  transcriptPath(dialect: Dialect, session: SessionHandle): string {
    return path.join(this.folder, dialect.transcript.fileName(session))
  }

  /** Brings the transcript up to the end of the log. */
  flush(dialect: Dialect, session: SessionHandle): Effect.Effect<void, unknown> {
    const write = Effect.gen(this, function* () {
      const known = this.#transcripts.get(session) ?? new Map<Dialect, Transcript>()
      this.#transcripts.set(session, known)
      const { rowsOf, written } = known.get(dialect) ?? {
        rowsOf: dialect.transcript.start(session, yield* branchOf(session.workspace)),
        written: 0
      }
      const events = session.log.slice(written)
      const text = events.filter(isBuiltIn).flatMap((event) => rowsOf(event).map((row) => `${JSON.stringify(row)}\n`))
      if (written > 0 && text.length === 0) return void known.set(dialect, { rowsOf, written: written + events.length })

      // Until the write has succeeded, the next flush must start the file afresh.
      known.delete(dialect)
      const file = this.transcriptPath(dialect, session)
      yield* Effect.tryPromise(async () => {
        await fs.mkdir(path.dirname(file), { recursive: true, mode: 0o700 })
        await fs.writeFile(file, text.join(""), { flag: written === 0 ? "w" : "a", mode: 0o600 })
      })
      known.set(dialect, { rowsOf, written: written + events.length })
    })
    return this.#lock.withPermits(1)(Effect.uninterruptible(write))
  }

  /** Each hook has its own, so that one which writes with `>` loses nothing of another's. */
  envFile(hookId: string): string {
    return path.join(this.folder, `env-${hookId}.sh`)
  }

  get envFiles(): Effect.Effect<Array<string>> {
    return Effect.tryPromise(() => fs.readdir(this.folder)).pipe(
      Effect.orElseSucceed((): Array<string> => []),
      Effect.map((names) => names.filter((name) => /^env-.*\.sh$/.test(name)).sort()),
      Effect.map((names) => names.map((name) => path.join(this.folder, name)))
    )
  }
}
