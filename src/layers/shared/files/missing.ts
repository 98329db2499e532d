import * as path from "node:path"
import { distance } from "fastest-levenshtein"
import * as Effect from "effect/Effect"
import type { Shell } from "../../../services/Shell.js"
import { ToolError } from "../../../services/Tool.js"
import type { ToolCall } from "../../../services/ToolCall.js"
import { isDenied, nameOf, type Place } from "./access.js"
import { currentWorkspace, kindAt } from "./workspace.js"

const mostNames = 3

const stemOf = (name: string): string => name.replace(/(?<=.)\..*/s, "")

/** Names like `wanted`, best first: those that differ by a typo, by case or by extension. */
const alike = (wanted: string, names: ReadonlyArray<string>): Array<string> => {
  const [folded, stem] = [wanted.toLowerCase(), stemOf(wanted.toLowerCase())]
  return names
    .map((name) => ({ name, apart: distance(stem, stemOf(name.toLowerCase())) }))
    .filter(({ apart }) => apart <= Math.max(stem.length > 2 ? 2 : 0, Math.floor(stem.length / 3)))
    .map(({ name }) => ({ name, apart: distance(folded, name.toLowerCase()) }))
    .sort((a, b) => a.apart - b.apart)
    .slice(0, mostNames * 2)
    .map(({ name }) => name)
}

/** Suggests existing paths by correcting the first missing part. It names nothing that the model may not read. */
const nearestTo = Effect.fnUntraced(function* ({ path: wanted, confinement }: Place) {
  const workspace = yield* currentWorkspace
  let missing = wanted
  let folder = yield* workspace.locate(path.dirname(missing), confinement)
  while (folder.access !== "hidden" && missing !== "/" && (yield* kindAt(folder)) === undefined) {
    missing = path.dirname(missing)
    folder = yield* workspace.locate(path.dirname(missing), confinement)
  }
  const entries = yield* Effect.orElseSucceed(workspace.list(folder), () => [])
  const names = entries.map(({ name }) => name)
  const found: Array<string> = []
  for (const name of alike(path.basename(missing), names)) {
    const mended = path.join(folder.path, name)
    for (const candidate of new Set([mended + wanted.slice(missing.length), mended])) {
      const kind = yield* kindAt(yield* workspace.locate(candidate, confinement))
      if (kind === undefined || (yield* isDenied("read", candidate))) continue
      found.push(nameOf(candidate, confinement.workspace) + (kind === "folder" ? "/" : ""))
      break
    }
  }
  return found.slice(0, mostNames)
})

/** A sentence to append to an error about a missing path, with its leading space, or nothing. */
export const nearestNames = (place: Place): Effect.Effect<string, never, Shell | ToolCall> =>
  Effect.map(nearestTo(place), (names) => (names.length === 0 ? "" : ` The nearest names: ${names.join(", ")}`))

/** Fails for a path where nothing is, with the nearest names that exist. */
export const notFound = (place: Place): Effect.Effect<never, ToolError, Shell | ToolCall> =>
  Effect.flatMap(nearestNames(place), (nearest) => {
    const hint =
      place.path === place.hostPath
        ? "Check the path, or find the file with glob."
        : "This session has a /tmp of its own."
    return new ToolError({ code: "NOT_FOUND", message: `${place.name} does not exist.${nearest || ` ${hint}`}` })
  })
