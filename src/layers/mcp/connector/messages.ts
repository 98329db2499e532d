import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { McpError } from "../../../services/McpConnector.js"
import { type JSONRPCMessage, parseJSONRPCMessage, type Transport } from "./sdk.js"

export type RequestId = string | number

export const isRequestId = (value: unknown): value is RequestId =>
  Predicate.isString(value) || Predicate.isNumber(value)

const parse = Option.liftThrowable(parseJSONRPCMessage)

const envelope = ["jsonrpc", "id", "method", "params", "result", "error"]

/** The SDK drops a message with a key too many, or a null for an absent key, and its call would then time out. */
export const toMessage = (value: unknown): JSONRPCMessage | undefined => {
  if (!Predicate.isRecord(value)) return undefined
  const kept = Record.filter(value, (field, key) => envelope.includes(key) && field !== null)
  const { result } = kept
  // The protocol takes a result with no type as complete, and the SDK would refuse it from a modern server.
  const typed = Predicate.isRecord(result) && {
    result: { resultType: "complete", ...Record.filter(result, Predicate.isNotNull) }
  }
  return Option.getOrUndefined(parse({ ...kept, ...typed }))
}

/** The request that a value answers, well-formed or not. */
export const answeredId = (value: unknown): RequestId | undefined =>
  Predicate.isRecord(value) && "jsonrpc" in value && !("method" in value) && isRequestId(value["id"])
    ? value["id"]
    : undefined

/** Fails one request and spares the connection. The SDK hands `data` to the caller untouched. */
export const failRequest = (transport: Pick<Transport, "onmessage">, id: RequestId, error: McpError): void =>
  transport.onmessage?.({ jsonrpc: "2.0", id, error: { code: 0, message: error.message, data: error } })

export const tooLarge = (maxBytes: number): McpError =>
  new McpError({
    reason: "invalid",
    message: `Its answer is over the limit of ${maxBytes} bytes (limits.mcpMessageBytes).`
  })

export const malformed = (): McpError =>
  new McpError({ reason: "invalid", message: "Its answer is not a JSON-RPC response." })
