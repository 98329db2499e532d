/** What both dialects do alike with a hook's output. */
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { parse as parseTolerantly } from "jsonc-parser"
import { decodeOutside, describeParseError } from "../../services/decoding.js"
import type { HookExit } from "../../services/HookRunner.js"
import type { JsonObject } from "../../services/Message.js"
import { oneLine } from "../shared/text/clip.js"
import { asObject, asString, parseObject } from "../shared/text/json.js"
import type { HookOutcome } from "./protocol.js"

export const noReason = "Blocked by hook"

/** A reply's fields, or why it is void. */
export const decodeReply = <A, I>(
  schema: Schema.Schema<A, I>,
  json: JsonObject | undefined,
  unknownKeys: "ignore" | "error"
): Either.Either<A, string> =>
  json === undefined
    ? Either.left("wrote a reply that is not valid JSON")
    : Either.mapLeft(
        decodeOutside(schema, { onExcessProperty: unknownKeys })(json),
        (error) => `wrote a reply that is not valid (${oneLine(describeParseError(error), 300)})`
      )

export const describeExit = ({ code, stderr }: HookExit): string =>
  `exited with code ${code}${stderr.trim() === "" ? "" : `: ${oneLine(stderr, 500)}`}`

const refuses = (value: unknown): boolean => /^(deny|block)$/i.test(asString(value) ?? "")

/** Parses as much as it can, so that a quote which a script forgot to escape does not lose the fields before it. */
const salvage = (text: string): JsonObject =>
  Either.getOrElse(
    Either.try(() => asObject(parseTolerantly(text))),
    () => ({})
  )

/** The reason, if output that starts with `{` says no in any of the known ways, whatever else is wrong with it. */
export const plainDenial = (stdout: string, event: string): string | undefined => {
  const text = stdout.trim()
  if (!text.startsWith("{")) return undefined
  const replies: Array<JsonObject> = [
    parseObject(text) ?? salvage(text),
    // Failing to parse is slow, and a megabyte can hold a million lines.
    ...text
      .split("\n")
      .filter((line) => /"(permissionD|d)ecision"/.test(line))
      .map((line) => parseObject(line) ?? {})
  ]
  for (const part of replies.flatMap((reply) => [asObject(reply["hookSpecificOutput"]), reply])) {
    const decision = asObject(part["decision"])
    // Only `decision.behavior` can deny a PermissionRequest. With any other field, the person is still asked.
    const denies =
      refuses(decision["behavior"]) ||
      (event !== "PermissionRequest" && (refuses(part["permissionDecision"]) || refuses(part["decision"])))
    if (!denies) continue
    const reasons = [part["permissionDecisionReason"], decision["message"], part["reason"]]
    return reasons.map((reason) => asString(reason)?.trim()).find(Boolean) ?? noReason
  }
  return undefined
}

/** A warning for a reply that comes after other output, which neither program reads. */
export const buriedReply = (stdout: string): HookOutcome =>
  !stdout.startsWith("{") && stdout.endsWith("}") && /"(hookSpecificOutput|decision|continue)"\s*:/.test(stdout)
    ? { warnings: ["printed text before its JSON, so the JSON was ignored. Send other output to standard error"] }
    : {}

/** The parts of one hook's outcome. A later part's values win, and lists add up. */
export const combine = (...parts: ReadonlyArray<HookOutcome>): HookOutcome =>
  parts.reduce((sum, part) => ({
    ...sum,
    ...Object.fromEntries(Object.entries(part).filter(([, value]) => value !== undefined)),
    context: [...(sum.context ?? []), ...(part.context ?? [])],
    feedback: [...(sum.feedback ?? []), ...(part.feedback ?? [])],
    messages: [...(sum.messages ?? []), ...(part.messages ?? [])],
    warnings: [...(sum.warnings ?? []), ...(part.warnings ?? [])]
  }))

/** The text as a list of one, or of none if it is blank. */
export const ifAny = (text: string | undefined, word: (text: string) => string = (same) => same): Array<string> =>
  text === undefined || text.trim() === "" ? [] : [word(text.trim())]
