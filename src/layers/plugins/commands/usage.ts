import * as Effect from "effect/Effect"
import type { Command } from "../../../services/Command.js"
import { addUsage, noUsage, type Usage } from "../../../services/Message.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import { is, usageOf } from "../../../services/SessionEvent.js"
import { oneLine } from "../../shared/text/clip.js"
import { describeUsage } from "../../shared/text/describeUsage.js"
import { table } from "./table.js"

/** One row for each model that the session used itself, and for each model of each subagent. */
const itemise = ({ log, header }: SessionHandle): Array<[label: string, usage: string]> => {
  const items = new Map<string, Usage>()
  let current = "unknown model"
  for (const event of log) {
    if (is(event, "request/header")) current = event.data.header.config.model
    const usage = usageOf(event)
    // What a fork was started with was paid for by its parent.
    if (usage === undefined || event.seq < (header.seedLength ?? 0)) continue
    let label = current
    if (is(event, "usage/added")) {
      const { source, model, subagent } = event.data
      const user = subagent ? `subagent ${subagent.id.slice(0, 8)} ${oneLine(subagent.title ?? "", 40)}`.trim() : source
      label = model === undefined ? user : `${model} (${user})`
    }
    items.set(label, addUsage(items.get(label) ?? noUsage, usage))
  }
  return [...items].map(([label, usage]) => [label, describeUsage(usage)])
}

export const usageCommand: Command<Session> = {
  name: "usage",
  description: "Show the tokens that this session has used, and their cost.",
  handler: () =>
    Effect.map(Session, (session) => {
      const { usage, turn } = session
      const total = `${turn} ${turn === 1 ? "turn" : "turns"}: ${describeUsage(usage)}`
      const items = itemise(session)
      return items.length === 0 ? total : `${total}\n${table(items)}`
    })
}
