export { Inbox, type InboxService, type InboxTray } from "./layers/gateway/Inbox.js"
export { Api } from "./programs/server/api/Api.js"
export * as ApiClient from "./programs/server/api/Client.js"
export { Forbidden, TooLarge, Unauthorized } from "./programs/server/api/errors.js"
export * as ConsoleApp from "./programs/server/ConsoleApp.js"
export * as InboxLive from "./public/InboxLive.js"
export * as Retention from "./programs/host/retention/Retention.js"
export * as SessionGatewayLive from "./public/SessionGatewayLive.js"
export {
  BadRequest,
  Conflict,
  type GatewayError,
  NotFound,
  SessionGateway,
  type FullSessionGatewayService,
  type SessionGatewayService,
  Unavailable
} from "./services/SessionGateway.js"
export type {
  Input,
  McpServerStatus,
  AnyOperation,
  Operation,
  Output,
  Overview,
  SessionInfo,
  Waiting
} from "./services/SessionOperations.js"
