import * as Effect from "effect/Effect"
import type { LivePlugin } from "./LivePlugin.js"
import type { Run } from "./Run.js"

/**
 * Undoes each plugin that has lost a service, then applies each that now has all of its own. Undoing comes first, so
 * plugins that need each other end up waiting. A run is applied at most once, so this ends whatever they do.
 */
export const applyWaiting = (plugins: () => Iterable<LivePlugin>): Effect.Effect<void> =>
  Effect.gen(function* () {
    const applied = new Set<Run>()
    for (;;) {
      const active = [...plugins()].flatMap((plugin) => (plugin.active ? [{ plugin, run: plugin.active }] : []))
      const stale = active.find(({ run }) => run.isStale)
      const next = stale ?? active.find(({ run }) => run.canApply && !applied.has(run))
      if (next === undefined) return
      const { plugin, run } = next
      if (!stale) applied.add(run)
      yield* stale ? run.unapply() : Effect.catchAll(run.apply(), (diagnostic) => plugin.fail(run, diagnostic))
      plugin.changed()
    }
  })
