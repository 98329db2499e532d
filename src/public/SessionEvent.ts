export {
  type AbortCause,
  type BuiltInEvent,
  type CoreEventData,
  coreEvents,
  define,
  type DeltaEvent,
  type EventType,
  is,
  isBuiltIn,
  isDelta,
  type LiveEvent,
  SessionEvent,
  SessionHeader,
  type TurnEndReason
} from "../services/SessionEvent.js"
export { type CoreEvent, type CoreEventType, isCore } from "../services/firstEvents.js"
