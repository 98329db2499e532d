import { describeError } from "./describeError.js"

/** Why a value cannot be written as JSON, as with a `bigint` or a cycle, if it cannot. One such event would stop a log. */
export const jsonFault = (value: unknown): string | undefined => {
  try {
    JSON.stringify(value)
    return undefined
  } catch (error) {
    return describeError(error)
  }
}
