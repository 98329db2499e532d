export {
  type AbortCause,
  type CoreEvent,
  type CoreEventData,
  coreEvents,
  type CoreEventType,
  define,
  type DeltaEvent,
  type EventType,
  is,
  isCore,
  isDelta,
  type LiveEvent,
  SessionEvent,
  SessionHeader,
  type TurnEndReason
} from "../services/SessionEvent.js"
