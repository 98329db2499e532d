import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { JobKillArguments, JobOutputArguments } from "../../../services/BuiltInTools.js"
import { Jobs } from "../../../services/Jobs.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import { Settings } from "../../../services/Settings.js"
import * as Tool from "../../../services/Tool.js"
import { countOr } from "../../shared/config/countOr.js"
import { reportCutShort, wakeOnEnd } from "./endings.js"
import { describeStatus } from "./JobTable.js"
import { jobNames } from "../../shared/tools/otherNames.js"

const Config = Schema.Struct({
  waitTimeoutMs: countOr(30_000),
  maxWaitTimeoutMs: countOr(600_000),
  /** A job that ends starts a turn in its idle session. By default, the host's `wake`. */
  wake: Schema.optional(Schema.Boolean)
})

const register = Effect.fnUntraced(function* ({ waitTimeoutMs, maxWaitTimeoutMs, wake }: typeof Config.Type) {
  const jobs = yield* Jobs
  // Every host has `Settings`. Requiring it would break programs that spell out their presets' requirements.
  const settings = Option.getOrUndefined(yield* Effect.serviceOption(Settings))
  yield* reportCutShort
  if (wake ?? settings?.wake) yield* wakeOnEnd
  yield* Registry.tool(
    Tool.make("job_list", {
      otherNames: {},
      description: "List this session's background jobs, with their status.",
      parameters: Schema.Struct({}),
      access: "read",
      concurrencySafe: true,
      execute: () => jobs.list,
      render: (all) =>
        all.map((job) => `${job.id} [${job.kind}] ${describeStatus(job)} — ${job.label}`).join("\n") || "No jobs."
    })
  )
  yield* Registry.tool(
    Tool.make("job_output", {
      otherNames: jobNames,
      description:
        "Read what a background job has written since you last read it. You get a notice when a job ends, so do not " +
        "poll. If you need its result to go on, or before you finish, set wait.",
      parameters: JobOutputArguments,
      access: "read",
      concurrencySafe: true,
      execute: ({ job_id, timeout_ms, wait = timeout_ms !== undefined }) =>
        jobs.read(job_id, wait ? Math.min(timeout_ms ?? waitTimeoutMs, maxWaitTimeoutMs) : undefined),
      render: ({ job, output }) => `${output.trimEnd() || "(no new output)"}\n[status: ${describeStatus(job)}]`
    })
  )
  yield* Registry.tool(
    Tool.make("job_kill", {
      otherNames: jobNames,
      description: "End a background job and all that it started.",
      parameters: JobKillArguments,
      access: "confined",
      execute: ({ job_id, reason }) => jobs.kill(job_id, reason),
      render: (job) => `${job.id} [status: ${describeStatus(job)}]`
    })
  )
})

/** The `tool-jobs` row: `job_list`, `job_output` and `job_kill`. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Registry | Jobs> = Plugin.make({
  name: "tool-jobs",
  config: Config,
  standing: (config) => Layer.scopedDiscard(register(config))
})
