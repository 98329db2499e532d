import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Plugin from "../../services/Plugin.js"
import { type Row, rowsOf } from "../../services/Presets.js"
import { Registry } from "../../services/Registry.js"
import { realPathOf } from "../shared/files/fileTree.js"

/** The paths and their real paths, without any that lies inside another. */
const outermost = (paths: ReadonlyArray<string>): Array<string> => {
  const all = [...new Set(paths.flatMap((each) => [each, realPathOf(each)]))]
  return all.filter((each) => !all.some((other) => each.startsWith(other + path.sep)))
}

/** A row that keeps confined calls from changing what the host would later run. */
export const protectionRows = (protect: ReadonlyArray<string>, readable: ReadonlyArray<string>): ReadonlyArray<Row> => {
  if (protect.length === 0) return []
  const paths = { protect: outermost(protect), readable: outermost(readable) }
  const standing = Layer.scopedDiscard(Effect.flatMap(Registry, (registry) => registry.sandboxPaths(paths)))
  return rowsOf([Plugin.make({ name: "preset-files", standing })])
}
