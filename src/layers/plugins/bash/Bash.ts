import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { BashArguments, escalationOf } from "../../../services/BuiltInTools.js"
import { Jobs } from "../../../services/Jobs.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import type { Session } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import type { Confinement, Shell, ShellError, SpawnRequest } from "../../../services/Shell.js"
import * as Tool from "../../../services/Tool.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { countOr } from "../../shared/config/countOr.js"
import { currentWorkspace, kindAt } from "../../shared/files/workspace.js"
import { outputBudget, TextWindow } from "../../shared/text/TextWindow.js"
import { Capture } from "./Capture.js"
import {
  bashRequest,
  type ProcessResult,
  defaultMaxSavedBytes,
  describeExit,
  renderCommand,
  runToEnd,
  withoutEscapes
} from "../../shared/process/commands.js"
import { locateToRead, mayAsk } from "../../shared/files/access.js"
import { nearestNames } from "../../shared/files/missing.js"
import { bashNames } from "../../shared/tools/otherNames.js"
import { attendNetwork, reviewNotes } from "./review.js"
import { workspaceContext } from "./workspaceContext.js"

const Config = Schema.Struct({
  timeoutMs: countOr(120_000),
  maxTimeoutMs: countOr(3_600_000),
  maxSavedBytes: countOr(defaultMaxSavedBytes),
  enableRunInBackground: Schema.optionalWith(Schema.Boolean, { default: () => true }),
  /** Tells the model what it may write, and git's branch and status. */
  describeWorkspace: Schema.optionalWith(Schema.Boolean, { default: () => true })
})
type Config = typeof Config.Type

const workingFolder = Effect.fnUntraced(function* (workdir: string | undefined, { workspace }: Confinement) {
  const place = yield* locateToRead(workdir ?? ".")
  const path = workdir === undefined ? workspace : place.path
  const kind = yield* kindAt(place)
  if (kind === "folder") return path
  const nearest = kind === undefined ? yield* nearestNames(place) : ""
  return yield* new Tool.ToolError({
    code: "NOT_FOUND",
    message: `There is no folder ${path} to run the command in.${nearest}`
  })
})

const inForeground = Effect.fnUntraced(function* (
  command: string,
  request: SpawnRequest,
  confinement: Confinement,
  { timeoutMs: wanted, maxTimeoutMs, maxSavedBytes }: Config
) {
  const timeoutMs = Math.min(wanted, maxTimeoutMs)
  const maxBytes = outputBudget((yield* Settings).limits)
  const capture = Capture.make({ tempDir: confinement.tempDir, maxBytes, maxSavedBytes })
  const [out, err] = [yield* capture, yield* capture]
  const { showOutput } = yield* ToolCall
  const child = yield* (yield* currentWorkspace).spawn(request)
  yield* attendNetwork(child, confinement)
  const exit = yield* runToEnd(
    child,
    {
      stdout: withoutEscapes((text) => out.add(text), showOutput),
      stderr: withoutEscapes((text) => err.add(text), showOutput)
    },
    Effect.sleep(timeoutMs)
  )
  // Each stream gets half of the room, and whatever the other leaves.
  const share = (other: Capture): number => maxBytes - Math.min(other.bytes, Math.floor(maxBytes / 2))
  const [stdout, stderr] = [out.text(share(err)), err.text(share(out))]
  const ending = exit.cut
    ? [
        `[timed out after ${timeoutMs} ms${timeoutMs < maxTimeoutMs ? ". Give a longer timeoutMs, or use" : ", the most that timeoutMs can be. Use"} run_in_background.]`
      ]
    : exit.code === 0
      ? []
      : [`[${describeExit(exit)}]`]
  const failed = exit.code !== 0
  // In `npm install 2>&1 | tail`, a failure shows neither in the exit code nor on standard error.
  const complaints = failed || /2>&1|\|&/.test(command) ? `${stdout}\n${stderr}` : stderr
  const notes = [
    ...ending,
    ...(yield* reviewNotes(child, confinement, { command, complaints, failed, escalates: yield* mayAsk }))
  ]
  return { stdout, stderr, exitCode: exit.code, signal: exit.signal, timedOut: exit.cut, notes } satisfies ProcessResult
})

const inBackground = Effect.fnUntraced(function* (
  command: string,
  request: SpawnRequest,
  confinement: Confinement,
  hasTimeout: boolean
) {
  const [jobs, workspace] = [yield* Jobs, yield* currentWorkspace]
  const escalates = yield* mayAsk
  const started = yield* Deferred.make<void, ShellError>()
  const { id } = yield* jobs.start({
    kind: "bash",
    label: command,
    run: (write) =>
      workspace.spawn(request).pipe(
        // If the command cannot start, this tool call fails, and no notice of the job's end follows.
        Effect.catchAll((error) => Effect.zipRight(Deferred.fail(started, error), Effect.never)),
        Effect.tap(() => Deferred.succeed(started, undefined)),
        Effect.flatMap((child) => {
          const seen = new TextWindow(16 * 1024)
          const take = (text: string): void => {
            seen.add(text)
            write(text)
          }
          return Effect.tap(
            runToEnd(child, { stdout: withoutEscapes(take), stderr: withoutEscapes(take) }),
            ({ code }) =>
              Effect.map(
                reviewNotes(child, confinement, {
                  command,
                  complaints: code === 0 ? "" : seen.text(),
                  failed: code !== 0,
                  escalates
                }),
                (notes) => notes.forEach((note) => write(`\n${note}`))
              )
          )
        }),
        Effect.map(
          (exit) => ({ status: exit.code === 0 ? "completed" : "failed", detail: describeExit(exit) }) as const
        )
      )
  })
  yield* Effect.onError(Deferred.await(started), () => Effect.ignore(jobs.kill(id, "it did not start")))
  const notes = [
    `Started background job ${id}. Read it with job_output, and end it with job_kill.`,
    ...(hasTimeout ? ["[timeoutMs does not apply to a job: it runs until it ends or is killed.]"] : [])
  ]
  return {
    stdout: "",
    stderr: "",
    exitCode: null,
    signal: null,
    timedOut: false,
    jobId: id,
    notes
  } satisfies ProcessResult
})

const describe = ({ timeoutMs, enableRunInBackground }: Config): string =>
  "Run a bash command in the workspace. Each call is a new shell with no input and no terminal, so cd and variables " +
  `do not carry over. It is ended after ${timeoutMs} ms unless you give timeoutMs, and whatever it leaves running ` +
  `ends with it.${enableRunInBackground ? " For a server or a long task, set run_in_background." : ""} ` +
  "Long output keeps its start and end, and names a file with all of it."

const bash = (config: Config): Tool.Tool<Shell | Jobs | Settings | ToolCall | Session> =>
  Tool.make("bash", {
    otherNames: bashNames,
    description: describe(config),
    parameters: BashArguments,
    access: "confined",
    subject: ({ command }) => ({ kind: "command", command }),
    escalation: escalationOf,
    preview: ({ command, workdir, run_in_background }) => {
      const where = [workdir === undefined ? "" : `in ${workdir}`, run_in_background ? "in the background" : ""]
      const title = where.filter((part) => part !== "").join(", ")
      return Effect.succeed({ kind: "command", text: command, ...(title !== "" && { title }) })
    },
    display: ({ command }) => ({ kind: "execute", title: command }),
    execute: Effect.fnUntraced(function* ({ command, workdir, timeoutMs, run_in_background }) {
      const confinement = yield* (yield* ToolCall).confinement
      const request = yield* bashRequest(["-c", "--", command], yield* workingFolder(workdir, confinement), confinement)
      if (run_in_background !== true) {
        return yield* inForeground(command, request, confinement, {
          ...config,
          timeoutMs: timeoutMs ?? config.timeoutMs
        })
      }
      if (config.enableRunInBackground)
        return yield* inBackground(command, request, confinement, timeoutMs !== undefined)
      const message = "Background commands are switched off here. Call it again without run_in_background."
      return yield* new Tool.ToolError({ code: "JOBS_UNAVAILABLE", message })
    }),
    render: renderCommand
  })

/** The `tool-bash` row. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Registry | Shell | Jobs | Settings> =
  Plugin.make({
    name: "tool-bash",
    config: Config,
    standing: (config) =>
      Layer.scopedDiscard(
        Effect.zipRight(
          Registry.tool(bash(config)),
          config.describeWorkspace ? Registry.section(workspaceContext()) : Effect.void
        )
      )
  })
