import { describeError } from "./describeError.js"

/**
 * Why a value cannot be written as JSON, such as a `bigint` or a cycle. One such event would block all later writes.
 */
export const jsonFault = (value: unknown): string | undefined => {
  try {
    JSON.stringify(value)
    return undefined
  } catch (error) {
    return describeError(error)
  }
}
