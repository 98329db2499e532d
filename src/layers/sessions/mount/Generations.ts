import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import * as Runtime from "effect/Runtime"
import * as Scope from "effect/Scope"
import type { PresetError, PresetsService, ResolvedPreset } from "../../../services/Presets.js"
import { holdInScope } from "../../shared/effect/holdInScope.js"
import { type Mount, mount, type MountHost } from "./Mount.js"

export interface Generation extends Mount {
  readonly model: string | undefined
  /** Keeps this very generation mounted until the scope closes. */
  readonly retain: Effect.Effect<void, never, Scope.Scope>
}

/** Gives a preset's current generation, and keeps it mounted until the scope closes. */
export type Generations = (id: string) => Effect.Effect<Generation, PresetError, Scope.Scope>

interface Slot {
  readonly id: string
  readonly revision: string
  readonly scope: Scope.CloseableScope
  readonly mounted: Deferred.Deferred<Generation, PresetError>
  users: number
}

export const makeGenerations = (
  presets: PresetsService,
  host: MountHost
): Effect.Effect<Generations, never, Scope.Scope> =>
  Effect.gen(function* () {
    const hostScope = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.sequential)
    const runFork = Runtime.runFork(yield* Effect.runtime<never>())
    const current = new Map<string, Slot>()

    const closeIfUnused = (slot: Slot): Effect.Effect<void> =>
      slot.users === 0 && current.get(slot.id) !== slot ? Scope.close(slot.scope, Exit.void) : Effect.void

    const release = (slot: Slot): Effect.Effect<void> =>
      Effect.suspend(() => {
        slot.users--
        return closeIfUnused(slot)
      })

    /** In a fiber of the host's: the mount takes nothing from whoever asked first, and survives their interruption. */
    const startMount = (slot: Slot, preset: ResolvedPreset): void => {
      const retain = holdInScope(
        Effect.sync(() => void slot.users++),
        () => release(slot)
      )
      const mounting = Effect.flatMap(preset.rows, (rows) => mount(preset.id, rows, host)).pipe(
        Effect.map((mounted): Generation => ({ ...mounted, model: preset.model, retain })),
        Scope.extend(slot.scope),
        Effect.onError(() => Effect.sync(() => current.get(slot.id) === slot && current.delete(slot.id))),
        Effect.onError((cause) => Scope.close(slot.scope, Exit.failCause(cause))),
        Effect.intoDeferred(slot.mounted)
      )
      runFork(mounting, { scope: hostScope, immediate: false })
    }

    const claim = (preset: ResolvedPreset): Effect.Effect<Slot> =>
      Effect.suspend(() => {
        const existing = current.get(preset.id)
        if (existing?.revision === preset.revision) {
          existing.users++
          return Effect.succeed(existing)
        }
        return Effect.flatMap(Scope.fork(hostScope, ExecutionStrategy.sequential), (scope) => {
          if (current.get(preset.id) !== existing) return Effect.zipRight(Scope.close(scope, Exit.void), claim(preset))
          const mounted = Deferred.unsafeMake<Generation, PresetError>(FiberId.none)
          const slot: Slot = { id: preset.id, revision: preset.revision, scope, mounted, users: 1 }
          current.set(preset.id, slot)
          startMount(slot, preset)
          return Effect.as(existing === undefined ? Effect.void : closeIfUnused(existing), slot)
        })
      })

    return (id) =>
      presets.resolve(id).pipe(
        Effect.flatMap((preset) => holdInScope(claim(preset), release)),
        Effect.flatMap((slot) => Deferred.await(slot.mounted))
      )
  })
