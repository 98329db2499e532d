import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { isBackground } from "../../layers/hooks/config/Handler.js"
import { loadedIn, type Trial, tryEvent } from "../../layers/hooks/inspect.js"
import type { Hook, HookOutcome } from "../../layers/hooks/protocol.js"
import * as FakeHookRunner from "../../layers/hooks/runner/FakeHookRunner.js"
import * as HookRunnerLive from "../../layers/hooks/runner/HookRunnerLive.js"
import * as FakeMcpConnector from "../../layers/mcp/FakeMcpConnector.js"
import { oneLine } from "../../layers/shared/text/clip.js"
import { parseObject } from "../../layers/shared/text/json.js"
import * as MemoryStore from "../../layers/store/MemoryStore.js"
import { ConfigError } from "../../services/ConfigError.js"
import { McpConnector } from "../../services/McpConnector.js"
import type { JsonObject } from "../../services/Message.js"
import type { SessionHandle } from "../../services/Session.js"
import { Sessions } from "../../services/Sessions.js"
import type * as Host from "../host/Host.js"
import type { HostFlags } from "./flags.js"
import { hostLayer } from "./hostLayer.js"
import { printAside, printJson, printLine, printTable } from "./output.js"
import type { CliHandler } from "./parsing/command.js"
import { loadSetup } from "./setup.js"

type HooksListInput = HostFlags & { readonly json: boolean }

type HooksTestInput = HooksListInput & { readonly event: string } & Readonly<
    Record<"tool" | "command" | "input" | "text" | "subject", string | undefined>
  >

const nothingLoads =
  "No hooks load. Pass --hooks claude-code, --hooks codex or --plugin-dir DIR, or set them in the profile."

/** Fakes every MCP server as connected and empty, so that no real server is started. */
const noServers: Layer.Layer<McpConnector> = Layer.map(FakeMcpConnector.make({ empty: {} }).layer, (context) => {
  const fake = Context.get(context, McpConnector)
  return Context.make(McpConnector, { ...fake, connect: (options) => fake.connect({ ...options, name: "empty" }) })
})

/** The session that `bridle run` would open, except that it is not stored and its hooks go to a fake runner. */
const rehearsal = (
  flags: HostFlags,
  overrides: Layer.Layer<never> = Layer.empty
): Effect.Effect<readonly [SessionHandle, Context.Context<Host.Services>], unknown, Scope.Scope> =>
  Effect.gen(function* () {
    const quiet = Layer.mergeAll(MemoryStore.layer, FakeHookRunner.make().layer, overrides)
    const host = yield* Layer.build(hostLayer(yield* loadSetup(flags), { overrides: quiet }))
    const session = yield* Effect.acquireRelease(Sessions.start(), ({ id }) => Effect.ignore(Sessions.delete(id))).pipe(
      Effect.provide(host)
    )
    return [session, host] as const
  })

const describe = ({ dialect, event, matcher, handler, label, timeoutMs, source, field }: Hook): JsonObject => ({
  dialect: dialect.name,
  event,
  matcher,
  if: handler.if,
  type: handler.type,
  handler: label,
  async: isBackground(handler),
  timeoutMs,
  file: source.file,
  field
})

const columns = ({ dialect, matcher, handler, label }: Hook): Array<string> => [
  dialect.name,
  [matcher || "*", ...(handler.if === undefined ? [] : ["if", handler.if])].join(" "),
  `${handler.type === "command" ? "" : `${handler.type}: `}${oneLine(label, 100)}`
]

export const list: CliHandler<HooksListInput> = Effect.fnUntraced(function* (flags) {
  const [session] = yield* rehearsal(flags, noServers)
  const { hooks, rules, searched } = yield* loadedIn(session)
  if (flags.json) return yield* printJson(hooks.map(describe))
  yield* hooks.length === 0
    ? printAside(searched.length === 0 ? nothingLoads : `No hooks load from ${searched.join(", ")}.`)
    : printTable(
        ["EVENT", "PROGRAM", "MATCHER", "HANDLER", "FILE"],
        hooks.map((hook) => [hook.event, ...columns(hook), hook.source.file])
      )
  if (rules.length === 0) return
  yield* printLine("")
  yield* printTable(
    ["RULE", "EFFECT", "FILE"],
    rules.map(({ rule, kind, file }) => [rule, kind, file])
  )
})

const describeOutcome = (outcome: HookOutcome): Array<string> => {
  const { decision, reason, output, feedback = [], context = [], messages = [], stop, elicitation } = outcome
  const facts = [
    ["Decision", decision ?? "none"],
    ["Reason", reason],
    ["New arguments", outcome.arguments && JSON.stringify(outcome.arguments)],
    ["New output", output],
    ["Answer", elicitation && JSON.stringify(elicitation)],
    ["The turn ends", outcome.interrupt ? "at once" : stop],
    ...[...feedback, ...context].map((text) => ["For the model", text]),
    ...messages.map((text) => ["For you", text])
  ]
  return facts.flatMap(([name, value]) => (value === undefined ? [] : [`${name}: ${value}`]))
}

const printTrial = Effect.fnUntraced(function* ({ payloads, hooks, outcome }: Trial) {
  for (const [dialect, payload] of Object.entries(payloads)) {
    yield* printLine(`Payload for ${dialect}: ${JSON.stringify(payload)}\n`, "dim")
  }
  yield* printTable(
    ["PROGRAM", "MATCHER", "HANDLER", "RESULT", "EXIT", "STDERR"],
    hooks.map(({ hook, result }) => [
      ...columns(hook),
      result?.decision ?? "not run",
      String(result?.exitCode ?? ""),
      oneLine(result?.stderrSummary ?? "", 80)
    ])
  )
  yield* printLine(`\n${describeOutcome(outcome).join("\n")}`)
})

export const test: CliHandler<HooksTestInput> = Effect.fnUntraced(function* (flags) {
  const { event, command } = flags
  const given = parseObject(flags.input ?? "{}")
  if (given === undefined) return yield* new ConfigError({ field: "--input", problem: "It must be a JSON object." })
  const input = { ...given, ...(command !== undefined && { command }) }

  const [session, host] = yield* rehearsal(flags)
  const trial = yield* tryEvent(session, event, { ...flags, input }).pipe(
    Effect.provide(HookRunnerLive.layer),
    Effect.provide(host)
  )
  const hooks = trial.hooks.map(({ hook, result }) => ({ ...describe(hook), matched: result !== undefined, result }))
  if (flags.json) return yield* printJson({ ...trial, hooks })
  yield* hooks.length === 0
    ? printAside(`No ${event} hook loads. "bridle hooks list" shows those that do.`)
    : printTrial(trial)
})
