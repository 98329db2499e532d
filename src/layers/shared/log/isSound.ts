import type * as Schema from "effect/Schema"
import { decodeOutside, describeParseError } from "../../../services/decoding.js"
import { coreEvents, isCoreEventType, type SessionEvent } from "../../../services/SessionEvent.js"

/** What is wrong with the data of one of the core's events, if anything is. */
export const faultOf = ({ type, data }: SessionEvent): string | undefined => {
  if (!isCoreEventType(type)) return undefined
  const schema: Schema.Schema.AnyNoContext = coreEvents[type]
  const checked = decodeOutside(schema)(data)
  return checked._tag === "Right" ? undefined : describeParseError(checked.left)
}

export const isSound = (event: SessionEvent): boolean => faultOf(event) === undefined
