import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import type * as FiberRefs from "effect/FiberRefs"
import * as Runtime from "effect/Runtime"
import * as Scope from "effect/Scope"
import * as Preset from "../../../services/Preset.js"
import { type PresetError, type PresetsService, type ResolvedPreset, toResolved } from "../../../services/Presets.js"
import { holdInScope } from "../../shared/effect/holdInScope.js"
import { invalid, type Mount, mount, type MountHost } from "./Mount.js"

export interface Generation extends Mount {
  readonly model: string | undefined
  /** The preset was given as an object, and is not one of the host's. */
  readonly unregistered: boolean
  /** Keeps this very generation mounted until the scope closes. */
  readonly retain: Effect.Effect<void, never, Scope.Scope>
}

/** Gives a preset's current generation, and keeps it mounted until the scope closes. */
export type Generations = (preset: string | Preset.Any) => Effect.Effect<Generation, PresetError, Scope.Scope>

/** A registered preset's id, or the object of one that is not. */
type Key = string | Preset.Any

interface Slot {
  readonly key: Key
  readonly revision: string
  readonly scope: Scope.CloseableScope
  readonly mounted: Deferred.Deferred<Generation, PresetError>
  users: number
}

export const makeGenerations = (
  presets: PresetsService,
  host: MountHost & { readonly refs: FiberRefs.FiberRefs }
): Effect.Effect<Generations, never, Scope.Scope> =>
  Effect.gen(function* () {
    const hostScope = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.sequential)
    const runFork = Runtime.runFork(Runtime.make({ ...(yield* Effect.runtime<never>()), fiberRefs: host.refs }))
    const current = new Map<Key, Slot>()

    const closeIfUnused = (slot: Slot): Effect.Effect<void> =>
      slot.users === 0 && current.get(slot.key) !== slot ? Scope.close(slot.scope, Exit.void) : Effect.void

    const release = (slot: Slot): Effect.Effect<void> =>
      Effect.suspend(() => {
        if (--slot.users === 0 && typeof slot.key !== "string" && current.get(slot.key) === slot)
          current.delete(slot.key)
        return closeIfUnused(slot)
      })

    /**
     * Mounts in a fiber of the host, so the mount inherits nothing from its first caller and survives their
     * interruption.
     */
    const startMount = (slot: Slot, preset: ResolvedPreset): void => {
      const retain = holdInScope(
        Effect.sync(() => void slot.users++),
        () => release(slot)
      )
      const mounting = Effect.flatMap(preset.rows, (rows) => mount(preset.id, rows, host)).pipe(
        Effect.map((mounted): Generation => ({
          ...mounted,
          model: preset.model,
          unregistered: typeof slot.key !== "string",
          retain
        })),
        Scope.extend(slot.scope),
        Effect.onError(() => Effect.sync(() => current.get(slot.key) === slot && current.delete(slot.key))),
        Effect.onError((cause) => Scope.close(slot.scope, Exit.failCause(cause))),
        Effect.intoDeferred(slot.mounted)
      )
      runFork(mounting, { scope: hostScope, immediate: false })
    }

    const claim = (key: Key, preset: ResolvedPreset): Effect.Effect<Slot> =>
      Effect.suspend(() => {
        const existing = current.get(key)
        if (existing?.revision === preset.revision) {
          existing.users++
          return Effect.succeed(existing)
        }
        return Effect.flatMap(Scope.fork(hostScope, ExecutionStrategy.sequential), (scope) => {
          if (current.get(key) !== existing) return Effect.zipRight(Scope.close(scope, Exit.void), claim(key, preset))
          const mounted = Deferred.unsafeMake<Generation, PresetError>(FiberId.none)
          const slot: Slot = { key, revision: preset.revision, scope, mounted, users: 1 }
          current.set(key, slot)
          startMount(slot, preset)
          return Effect.as(existing === undefined ? Effect.void : closeIfUnused(existing), slot)
        })
      })

    type Held = ReturnType<Generations>
    const hold = (key: Key, preset: ResolvedPreset): Held =>
      Effect.flatMap(holdInScope(claim(key, preset), release), (slot) => Deferred.await(slot.mounted))
    const registered = (id: string): Held => Effect.flatMap(presets.resolve(id), (preset) => hold(id, preset))
    const unregistered = (preset: Preset.Any, resolved: ResolvedPreset): Held =>
      Preset.isId(preset.id)
        ? hold(preset, resolved)
        : invalid(preset.id, ['An id has only lower-case letters, digits and "-".'])

    return (preset) => {
      if (typeof preset === "string") return registered(preset)
      if (presets.unlisted !== undefined) {
        const resolved = presets.unlisted(preset)
        return resolved === undefined ? registered(preset.id) : unregistered(preset, resolved)
      }
      return Effect.catchIf(
        registered(preset.id),
        ({ reason }) => reason === "not-found",
        () => unregistered(preset, toResolved(preset))
      )
    }
  })
