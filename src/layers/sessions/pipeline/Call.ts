import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Scope from "effect/Scope"
import type { CallInfo } from "../../../services/ExtensionPoints.js"
import type { JsonObject } from "../../../services/Message.js"
import type { Escalation, SandboxMode } from "../../../services/Permissions.js"
import { failure, type Invocation, type Outcome } from "../../../services/Tool.js"
import { ToolCall, type ToolCallService } from "../../../services/ToolCall.js"
import { pointToOwnTool } from "../../shared/text/claudeCodeTools.js"
import { describeError } from "../../shared/text/describeError.js"
import { maxNesting, nestsTooDeeply } from "../../shared/text/nesting.js"
import { didYouMean } from "../../shared/text/suggest.js"
import type { Entry } from "../mount/Registrations.js"
import { confinementOf } from "../sandbox/confinement.js"
import type { SessionRuntime } from "../SessionRuntime.js"
import { isDenied } from "./isDenied.js"
import { askToReach } from "../sandbox/hosts.js"

export interface RawCall {
  readonly callId: string
  readonly name: string
  readonly arguments: string
  readonly caller?: string | undefined
}

/** A call of a known tool, with arguments that fit its Schema. */
export interface DecodedCall {
  readonly entry: Entry<"tool">
  readonly info: CallInfo
  readonly invocation: Invocation<unknown>
  /** The escalation that the person is asked for, or has allowed. */
  readonly widenedBy?: Escalation | undefined
}

export const tooDeep: string = `they nest more than ${maxNesting} levels deep.`

export const invalidArguments = (name: string, fault: string): Outcome =>
  failure("INVALID_ARGS", `Invalid arguments for ${name}: ${fault}\nCorrect them and call it again.`)

export const withArguments = (
  { entry, info }: Pick<DecodedCall, "entry" | "info">,
  args: JsonObject
): Either.Either<DecodedCall, Outcome> =>
  Either.try({ try: () => entry.value.invoke(args), catch: describeError }).pipe(
    Either.flatMap((decoded) => decoded),
    Either.mapBoth({
      onLeft: (fault) => invalidArguments(info.name, fault),
      onRight: (invocation) => ({ entry, info: { ...info, arguments: invocation.renamed ?? args }, invocation })
    })
  )

const parseArguments = (text: string): Either.Either<JsonObject, string> =>
  Either.try({
    try: (): unknown => (text.trim() === "" ? {} : JSON.parse(text)),
    catch: (error) => `they are not valid JSON (${describeError(error)}).`
  }).pipe(
    Either.filterOrLeft(Predicate.isRecord, () => "they must be a JSON object."),
    Either.filterOrLeft(
      (args) => !nestsTooDeeply(args),
      () => tooDeep
    )
  )

/** Never suggests another MCP server's tool, which may be the same tool for another system. */
const hintFor = (name: string, offered: ReadonlyArray<string>): string => {
  const server = /^mcp__.+?__/.exec(name)?.[0]
  if (server === undefined) return pointToOwnTool(name, offered) ?? didYouMean(name, offered)
  const own = offered.filter((each) => each.startsWith(server))
  return own.length > 0 ? didYouMean(name, own) : " If that MCP server exists, it may be down at present."
}

export const decodeCall = (
  { composition }: SessionRuntime,
  { callId, name, arguments: text, caller }: RawCall
): Either.Either<DecodedCall, { readonly info: CallInfo; readonly outcome: Outcome }> => {
  const entry = composition.tool(name)
  const args = parseArguments(text)
  const info = { callId, name, arguments: Either.getOrElse(args, () => ({})), access: entry?.value.access, caller }
  if (entry === undefined) {
    const names = composition.specs.map((spec) => spec.name)
    const message = `There is no tool named "${name}".${hintFor(name, names)} The tools are: ${names.join(", ") || "none"}.`
    return Either.left({ info, outcome: failure("UNKNOWN_TOOL", message) })
  }
  if (Either.isLeft(args)) return Either.left({ info, outcome: invalidArguments(name, args.left) })
  return Either.mapLeft(withArguments({ entry, info }, args.right), (outcome) => ({ info, outcome }))
}

/** Runs a tool's own code, with its plugin's services, its `ToolCall` and a scope that closes afterwards. */
export const asTool = <A, E>(
  runtime: SessionRuntime,
  { entry, info, invocation: { subject }, widenedBy }: DecodedCall,
  sandbox: SandboxMode,
  effect: Effect.Effect<A, E, unknown>
): Effect.Effect<A, E> => {
  const toolCall: ToolCallService = {
    callId: info.callId,
    name: info.name,
    get paused() {
      return runtime.turn?.paused === true
    },
    confinement: Effect.suspend(() => confinementOf(runtime, sandbox, widenedBy, info.caller)),
    showOutput: (text) => runtime.log.publishOutput(info.callId, text),
    askToReach: (host) => askToReach(runtime, info, subject, host),
    isDenied: (toolName, subject) => isDenied(runtime, toolName, subject)
  }
  return Effect.scopedWith((scope) =>
    runtime.composition.run(entry.site, effect, [
      [ToolCall.key, toolCall],
      [Scope.Scope.key, scope]
    ])
  )
}
