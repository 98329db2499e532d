import { McpError } from "../../../services/McpConnector.js"
import { oneLine } from "../../shared/text/clip.js"
import { describeError } from "../../shared/text/describeError.js"
import { asObject, stringsIn } from "../../shared/text/json.js"
import { ProtocolError } from "./sdk.js"

/** The JSON-RPC errors with which a server turns a request away before it acts on it. */
export const headerMismatch = -32_020
export const unsupportedRevision = -32_022

/** The server's own JSON-RPC error. */
class Refusal extends McpError {
  constructor(
    readonly code: number,
    reason: McpError["reason"],
    message: string
  ) {
    super({ reason, message })
  }
}

export const isRefusal = (error: McpError, code: number): boolean => error instanceof Refusal && error.code === code

export const isWrongRevision = (error: McpError): boolean => isRefusal(error, unsupportedRevision)

/** For whatever the SDK throws. Errors of Bridle's own transports come through it in `data` or `cause`. */
export const toMcpError = (error: unknown): McpError => {
  if (error instanceof McpError) return error
  if (error instanceof Error && error.cause instanceof McpError) return error.cause
  if (!(error instanceof ProtocolError)) {
    return new McpError({ reason: "invalid", message: oneLine(describeError(error), 1_000) })
  }
  if (error.data instanceof McpError) return error.data
  if (error.code !== unsupportedRevision) return new Refusal(error.code, "refused", error.message)
  const offered = oneLine(stringsIn(asObject(error.data)["supported"]).join(", "), 200) || "none that it names"
  // On an open connection this means that the server was replaced. Reconnecting finds out which era it speaks.
  return new Refusal(error.code, "expired", `It refuses this revision of the protocol. It speaks: ${offered}.`)
}
