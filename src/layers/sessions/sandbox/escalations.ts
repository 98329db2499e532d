/** What to ask the person when a call needs more than the sandbox allows, and what their answer changes. */
import * as fs from "node:fs/promises"
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import type { ApprovalAnswer, ApprovalRequest } from "../../../services/Approval.js"
import { type Escalation, isNarrow, isWider, modeUnder, type SandboxMode } from "../../../services/Permissions.js"
import { failure, type Outcome } from "../../../services/Tool.js"
import { workspaceOf } from "../../../services/workspaceMoves.js"
import { isInside } from "../../shared/files/realPath.js"
import { describeError } from "../../shared/text/describeError.js"
import { describeOpening } from "../../shared/text/describeOpening.js"
import { logKnobs } from "../permissionChanges.js"
import type { DecodedCall } from "../pipeline/Call.js"
import type { SessionRuntime } from "../SessionRuntime.js"
import type { GitPlace } from "./gitWrites.js"
import { grantHost, hostQuestion } from "./hosts.js"
import { lookAt } from "./lookAt.js"
import { choiceFileOf } from "./rememberedGit.js"

export type EscalationQuestion = Pick<ApprovalRequest, "cause" | "reason" | "offersAlways"> & {
  readonly escalation: Escalation
}

const invalid = (message: string): Effect.Effect<never, Outcome> => Effect.fail(failure("INVALID_ARGS", message))

/** The real path of a folder that a call asks for, unless the session has it already. */
const folderToOpen = Effect.fnUntraced(function* (
  runtime: SessionRuntime,
  call: DecodedCall,
  given: string
): Effect.fn.Return<string | undefined, Outcome> {
  const { handle, host } = runtime
  const userHome = host.settings.userHome ?? os.homedir()
  const expanded = given.replace(/^~(?=\/|$)/, () => userHome)
  const { path: folder, kind } = yield* lookAt(runtime, call, expanded)
  if (kind !== "folder") return yield* invalid(`add_dir must be a folder that exists, and ${folder} is not.`)
  if ([handle.workspace, ...(handle.permissions.addDirs ?? [])].some((open) => isInside(open, folder))) return undefined
  return isInside(folder, (yield* lookAt(runtime, call, userHome)).path)
    ? yield* invalid(`add_dir cannot open ${folder}, which holds the person's whole home. Name a folder further down.`)
    : folder
})

/** The git commands in a call's line that the closed git folder would stop. */
const blockedGitCommands = (runtime: SessionRuntime, call: DecodedCall): Effect.Effect<ReadonlyArray<string>> => {
  const { subject } = call.invocation
  const { permissions, settings } = runtime.host
  if (subject?.kind !== "command" || call.info.access !== "confined" || !subject.command.includes("git")) {
    return Effect.succeed([])
  }
  const { workspace } = runtime.handle
  const { workdir } = call.info.arguments
  const cwd = path.resolve(workspace, typeof workdir === "string" ? workdir : ".")
  const kindAt: GitPlace["kindAt"] = (file) => Effect.map(lookAt(runtime, call, file), ({ kind }) => kind)
  return Effect.gen(function* () {
    const commands = yield* permissions.commandsIn?.(subject.command) ?? Effect.succeed([])
    const { blockedGitWrites } = yield* Effect.promise(() => import("./gitWrites.js"))
    return yield* blockedGitWrites(commands, { workspace, cwd, writable: settings.writable, kindAt })
  })
}

const question = Effect.fnUntraced(function* (
  runtime: SessionRuntime,
  call: DecodedCall,
  sandbox: SandboxMode,
  ceiling: SandboxMode | undefined
): Effect.fn.Return<EscalationQuestion | undefined, Outcome> {
  const asked = call.invocation.escalation
  const { git: knob = "read" } = runtime.handle.permissions
  const mode = asked === undefined ? sandbox : modeUnder(asked)
  if (isWider(sandbox, mode)) {
    if (isNarrow(asked)) return undefined
    return yield* invalid(`sandbox_permissions must be wider than the current mode, ${sandbox}. Leave it out.`)
  }
  if (asked?.git === true && knob === "read") {
    return yield* invalid(
      "This session may only read git, so git_write cannot be asked for. The person can change that."
    )
  }
  const folder = asked?.folder === undefined ? undefined : yield* folderToOpen(runtime, call, asked.folder)
  const mayAskGit = mode === "workspace-write" && knob === "ask"
  const writes = mayAskGit ? yield* blockedGitCommands(runtime, call) : []
  const git = mayAskGit && (asked?.git === true || writes.length > 0)
  if (mode === sandbox && !git && folder === undefined) return undefined

  const escalation: Escalation = {
    mode: folder === undefined ? mode : "danger-full-access",
    justification: asked?.justification ?? `The line runs ${writes.join(", ")}.`,
    ...(git && { git }),
    ...(folder !== undefined && { folder })
  }
  if (ceiling !== undefined && isWider(escalation.mode, ceiling)) {
    return yield* Effect.fail(failure("DENIED", `Calls are held to ${ceiling} for now, and cannot leave that sandbox.`))
  }
  const what = isNarrow(escalation) ? describeOpening(escalation) : `escalate sandbox to ${mode}`
  const offersAlways = git && choiceFileOf(runtime.host.settings, runtime.handle.header) !== undefined
  return {
    cause: "escalation",
    reason: `${what}: ${escalation.justification}`,
    escalation,
    ...(offersAlways && { offersAlways })
  }
})

const nothingToAsk = Effect.succeed(undefined)

/**
 * What to ask the person, or `undefined` if the call needs no more than `sandbox`. Fails with the refusal if it may not
 * ask. Once allowed, the call runs under `modeUnder(escalation)`, with the escalation as its `widenedBy`.
 */
export const escalationQuestion = (
  runtime: SessionRuntime,
  call: DecodedCall,
  sandbox: SandboxMode,
  ceiling: SandboxMode | undefined
): Effect.Effect<EscalationQuestion | undefined, Outcome> => {
  const { escalation, subject } = call.invocation
  const aboutHost = hostQuestion(runtime, subject)
  if (aboutHost !== undefined) {
    return escalation === undefined
      ? Effect.succeed(aboutHost)
      : invalid("One call cannot ask both for a host that is not on the allow-list and for a wider sandbox.")
  }
  return escalation === undefined && subject?.kind !== "command"
    ? nothingToAsk
    : question(runtime, call, sandbox, ceiling)
}

/** Applies the part of an answer that outlasts its call. It needs only the logged request, and may be repeated. */
export const applySandboxAnswer = (
  runtime: SessionRuntime,
  { escalation, offersAlways }: Pick<ApprovalRequest, "escalation" | "offersAlways">,
  answer: ApprovalAnswer
): Effect.Effect<void> =>
  Effect.suspend(() => {
    if (escalation === undefined || answer.outcome !== "allowed-once") return Effect.void
    const always = answer.always === true && offersAlways === true
    if (!always && answer.grant !== true) return Effect.void
    const { host: reached } = escalation
    if (reached !== undefined) return Effect.sync(() => grantHost(runtime, reached))

    const { log, host, notify } = runtime
    const now = log.state.permissions
    // The person may have set git to `read` while the question waited.
    const opensGit = escalation.git === true && now.git !== undefined && now.git !== "read"
    const addDirs = [
      ...new Set([...(now.addDirs ?? []), ...(escalation.folder === undefined ? [] : [escalation.folder])])
    ]
    logKnobs(log, { ...now, addDirs, ...(opensGit && { git: "write" }) }, "change")

    const file = always && opensGit ? choiceFileOf(host.settings, log.header, workspaceOf(log)) : undefined
    if (file === undefined) return Effect.void
    return Effect.tryPromise(async () => {
      await fs.mkdir(path.dirname(file), { recursive: true, mode: 0o700 })
      await fs.writeFile(file, `${workspaceOf(log)}\n`, { mode: 0o600 })
    }).pipe(
      Effect.catchAll(({ error }) =>
        notify({
          level: "warning",
          text: `Git is open for this session only. "Always" was not saved: ${describeError(error)}`
        })
      )
    )
  })
