/** What the model has seen of each file. It is kept in the `meta` of logged results, so it outlasts the process. */
import { createHash } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Session } from "../../../services/Session.js"
import { is, type SessionEvent } from "../../../services/SessionEvent.js"
import { ToolCall } from "../../../services/ToolCall.js"

/** `name` is relative to the workspace, so that it still holds after a move. `sha256` is of the file after the call. */
const file = { name: Schema.String, sha256: Schema.String }

const Seen = Schema.Union(
  Schema.Struct({ by: Schema.Literal("read"), ...file, first: Schema.Int, last: Schema.Int, total: Schema.Int }),
  Schema.Struct({ by: Schema.Literal("write"), ...file }),
  Schema.Struct({ by: Schema.Literal("edit"), ...file, before: Schema.String })
)
export type Seen = typeof Seen.Type
type Read = Extract<Seen, { readonly by: "read" }>

const isSeen = Schema.is(Seen)

export const digestOf = (content: string): string => createHash("sha256").update(content).digest("hex")

const coverAll = (reads: ReadonlyArray<Read>, total: number): boolean =>
  reads
    .toSorted((a, b) => a.first - b.first)
    .reduce((reached, { first, last }) => (first <= reached + 1 ? Math.max(reached, last) : reached), 0) >= total

/**
 * The digest of the content that the model takes the file to have. Once someone else has changed it, neither an edit nor
 * a look at one part brings the model up to date: the change may be anywhere.
 */
const believed = (sightings: ReadonlyArray<Seen>): string | undefined => {
  let digest: string | undefined
  const reads: Array<Read> = []
  for (const seen of sightings) {
    if (seen.by === "read") reads.push(seen)
    const isCurrent =
      seen.by === "write" ||
      (seen.by === "edit"
        ? seen.before === digest
        : digest === undefined ||
          coverAll(
            reads.filter(({ sha256 }) => sha256 === seen.sha256),
            seen.total
          ))
    if (isCurrent) digest = seen.sha256
  }
  return digest
}

/**
 * Gives a function from a file's name to the digest of the content that the model last knew, if any. Gives undefined if
 * a plugin, and not the model, made the running call.
 */
export const modelsKnowledge: Effect.Effect<
  ((name: string) => string | undefined) | undefined,
  never,
  Session | ToolCall
> = Effect.zipWith(Session, ToolCall, ({ log }, { callId }) => {
  const logged = log.findLast((event) => is(event, "tool/call") && event.data.callId === callId)
  const call = logged && is(logged, "tool/call") ? logged.data : undefined
  if (call?.caller !== undefined) return undefined
  const sighting = (event: SessionEvent, name: string): Array<Seen> => {
    if (!is(event, "tool/result") || event.data.caller !== undefined) return []
    const { meta, turn, step } = event.data
    const seen = meta?.["seen"]
    if (seen === undefined || !isSeen(seen) || seen.name !== name) return []
    // A read in the same reply does not count: the model wrote this call before it saw that result.
    return seen.by === "read" && turn === call?.turn && step === call.step ? [] : [seen]
  }
  return (name) => believed(log.flatMap((event) => sighting(event, name)))
})
