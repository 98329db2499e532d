import type { AttachmentError } from "../../services/Attachments.js"
import type { UnknownCommand } from "../../services/Command.js"
import type { DynamicError } from "../../services/DynamicPlugin.js"
import { BadRequest, Conflict, type GatewayError, NotFound, Unavailable } from "../../services/SessionGateway.js"
import type { OpenError } from "../../services/Sessions.js"
import type { WebhookError } from "../../services/Webhooks.js"

export type OperationError = OpenError | AttachmentError | UnknownCommand | DynamicError | WebhookError | GatewayError

type Kind = new (fields: { readonly code: string; readonly message: string }) => GatewayError

/** The kind of error for each code. Any other code is a `Conflict`. */
const kinds: ReadonlyArray<readonly [Kind, ReadonlyArray<string>]> = [
  [NotFound, ["not-found", "plugin-missing", "package-missing", "method-not-found", "ATTACHMENT_NOT_FOUND"]],
  [
    BadRequest,
    ["invalid-option", "unknown-model", "UNSUPPORTED_IMAGE_TYPE", "IMAGE_TOO_LARGE", "INVALID_ATTACHMENT_REF"]
  ],
  [
    Unavailable,
    ["unavailable", "closed", "fenced", "busy", "connection", "ATTACHMENT_READ_FAILED", "ATTACHMENT_WRITE_FAILED"]
  ]
]

/** Any service's error, as the API's callers get it. */
export const refusalOf = (error: OperationError): GatewayError => {
  const { message } = error
  switch (error._tag) {
    case "BadRequest":
    case "NotFound":
    case "Conflict":
    case "Unavailable":
      return error
    case "UnknownCommand":
      return new BadRequest({ code: "unknown-command", message })
    case "InvalidPermission":
      return new BadRequest({ code: "invalid-permission", message })
    case "PresetError":
      return new (error.reason === "locked" ? Conflict : BadRequest)({ code: `preset-${error.reason}`, message })
    default: {
      const code = "code" in error ? error.code : error.reason
      const Refusal = kinds.find(([, codes]) => codes.includes(code))?.[0] ?? Conflict
      return new Refusal({ code, message })
    }
  }
}
