export type { Options as WebhookOptions } from "./layers/webhooks/options.js"
export * as WebhookRule from "./layers/webhooks/WebhookRule.js"
export * as WebhookSource from "./layers/webhooks/WebhookSource.js"
export * as WebhooksLive from "./public/WebhooksLive.js"
export {
  type Firing,
  type ScheduleDefinition,
  Schedules,
  type SchedulesService,
  type ScheduleStatus
} from "./services/Schedules.js"
export {
  type AwaitedRequest,
  type Delivery,
  type DeliveryDetail,
  type DeliveryQuery,
  DeliveryRecord,
  DeliveryStatus,
  type EventOf,
  type GitHubEvent,
  type RunRecord,
  type StandardEvent,
  unsafeVerified,
  type VerifiedDelivery,
  type WebhookEvent,
  type WebhookEvents
} from "./services/WebhookDelivery.js"
export { RunFailure, type SessionPlan } from "./services/WebhookRunner.js"
export {
  type DeliveryHistory,
  type PromptPart,
  type Receipt,
  type Rule,
  type RuleAnswer,
  type SessionChoices,
  type SessionRequest,
  WebhookError,
  Webhooks,
  type WebhooksService
} from "./services/Webhooks.js"
