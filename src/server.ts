export * as Inbox from "./layers/gateway/Inbox.js"
export * as LocalGateway from "./layers/gateway/LocalGateway.js"
export { Api } from "./programs/server/api/Api.js"
export * as ApiClient from "./programs/server/api/Client.js"
export { Forbidden, TooLarge, Unauthorized } from "./programs/server/api/errors.js"
export * as ConsoleApp from "./programs/server/ConsoleApp.js"
export {
  BadRequest,
  Conflict,
  type GatewayError,
  NotFound,
  SessionGateway,
  type SessionGatewayService,
  Unavailable
} from "./services/SessionGateway.js"
export type { McpServerStatus, Overview, SessionInfo, Waiting } from "./services/SessionOperations.js"
