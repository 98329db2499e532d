import { ToolError } from "../../../services/Tool.js"
import type { WorkspaceError } from "../../../services/Workspace.js"
import type { Place } from "./access.js"

const wording = ({ name }: Place, { code, message }: WorkspaceError): string => {
  switch (code) {
    case "NOT_FOUND":
      return `${name} does not exist.`
    case "NOT_A_FOLDER":
      return `A part of ${name} is a file, not a folder.`
    case "PERMISSION_DENIED":
      return `The permissions of ${name} do not allow this.`
    case "FILE_CHANGED":
      return `${name} was changed by someone else just now, so nothing was written. Read it again.`
    case "IO_ERROR":
      return `${name}: ${message}`
    default:
      return message
  }
}

/** A workspace's failure, in words for the model. */
export const explain = (place: Place, error: WorkspaceError): ToolError =>
  new ToolError({ code: error.code, message: wording(place, error) })
