import * as fs from "node:fs"
import * as os from "node:os"
import * as path from "node:path"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import type { SessionHandle } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import type { Shell } from "../../../services/Shell.js"
import type { WorkspaceService } from "../../../services/Workspace.js"
import { resolveLinks } from "../../shared/files/realPath.js"
import { currentWorkspace } from "../../shared/files/workspace.js"
import { workspaceKey } from "../../shared/process/workspaceState.js"
import { describeCause } from "../../shared/text/describeError.js"
import { CheckpointError } from "./changes.js"
import type { CheckpointLimits } from "./limits.js"
import { Shadow } from "./Shadow.js"
import type { VisibleTree } from "./snapshot.js"

/** How many shadows stay loaded, since each holds a snapshot in memory. */
const mostLoaded = 16

/** What the sessions of one preset share. */
export interface Shadows {
  readonly workspace: WorkspaceService
  readonly of: (session: SessionHandle) => Shadow
  /** The files as a confined command may see them, whatever the session's mode. */
  readonly sourceOf: (session: SessionHandle) => Effect.Effect<VisibleTree, CheckpointError>
  /** Waits up to `maxWaitMs` for a snapshot. A late snapshot finishes in the background, so that the next is quick. */
  readonly inTime: <A>(work: Effect.Effect<A, unknown>) => Effect.Effect<A, CheckpointError>
  /** Held while a session's files are being restored. */
  readonly lockOf: (session: SessionHandle) => Effect.Semaphore
}

export const unsupported = (): CheckpointError =>
  new CheckpointError({ message: "This host's Workspace or Shell does not support checkpoints." })

export const makeShadows = (limits: CheckpointLimits): Effect.Effect<Shadows, never, Settings | Shell | Scope.Scope> =>
  Effect.gen(function* () {
    const [{ home, hide }, workspace, scope] = yield* Effect.all([Settings, currentWorkspace, Effect.scope])
    const folder = path.join(home ?? os.tmpdir(), home ? "checkpoints" : `bridle-checkpoints-${crypto.randomUUID()}`)
    if (!home) {
      yield* Effect.addFinalizer(() => Effect.promise(() => fs.promises.rm(folder, { recursive: true, force: true })))
    }
    const loaded = new Map<string, Shadow>()
    const locks = new WeakMap<SessionHandle, Effect.Semaphore>()
    const late = `It took more than ${limits.maxWaitMs / 1000} seconds (maxWaitMs).`

    return {
      workspace,
      of: (session) => {
        const key = workspaceKey(resolveLinks(session.workspace), session.header.owner)
        const shadow = loaded.get(key) ?? new Shadow(path.join(folder, key), limits)
        loaded.delete(key)
        loaded.set(key, shadow)
        for (const oldest of [...loaded.keys()].slice(0, -mostLoaded)) loaded.delete(oldest)
        return shadow
      },
      sourceOf: Effect.fnUntraced(function* (session) {
        if (workspace.tree === undefined) return yield* unsupported()
        const confinement = yield* session.confinement
        const tree = yield* workspace.tree({ ...confinement, mode: "read-only", hide: [...confinement.hide, folder] })
        return { tree, hiding: JSON.stringify([hide, confinement.hide]) }
      }),
      inTime: <A>(work: Effect.Effect<A, unknown>) =>
        Effect.gen(function* () {
          // `Effect.timeout` needs an interruptible fiber, and this must also work while recording a cancelled call.
          const result = yield* Deferred.make<A, CheckpointError>()
          const start = (effect: Effect.Effect<A, CheckpointError>): Effect.Effect<Fiber.Fiber<unknown>> =>
            Effect.forkIn(Effect.intoDeferred(effect, result).pipe(Effect.interruptible), scope)
          yield* start(Effect.catchAllCause(work, (cause) => new CheckpointError({ message: describeCause(cause) })))
          const timer = yield* start(Effect.delay(new CheckpointError({ message: late }), limits.maxWaitMs))
          return yield* Effect.ensuring(Deferred.await(result), Fiber.interrupt(timer))
        }),
      lockOf: (session) => {
        const lock = locks.get(session) ?? Effect.unsafeMakeSemaphore(1)
        locks.set(session, lock)
        return lock
      }
    }
  })
