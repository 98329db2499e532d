import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { JsonObject } from "../../../services/Message.js"
import { manifestPathOf } from "../../shared/config/pluginFolder.js"
import type { Loader, LoadingDialect } from "./Loader.js"

/** An inline value is a whole hooks file, or the event map alone. */
export const asHooksFile = (inline: JsonObject): JsonObject => ("hooks" in inline ? inline : { hooks: inline })

/** Loads a plugin folder: what its manifest's `hooks` names or holds, and `hooks/hooks.json`. */
export const loadPlugin = (loader: Loader, dialect: LoadingDialect, root: string): Effect.Effect<void> =>
  Effect.gen(function* () {
    const file = manifestPathOf(dialect.name, root)
    const manifest = (yield* loader.read([file]))[0]?.content ?? {}
    const source = yield* dialect.pluginSource(loader, root, manifest)
    const entries = [manifest["hooks"] ?? []].flat()
    const named = entries.filter(Predicate.isString).map((relative) => path.resolve(root, relative))
    const usual = entries.length === 0 || dialect.traits.manifestAddsHooks ? [path.join(root, "hooks/hooks.json")] : []

    for (const found of yield* loader.read([...usual, ...named])) {
      loader.add(dialect, { ...source, file: found.file }, found.content)
    }
    for (const missing of named.filter((path) => loader.texts.has(path) && loader.texts.get(path) === undefined)) {
      loader.fault(file, "hooks", `there is no file ${missing}`)
    }
    for (const entry of entries) {
      if (Predicate.isRecord(entry)) loader.add(dialect, { ...source, file }, asHooksFile(entry))
      else if (typeof entry !== "string") loader.fault(file, "hooks", "must be a path, a list of paths or an event map")
    }
  })
