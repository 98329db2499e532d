import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Jobs } from "../../../services/Jobs.js"
import { Settings } from "../../../services/Settings.js"
import { perSession } from "../../shared/effect/perSession.js"
import { JobTable } from "./JobTable.js"

export const layer: Layer.Layer<Jobs, never, Settings> = Layer.effect(
  Jobs,
  Effect.map(Settings, ({ limits }) => {
    const table = perSession((session) => new JobTable(session, limits))
    return Jobs.of({
      start: (job) => Effect.flatMap(table, (jobs) => jobs.start(job)),
      list: Effect.map(table, (jobs) => jobs.list()),
      read: (id, wait) => Effect.flatMap(table, (jobs) => jobs.read(id, wait)),
      kill: (id, reason) => Effect.flatMap(table, (jobs) => jobs.kill(id, reason))
    })
  })
)
