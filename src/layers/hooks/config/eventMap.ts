import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import { decodeOutside, describeParseError } from "../../../services/decoding.js"
import type { JsonObject } from "../../../services/Message.js"
import { toText, withoutNullish } from "../../shared/text/json.js"
import { retype, typesWantedBy } from "../../shared/config/retype.js"
import { didYouMean } from "../../shared/text/suggest.js"
import type { Dialect, Hook, HookSource } from "../protocol.js"
import { Handler, labelOf } from "./Handler.js"

export interface EventMapReader {
  readonly dialect: Dialect
  readonly source: HookSource
  readonly usualTimeoutMs: number
  /** An entry that is left out because something is wrong with it. */
  readonly fault: (field: string, problem: string) => void
  /** Something that is fine, but has no effect here. */
  readonly unapplied: (what: string) => void
}

const handlerTypes = ["command", "http", "prompt", "mcp_tool"]

const isComment = (key: string): boolean => /^([_$/].*|description|comment|name|id)$/.test(key)

const readHandler = (
  { dialect, unapplied }: EventMapReader,
  event: string,
  written: unknown
): Either.Either<Handler, string> => {
  if (!Predicate.isRecord(written)) return Either.left('must be an object, such as {"type":"command","command":"…"}')
  const entries = Object.entries(withoutNullish(written))
  const known = Object.fromEntries(entries.filter(([key]) => dialect.handlerFields.includes(key)))
  const type = toText(known["type"] ?? "command")
  if (type === "agent") return Either.left('type: "agent" handlers are not supported')
  if (!handlerTypes.includes(type)) {
    return Either.left(`type: "${type}" is not a handler type.${didYouMean(type, handlerTypes)}`)
  }
  const refusal = dialect.refusesType(type, event)
  if (refusal !== undefined) return Either.left(`type: ${refusal}`)
  for (const [key] of entries) if (!(key in known) && !isComment(key)) unapplied(`the handler field "${key}"`)
  const decode = decodeOutside(Handler, { errors: "all" })
  return decode({ ...known, type }).pipe(
    Either.orElse((error) => decode(retype({ ...known, type }, typesWantedBy(error)))),
    Either.mapLeft((error) => describeParseError(error).split("\n", 1).join(""))
  )
}

const matchesAll = (): boolean => true

const readGroup = (reader: EventMapReader, event: string, at: string, group: unknown, index: number): Array<Hook> => {
  const { dialect, source, fault } = reader
  const field = `${at}[${index}]`
  if (!Predicate.isRecord(group) || !Array.isArray(group["hooks"])) {
    fault(`${field}.hooks`, 'must be a list of handlers, as in {"matcher":"Bash","hooks":[…]}')
    return []
  }
  const matcher = group["matcher"] ?? undefined
  if (matcher !== undefined && typeof matcher !== "string") {
    fault(`${field}.matcher`, 'must be a string, such as "Edit|Write"')
    return []
  }
  for (const key of Object.keys(group)) {
    if (key !== "hooks" && key !== "matcher" && !isComment(key)) reader.unapplied(`the group field "${key}"`)
  }
  const ignored = matcher === undefined || matcher === "" || matcher === "*" || dialect.unmatchedEvents.includes(event)
  const matches = ignored ? Either.right(matchesAll) : dialect.matcher(matcher, event)
  if (Either.isLeft(matches)) {
    fault(`${field}.matcher`, matches.left)
    return []
  }
  for (const name of ["Bash", "Write", "Edit"]) {
    const misnamed = /ToolUse|Permission/.test(event) && matches.right(name.toLowerCase()) && !matches.right(name)
    if (misnamed) reader.unapplied(`the matcher "${matcher}" (hooks know that tool as ${name})`)
  }
  return group["hooks"].flatMap((written: unknown, position): Array<Hook> => {
    const read = readHandler(reader, event, written)
    if (Either.isLeft(read)) {
      fault(`${field}.hooks[${position}]`, read.left)
      return []
    }
    const handler = read.right
    return [
      {
        dialect,
        source,
        event,
        field: `${field}.hooks[${position}]`,
        position: [index, position],
        matcher,
        matches: matches.right,
        handler,
        label: labelOf(handler),
        timeoutMs: dialect.timeoutMs(handler, event, reader.usualTimeoutMs)
      }
    ]
  })
}

export const isEventName = ({ events, absentEvents }: Dialect, key: string): boolean =>
  events.includes(key) || absentEvents.includes(key)

/** Reads `{Event: [{matcher, hooks}]}`. A bad entry costs only itself. `prefix` is the map's own field, with its dot. */
export const readEventMap = (reader: EventMapReader, map: JsonObject, prefix: string): Array<Hook> =>
  Object.entries(map).flatMap(([event, groups]) => {
    const { events, absentEvents } = reader.dialect
    const field = prefix + event
    if (isComment(event) || groups === null || (Array.isArray(groups) && groups.length === 0)) return []
    if (absentEvents.includes(event)) reader.unapplied(`${event} hooks (the event never occurs here)`)
    else if (!events.includes(event)) reader.fault(field, `is not an event.${didYouMean(event, events)}`)
    else if (!Array.isArray(groups)) reader.fault(field, 'must be a list, such as [{"hooks":[…]}]')
    else return groups.flatMap((group: unknown, index) => readGroup(reader, event, field, group, index))
    return []
  })
