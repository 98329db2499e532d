// A program's `switch` over the core's events may be exhaustive, so the public union stays as release 0.1 had it.
// `isBuiltIn` and `is` know every event.
import type * as All from "./SessionEvent.js"

const types = [
  "turn/start",
  "turn/end",
  "step/start",
  "step/end",
  "user/message",
  "assistant/message",
  "tool/call",
  "tool/rewritten",
  "tool/result",
  "usage/added",
  "history/replaced",
  "request/header",
  "agent/inbox/spliced",
  "agent-preset/selected",
  "model/selected",
  "session/title",
  "session/notice",
  "permission/preset",
  "sandbox/mode",
  "approval/policy",
  "network/mode",
  "permission/rules",
  "permission/grant",
  "approval/asked",
  "approval/decided",
  "command/run",
  "command/done"
] as const

export type CoreEventType = (typeof types)[number]

export type CoreEvent<Type extends All.BuiltInEventType = CoreEventType> = All.BuiltInEvent<Type>

export const isCore = (event: All.LiveEvent): event is CoreEvent => types.some((type) => type === event.type)
