import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { Registry } from "../../../services/Registry.js"
import { Session } from "../../../services/Session.js"
import { dataOf, JobEnded, JobStarted } from "../../shared/background/events.js"
import { wakeFor } from "../../shared/background/wake.js"
import { warnPerson } from "../../shared/process/warnPerson.js"
import { jobNotice } from "./JobTable.js"

type Listening = Effect.Effect<void, never, Registry | Scope.Scope>

const unended = Effect.map(Session, (session) => {
  const ended = new Set(dataOf(session, JobEnded).map(({ id }) => id))
  return dataOf(session, JobStarted).filter(({ id, announces }) => !ended.has(id) && announces !== true)
})

const tellPerson = Effect.fnUntraced(function* () {
  for (const { id, label } of yield* unended) {
    yield* warnPerson(`Background job ${id} (${label}) was still running, and was ended with its session.`)
  }
})

const tellModel = Effect.fnUntraced(function* () {
  const session = yield* Session
  for (const { id, label } of yield* unended) {
    const text = `Background job ${id} (${label}) did not outlast a restart of this session, and its output is gone.`
    yield* session.inject(jobNotice(id, text), { messageId: `${id}-end` })
    yield* session.append(JobEnded, { id, status: "killed" })
  }
})

/** Names each job that ends with its session: to the person at once, and to the model after a resume. */
export const reportCutShort: Listening = Effect.zipRight(
  Registry.on("agent/session-end", tellPerson),
  Registry.on("agent/session-start", ({ source }) => (source === "resume" ? tellModel() : Effect.void))
)

export const wakeOnEnd: Listening = Registry.on("job/end", ({ id }) =>
  Effect.flatMap(Session, (session) => {
    const notice = session.queue.messages.find(({ message }) => message.source["job"] === id)
    return notice === undefined ? Effect.void : wakeFor(session, notice.message)
  })
)
