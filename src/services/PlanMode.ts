import * as Schema from "effect/Schema"
import { lastIn } from "./lastIn.js"
import type { SessionHandle } from "./Session.js"
import * as SessionEvent from "./SessionEvent.js"

/** `plan` is the one that the person accepted. Not ignorable: without the plugin, nothing would enforce the mode. */
export const planModeChanged: SessionEvent.EventType<{
  readonly active: boolean
  readonly plan?: string | undefined
}> = SessionEvent.define("plan/mode", Schema.Struct({ active: Schema.Boolean, plan: Schema.optional(Schema.String) }), {
  ignorable: false
})

const lastChange = lastIn(planModeChanged.is)

/** A subagent is in plan mode for as long as its parent is. */
export const isPlanning = ({ parent, log }: Pick<SessionHandle, "parent" | "log">): boolean =>
  parent === undefined ? (lastChange(log)?.data.active ?? false) : isPlanning(parent)
