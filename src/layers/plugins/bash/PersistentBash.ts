import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import { BashArguments, type BashValue } from "../../../services/BuiltInTools.js"
import * as Plugin from "../../../services/Plugin.js"
import { Registry } from "../../../services/Registry.js"
import { Session, type SessionHandle } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import type { Shell, ShellError, SpawnRequest } from "../../../services/Shell.js"
import * as Tool from "../../../services/Tool.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { countOr } from "../../shared/config/countOr.js"
import { perSession } from "../../shared/effect/perSession.js"
import { currentWorkspace, kindAt } from "../../shared/files/workspace.js"
import { outputBudget } from "../../shared/text/TextWindow.js"
import { Capture } from "./Capture.js"
import {
  bashRequest,
  type ProcessResult,
  defaultMaxSavedBytes,
  describeExit,
  renderCommand
} from "../../shared/process/commands.js"
import { type LongShell, makeLongShell } from "./LongShell.js"
import { persistentBashNames } from "../../shared/tools/otherNames.js"
import { attendNetwork, reviewNotes } from "./review.js"
import { workspaceContext } from "./workspaceContext.js"

const defaultDescription =
  "Run a command in a bash shell that stays open: the working folder, variables and background processes carry over " +
  "from call to call. Commands get no input and no terminal."

const Config = Schema.Struct({
  timeoutMs: countOr(300_000),
  maxOutputChars: countOr(16_000),
  description: Schema.optionalWith(Schema.String, { default: () => defaultDescription })
})

interface Open {
  readonly shell: LongShell
  readonly close: Effect.Effect<void>
  /** The `keyOf` the request that started the shell. A call under any other sandbox needs a new shell. */
  readonly key: string
  /** Where its next command starts. */
  cwd: string
}

/** A shell follows changes to its allow-list, so only whether there is one counts. */
const keyOf = (request: SpawnRequest): string =>
  JSON.stringify(request, (name, value: unknown) => (name === "allowDomains" ? value !== undefined : value))

const open = Effect.fnUntraced(function* (
  session: SessionHandle,
  request: SpawnRequest,
  cwd: string
): Effect.fn.Return<Open, ShellError, Shell> {
  const scope = yield* Scope.fork(session.scope, ExecutionStrategy.sequential)
  const close = Scope.close(scope, Exit.void)
  const shell = yield* Effect.zipRight(session.hold, (yield* currentWorkspace).spawn({ ...request, cwd })).pipe(
    Effect.flatMap(makeLongShell),
    Scope.extend(scope),
    Effect.onError(() => close)
  )
  return { shell, close, key: keyOf(request), cwd }
})

const startsAfresh = "The next command starts a new shell in the workspace."

const register = Effect.fnUntraced(function* ({ timeoutMs, maxOutputChars, description }: typeof Config.Type) {
  const shells = new WeakMap<SessionHandle, Open>()

  const execute = Effect.fnUntraced(function* ({ command }: { readonly command: string }) {
    const session = yield* Session
    const confinement = yield* (yield* ToolCall).confinement
    const request = yield* bashRequest(["-s"], confinement.workspace, confinement)
    const notes: Array<string> = []

    let current = shells.get(session)
    let cwd = request.cwd
    if (current !== undefined && (current.key !== keyOf(request) || current.shell.hasEnded())) {
      const why = current.shell.hasEnded() ? "The last shell had ended" : "The sandbox or the environment changed"
      // Keep the old shell's folder: a `git add .` that the person has just allowed must run where the model meant.
      const place = yield* (yield* currentWorkspace).locate(current.cwd, confinement)
      if (!current.shell.hasEnded() && (yield* kindAt(place)) === "folder") cwd = current.cwd
      notes.push(`[${why}, so this ran in a new shell in ${cwd === request.cwd ? "the workspace" : cwd}.]`)
      yield* current.close
      current = undefined
    }
    shells.delete(session)
    current ??= yield* open(session, request, cwd)
    shells.set(session, current)
    const { shell, close, cwd: startedIn } = current
    yield* attendNetwork(shell, confinement)

    const maxBytes = Math.min(maxOutputChars, outputBudget((yield* Settings).limits))
    const output = yield* Capture.make({ tempDir: confinement.tempDir, maxBytes, maxSavedBytes: defaultMaxSavedBytes })
    const end = yield* shell
      .run(command, (text) => output.add(text), (yield* ToolCall).showOutput)
      .pipe(
        Effect.onInterrupt(() => close),
        Effect.timeoutOption(timeoutMs),
        Effect.map(Option.getOrUndefined)
      )
    if (end === undefined) notes.push(`[timed out after ${timeoutMs} ms. ${startsAfresh}]`)
    else if (end.code !== 0) notes.push(`[${describeExit(end)}]`)
    if (end?.shellEnded) notes.push(`[The shell has ended. ${startsAfresh}]`)
    current.cwd = end?.cwd ?? startedIn
    const stdout = output.text()
    const report = { command, complaints: stdout, failed: end?.code !== 0, escalates: false, cwd: startedIn }
    notes.push(...(yield* reviewNotes(shell, confinement, report)))
    if (end === undefined || end.shellEnded) yield* Effect.andThen(close, () => shells.delete(session))

    const value: BashValue = {
      stdout,
      stderr: "",
      exitCode: end?.code ?? null,
      signal: end?.signal ?? null,
      timedOut: !end,
      cwd: end?.cwd
    }
    return { ...value, notes } satisfies ProcessResult
  })

  // A plugin's own call can come at any moment, and a shell runs one command at a time.
  const turn = perSession(() => Effect.unsafeMakeSemaphore(1))

  yield* Registry.section(workspaceContext())
  yield* Registry.tool(
    Tool.make("bash", {
      otherNames: persistentBashNames,
      description,
      parameters: BashArguments.from.pick("command"),
      access: "confined",
      subject: ({ command }) => ({ kind: "command", command }),
      preview: ({ command }) => Effect.succeed({ kind: "command", text: command }),
      display: ({ command }) => ({ kind: "execute", title: command }),
      execute: (args) => Effect.flatMap(turn, (lock) => lock.withPermits(1)(execute(args))),
      render: renderCommand
    })
  )
})

/** The `tool-bash-persistent` row. */
export const plugin: Plugin.Configurable<typeof Config.Encoded, never, Registry | Shell | Settings> = Plugin.make({
  name: "tool-bash-persistent",
  config: Config,
  standing: (config) => Layer.scopedDiscard(register(config))
})
