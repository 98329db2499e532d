import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import type { PointInput, PointName, PointOutput } from "../../services/ExtensionPoints.js"
import type { TurnLimits } from "../../services/Limits.js"
import { type JsonObject, type Message, pluginMessage } from "../../services/Message.js"
import type { PermissionChange } from "../../services/Permissions.js"
import type { RequestAnswer } from "../../services/Requests.js"
import {
  type CommandOptions,
  type NoTypedAnswer,
  type Prompt,
  type PromptOptions,
  type QueueOptions,
  type SendOptions,
  SessionError,
  type SessionHandle,
  type TurnError,
  type TurnResult
} from "../../services/Session.js"
import { type EventType, isCoreEventType, type LiveEvent } from "../../services/SessionEvent.js"
import { StoreError } from "../../services/SessionStore.js"
import { inOwnContextOrNone } from "../shared/effect/asyncContext.js"
import { jsonFault } from "../shared/text/jsonFault.js"
import { runCommand } from "./commands.js"
import { emit } from "./emit.js"
import { callsArePaired } from "./log/storedLog.js"
import { checkModel, logModel } from "./modelChoice.js"
import { sessionSite, SiteRegistry } from "./mount/Registrations.js"
import { applyChange, describeChange, logKnobs, logRules, withinParent } from "./permissionChanges.js"
import { runPluginCall } from "./pipeline/runCalls.js"
import { answer, prompt, type Promptable, promptFor, send } from "./prompts.js"
import { SessionRequests } from "./requests/SessionRequests.js"
import { confinementOf } from "./sandbox/confinement.js"
import { spendAside } from "./spending.js"
import type { TempFolder } from "./TempFolder.js"
import { Queue } from "./turn/Queue.js"
import { newCallId } from "./turn/request.js"
import { workspaceOf } from "../../services/workspaceMoves.js"

export interface SessionInternals extends Promptable {
  readonly parts: {
    readonly scope: Scope.Scope
    readonly limits: TurnLimits
    readonly parent: { readonly handle: SessionHandle } | undefined
  }
  readonly tempFolder: TempFolder
  readonly closing: unknown
  readonly unloadable: boolean
  holds: number
  recompose: SessionHandle["recompose"]
  drain: SessionHandle["drain"]
  close(reason: PointInput<"agent/session-end">["reason"]): Effect.Effect<void>
}

type Of<Member extends keyof SessionHandle> = SessionHandle[Member] extends (...args: never) => infer Result
  ? Result
  : SessionHandle[Member]

/** The public face of a live session. A class, so that an idle session carries no closures of its own. */
export class Handle implements SessionHandle {
  readonly #session: SessionInternals
  readonly id: string
  readonly header: Of<"header">
  readonly workspace: string
  readonly limits: TurnLimits
  readonly scope: Scope.Scope
  readonly parent: SessionHandle | undefined

  constructor(session: SessionInternals) {
    this.#session = session
    this.header = session.log.header
    this.id = this.header.id
    this.workspace = workspaceOf(session.log)
    this.limits = session.parts.limits
    this.scope = session.parts.scope
    this.parent = session.parts.parent?.handle
  }

  get preset(): string {
    return this.#session.log.state.preset
  }

  get title(): string | undefined {
    return this.#session.log.state.title
  }

  get model(): string | undefined {
    return this.#session.log.state.model
  }

  get permissions(): Of<"permissions"> {
    const { host, log } = this.#session
    const own = log.state.permissions
    const mayAsk = log.state.delegated?.approval !== undefined
    return this.parent === undefined ? own : withinParent(host.settings, own, this.parent.permissions, mayAsk)
  }

  get status(): Of<"status"> {
    return this.#session.closing ? "closed" : this.#session.turns.running ? "running" : "idle"
  }

  get turn(): number {
    return this.#session.log.state.turn
  }

  get usage(): Of<"usage"> {
    return this.#session.log.state.usage
  }

  prompt(input: Prompt, options?: PromptOptions & { readonly output?: never }): Effect.Effect<TurnResult, TurnError>
  prompt<A, I>(
    input: Prompt,
    options: SendOptions & { readonly output: Schema.Schema<A, I> }
  ): Effect.Effect<TurnResult & { readonly output: A }, TurnError | NoTypedAnswer>
  prompt<A, I>(
    input: Prompt,
    { output, ...options }: PromptOptions & { readonly output?: Schema.Schema<A, I> } = {}
  ): Effect.Effect<TurnResult, TurnError | NoTypedAnswer> {
    const session = this.#session
    return output === undefined ? prompt(session, input, options) : promptFor(session, input, { ...options, output })
  }

  followup(message: Prompt, options?: QueueOptions): Of<"followup"> {
    return send(this.#session, "followup", message, options)
  }

  steer(message: Prompt, options?: QueueOptions): Of<"steer"> {
    return send(this.#session, "steer", message, options)
  }

  inject(message: Prompt, options?: SendOptions): Of<"inject"> {
    return send(this.#session, "inject", message, options)
  }

  get queue(): Of<"queue"> {
    return new Queue(this.#session)
  }

  answer(id: string, given: RequestAnswer): Of<"answer"> {
    return answer(this.#session, id, given)
  }

  get requests(): Of<"requests"> {
    return new SessionRequests(this.#session)
  }

  cancel(options: Parameters<SessionHandle["cancel"]>[0] = {}): Of<"cancel"> {
    // No value has the type `void & {…}`. It only says that the result may be ignored.
    return this.#session.turns.cancel(options.cause ?? "user", options.keepInbox ?? false) as Of<"cancel">
  }

  stopTurn(message?: string): Effect.Effect<void> {
    return Effect.suspend(() => {
      const { turn, log } = this.#session
      if (turn === undefined || turn.stop !== undefined) return Effect.void
      turn.stop = { message }
      return turn.paused ? Effect.ignore(this.#store(() => log.append("turn/stopping", { message }))) : Effect.void
    })
  }

  get idle(): Effect.Effect<void> {
    return this.#session.turns.awaitIdle()
  }

  get settled(): Of<"settled"> {
    return Effect.zipRight(this.#session.requests.expire(), this.#session.turns.awaitSettled())
  }

  command(line: string, options?: CommandOptions): Of<"command"> {
    return Effect.zipRight(this.#session.checkOpen(), this.#forCaller(runCommand(this.#session, line, options)))
  }

  /** Under `requireOwner`, keeps plugin code that runs outside a turn from seeing another request's async context. */
  #forCaller<A, E>(effect: Effect.Effect<A, E>): Effect.Effect<A, E> {
    return this.#session.host.requireOwner ? inOwnContextOrNone(effect) : effect
  }

  get commands(): Of<"commands"> {
    const entries = [...this.#session.composition.commands.values()]
    return entries.map(({ value: { name, description, hint } }) => ({ name, description, hint }))
  }

  get tools(): Of<"tools"> {
    return this.#session.composition.specs
  }

  recompose(preset: string): Of<"recompose"> {
    return this.#session.recompose(preset)
  }

  /** Changes the log, and waits until the change is stored. */
  #store(change: () => void): Effect.Effect<void, StoreError> {
    return Effect.zipRight(Effect.sync(change), this.flush)
  }

  setModel(model: string): Of<"setModel"> {
    const { log, models } = this.#session
    const selected = this.#store(() => logModel(log, { name: model, given: models.given }))
    return Effect.zipRight(checkModel(this.#session, model), selected)
  }

  setPermissions(change: PermissionChange): Of<"setPermissions"> {
    const { host, log, inbox } = this.#session
    const knobs = Effect.suspend(() => applyChange(host, log.state.permissions, change))
    return Effect.flatMap(knobs, (next) =>
      this.#store(() => {
        logRules(log, change.rules)
        if (!logKnobs(log, next, "change") || this.turn === 0) return
        const text = describeChange(this.permissions)
        inbox.add({ message: pluginMessage("permissions", text), target: "next-step", wakes: false, durable: true })
      })
    )
  }

  setTitle(title: string): Of<"setTitle"> {
    return this.#store(() => this.#session.log.append("session/title", { title }))
  }

  get log(): Of<"log"> {
    return this.#session.log.events
  }

  get events(): Stream.Stream<LiveEvent> {
    return this.eventsFrom(this.log.length)
  }

  eventsFrom(seq: number): Stream.Stream<LiveEvent> {
    return this.#session.log.stream(seq)
  }

  watch(seq: number): Of<"watch"> {
    return this.#session.log.watch(seq)
  }

  append<Data>({ type, ignorable }: EventType<Data>, data: Data): Effect.Effect<void, StoreError> {
    if (isCoreEventType(type)) return Effect.dieMessage(`Only the core may log "${type}".`)
    const fault = jsonFault(data)
    if (fault !== undefined) {
      const message = `The data of this "${type}" event is not JSON, so it was not logged: ${fault}`
      return new StoreError({ reason: "damaged", sessionId: this.id, message })
    }
    const { log } = this.#session
    return Effect.zipRight(
      Effect.sync(() => log.appendAny(type, data, ignorable)),
      log.flushIfIdle()
    )
  }

  addUsage(usage: Of<"usage">, source: string, model?: string): Of<"addUsage"> {
    const session = this.#session
    return Effect.zipRight(
      Effect.sync(() => spendAside(session, session.turn, usage, source, { model })),
      session.log.flushIfIdle()
    )
  }

  get flush(): Of<"flush"> {
    return this.#session.log.flush()
  }

  get history(): ReadonlyArray<Message> {
    return this.#session.log.state.history
  }

  replaceHistory(
    { start, count }: { readonly start: number; readonly count: number },
    messages: ReadonlyArray<Message>
  ): Of<"replaceHistory"> {
    const { log } = this.#session
    return Effect.suspend((): Of<"replaceHistory"> => {
      const open = [...log.state.awaited.keys()]
      const inRange = [start, count].every((n) => Number.isInteger(n) && n >= 0) && start + count <= this.history.length
      if (!inRange || !callsArePaired(this.history.toSpliced(start, count, ...messages), open)) {
        const message = inRange
          ? "That replacement would part a call from its result."
          : "That range is not in the history."
        return new SessionError({ reason: "invalid-option", sessionId: this.id, message })
      }
      const fault = jsonFault(messages)
      if (fault !== undefined) {
        const message = `That replacement is not JSON: ${fault}`
        return new SessionError({ reason: "invalid-option", sessionId: this.id, message })
      }
      log.append("history/replaced", { start, count, messages })
      return this.flush
    })
  }

  callTool(name: string, args: JsonObject, { caller }: { readonly caller: string }): Of<"callTool"> {
    return Effect.suspend(() =>
      this.#forCaller(
        runPluginCall(this.#session, { callId: newCallId(), name, arguments: JSON.stringify(args), caller })
      )
    )
  }

  emit<Name extends PointName>(point: Name, input: PointInput<Name>): Effect.Effect<ReadonlyArray<PointOutput<Name>>> {
    return this.#forCaller(Effect.suspend(() => emit(this.#session, point, input)))
  }

  get registry(): Of<"registry"> {
    return new SiteRegistry(this.#session.composition.own, sessionSite, this.#session.host.permissions)
  }

  get shellEnv(): Of<"shellEnv"> {
    return Object.fromEntries(this.#session.composition.values("shellEnv").flatMap((env) => Object.entries(env)))
  }

  get tempDir(): Effect.Effect<string> {
    return this.#session.tempFolder.get()
  }

  get confinement(): Of<"confinement"> {
    return Effect.suspend(() => confinementOf(this.#session, this.permissions.sandbox, undefined))
  }

  get hold(): Of<"hold"> {
    const change = (by: number): Effect.Effect<void> => Effect.sync(() => void (this.#session.holds += by))
    return Effect.acquireRelease(change(1), () => change(-1))
  }

  get held(): boolean {
    return this.#session.holds > 0
  }

  get unloadable(): boolean {
    return this.#session.unloadable
  }

  drain(within: Duration.DurationInput): Effect.Effect<void> {
    return this.#session.drain(within)
  }

  close(reason: PointInput<"agent/session-end">["reason"] = "other"): Effect.Effect<void> {
    return this.#session.close(reason)
  }
}
