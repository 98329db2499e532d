import { isDeepStrictEqual } from "node:util"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as PubSub from "effect/PubSub"
import * as Schedule from "effect/Schedule"
import * as ScheduleDecision from "effect/ScheduleDecision"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { type McpConnectorService, McpError } from "../../../services/McpConnector.js"
import type {
  McpCaller,
  McpCatalog,
  McpListing,
  McpPolicy,
  McpServer,
  McpState,
  McpStatus,
  McpToolResult,
  SuperviseOptions
} from "../../../services/McpSupervisor.js"
import type { JsonObject } from "../../../services/Message.js"
import { describeError } from "../../shared/text/describeError.js"
import { objectsIn } from "../../shared/text/json.js"
import { boundedInstructions } from "../instructions.js"
import type { ListLimits } from "../pages.js"
import { redactorFor } from "../secrets.js"
import { type Link, openLink } from "./Link.js"

export interface ServerEnvironment {
  readonly connector: McpConnectorService
  readonly limits: ListLimits
  readonly policy: McpPolicy
  readonly updates: PubSub.PubSub<McpStatus>
  readonly onChange: Effect.Effect<unknown>
}

const keptOutput = 16_384
const shownOutput = 2_048
const shownLines = 25

/** The server provably did nothing, so the request can go out once more. */
const neverArrived = ({ reason }: McpError): boolean => reason === "expired" || reason === "unavailable"

/** One server's state, and the loop that moves it. */
export class SupervisedServer implements McpServer {
  readonly name: string
  readonly listing: McpListing | undefined
  catalog: McpCatalog | undefined
  successor: McpServer | undefined
  readonly #id = crypto.randomUUID()
  readonly #options: SuperviseOptions
  readonly #host: ServerEnvironment
  readonly #redact: (text: string) => string
  /** Opened and replaced at every change, for whoever waits on a condition. */
  #changed = Effect.unsafeMakeLatch()
  readonly #restart = Effect.unsafeMakeLatch()
  #state: McpState = { _tag: "Connecting" }
  #link: Link | undefined
  #attempted = false
  #output = ""

  constructor(options: SuperviseOptions, host: ServerEnvironment) {
    this.name = options.name
    this.listing = options.listing
    this.#options = options
    this.#host = host
    this.#redact = redactorFor(options)
    if (options.problem === undefined) return
    this.#state = { _tag: "Failed", error: options.problem, needsLogin: false, inConfig: true }
    this.#attempted = true
  }

  get calls(): McpServer["calls"] {
    return this.#link?.calls
  }

  get status(): McpStatus {
    const { name, owner, endpoint, source } = this.#options
    const tools = this.catalog?.tools.length ?? 0
    const revision = this.#link?.revision
    return {
      ...owner,
      id: this.#id,
      name,
      transport: endpoint.transport,
      state: this.#state,
      tools,
      ...(source !== undefined && { source }),
      ...(revision !== undefined && { revision })
    }
  }

  readonly changes: Stream.Stream<McpStatus> = Stream.unwrapScoped(
    Effect.suspend(() => PubSub.subscribe(this.#host.updates)).pipe(
      Effect.map((updates) => Stream.concat(Stream.make(this.status), Stream.fromQueue(updates)))
    )
  ).pipe(Stream.takeUntil(({ state }) => state._tag === "Closed"))

  readonly settled: Effect.Effect<void> = Effect.gen(this, function* () {
    yield* this.#until(() => this.#attempted)
    const current = Effect.zipRight(
      this.#until(() => this.#state._tag !== "Connecting"),
      Effect.suspend(() => this.#link?.caughtUp ?? Effect.void)
    )
    yield* Effect.timeoutOption(current, this.#host.policy.reconnectWait)
  })

  readonly reconnect: Effect.Effect<McpState> = Effect.gen(this, function* () {
    const current = this.#state._tag === "Closed" ? this.successor : yield* this.#options.reread ?? Effect.succeed(this)
    if (this.#state._tag !== "Closed" || current === undefined || current === this) return yield* this.restart
    this.successor = current
    return yield* Effect.map(current.settled, () => current.status.state)
  })

  readonly restart: Effect.Effect<McpState> = Effect.gen(this, function* () {
    if (this.#options.problem !== undefined) return this.#state
    if (this.#state._tag !== "Closed" && this.#state._tag !== "Connecting") {
      this.#restart.unsafeOpen()
      yield* this.#enter({ _tag: "Connecting" })
    }
    yield* this.#until(() => this.#state._tag !== "Connecting")
    return this.#state
  })

  request(method: string, params: JsonObject, caller?: McpCaller): Effect.Effect<JsonObject, McpError> {
    const send = (link: Link): Effect.Effect<JsonObject, McpError> => link.request(method, params, caller)
    const sendAgain = (first: McpError): Effect.Effect<JsonObject, McpError> =>
      Effect.matchEffect(this.#usableLink(), {
        onSuccess: send,
        onFailure: (error) => ("error" in this.#state ? error : first)
      })
    const answered = this.#usableLink().pipe(
      Effect.flatMap((link) => Effect.catchIf(send(link), neverArrived, sendAgain)),
      Effect.mapError(({ reason, message }) => {
        const unsure = method === "tools/call" && (reason === "lost" || reason === "timeout")
        const advice = unsure
          ? "\nThe outcome is unknown: the call may have been carried out. Check before repeating it."
          : ""
        const why = reason === "lost" ? this.#explain(message) : this.#redact(message)
        return new McpError({ reason, message: `MCP server ${this.name}: ${why}${advice}` })
      })
    )
    // In a fiber of its own, since deadlines work by interruption and a caller's listener may be uninterruptible.
    return Effect.acquireUseRelease(Effect.fork(Effect.interruptible(answered)), Fiber.join, Fiber.interrupt)
  }

  callTool(tool: string, args: JsonObject, caller?: McpCaller): Effect.Effect<McpToolResult, McpError> {
    return Effect.map(this.request("tools/call", { name: tool, arguments: args }, caller), (result) => ({
      content: objectsIn(result["content"]),
      ...(result["structuredContent"] !== undefined && { structuredContent: result["structuredContent"] }),
      ...(result["isError"] === true && { isError: true })
    }))
  }

  /** Supervises until it is interrupted, and then leaves nothing running. */
  readonly run: Effect.Effect<never> = Effect.suspend(() =>
    this.#restart.close.pipe(
      Effect.zipRight(Effect.raceFirst(Effect.zipRight(this.#spendBudget(), Effect.never), this.#restart.await))
    )
  ).pipe(Effect.forever)

  readonly close: Effect.Effect<void> = Effect.suspend(() => this.#enter({ _tag: "Closed" }))

  /** Connects again and again, until the backoff ends. */
  #spendBudget(): Effect.Effect<void> {
    if (this.#options.problem !== undefined) return Effect.void
    const { backoff, stableAfter } = this.#host.policy
    return Effect.gen(this, function* () {
      let retries = 0
      let beforeWait: Effect.Effect<void> = Effect.void
      const driver = yield* Schedule.driver(
        Schedule.onDecision(backoff, (_, decision) => (ScheduleDecision.isDone(decision) ? Effect.void : beforeWait))
      )

      // The state changes before the old process is waited for, and the next attempt starts only after that.
      const attempt = (scope: Scope.CloseableScope): Effect.Effect<boolean> =>
        Effect.gen(this, function* () {
          const { error, uptime } = yield* Scope.extend(this.#connectUntilLost(), scope)
          if (uptime >= Duration.toMillis(stableAfter)) {
            retries = 0
            yield* driver.reset
          }
          const why = this.#explain(error.message)
          const needsLogin = error.reason === "unauthorized"
          const retrying = { _tag: "Reconnecting", attempt: ++retries, error: why } as const
          beforeWait = Effect.suspend(() => this.#enter(retrying)).pipe(
            Effect.zipRight(Effect.uninterruptible(Scope.close(scope, Exit.void)))
          )
          const again = !needsLogin && (yield* Effect.isSuccess(driver.next(error)))
          if (!again) yield* this.#enter({ _tag: "Failed", error: why, needsLogin })
          return again
        })
      const inOwnScope = Effect.acquireUseRelease(Scope.make(), attempt, (scope, exit) => Scope.close(scope, exit))
      while (yield* inOwnScope);
    })
  }

  #connectUntilLost(): Effect.Effect<{ readonly error: McpError; readonly uptime: number }, never, Scope.Scope> {
    return Effect.gen(this, function* () {
      this.#output = ""
      const onOutput = (text: string): void => {
        this.#output += text
        if (this.#output.length > 2 * keptOutput) this.#output = this.#output.slice(-keptOutput)
      }
      const opened = yield* openLink({ ...this.#host, target: this.#options, onOutput }).pipe(
        Effect.catchAllDefect((defect) => new McpError({ reason: "invalid", message: describeError(defect) })),
        Effect.either
      )
      if (Either.isLeft(opened)) return { error: opened.left, uptime: 0 }
      const link = (this.#link = opened.right)
      const since = yield* Clock.currentTimeMillis
      this.#adopt(link.catalog)
      yield* this.#enter({ _tag: "Connected", since })
      const error = yield* link.watch((catalog) => (this.#adopt(catalog) ? this.#enter(this.#state) : Effect.void))
      return { error, uptime: (yield* Clock.currentTimeMillis) - since }
    })
  }

  /** An unchanged catalog keeps its identity, so that sessions have nothing to redo. */
  #adopt(found: McpCatalog): boolean {
    const { includeTools, excludeTools = [], maxInstructionBytes } = this.#options
    const catalog = {
      ...found,
      tools: found.tools.filter(({ name }) => (includeTools?.includes(name) ?? true) && !excludeTools.includes(name)),
      instructions: found.instructions && boundedInstructions(this.name, found.instructions, maxInstructionBytes),
      warnings: found.warnings.map(this.#redact)
    }
    if (isDeepStrictEqual(catalog, this.catalog)) return false
    this.catalog = catalog
    return true
  }

  #enter(state: McpState): Effect.Effect<void> {
    this.#state = state
    this.#attempted ||= state._tag !== "Connecting"
    if (state._tag !== "Connected") this.#link = undefined
    if (state._tag === "Failed" || state._tag === "Closed") this.catalog = undefined
    this.#changed.unsafeOpen()
    this.#changed = Effect.unsafeMakeLatch()
    return Effect.asVoid(Effect.zipRight(PubSub.publish(this.#host.updates, this.status), this.#host.onChange))
  }

  #until(condition: () => boolean): Effect.Effect<void> {
    return Effect.suspend(() =>
      condition() ? Effect.void : Effect.zipRight(this.#changed.await, this.#until(condition))
    )
  }

  #usableLink(): Effect.Effect<Link, McpError> {
    const hopeless = (): boolean => this.#state._tag === "Failed" || this.#state._tag === "Closed"
    return Effect.gen(this, function* () {
      yield* this.#until(() => this.#attempted)
      if (!this.#link?.usable) {
        const decided = this.#until(() => this.#link?.usable === true || hopeless())
        yield* Effect.timeoutOption(decided, this.#host.policy.reconnectWait)
      }
      if (this.#link?.usable) return this.#link
      const why = "error" in this.#state ? ` ${this.#state.error}` : ""
      const outlook = hopeless() ? "It is not connected" : "It is reconnecting"
      return yield* new McpError({ reason: "unavailable", message: `${outlook}, so nothing was sent.${why}` })
    })
  }

  /** A failure with the end of what the server wrote, which usually has the cause. */
  #explain(message: string): string {
    const output = this.#redact(this.#output).slice(-shownOutput).trim().split("\n").slice(-shownLines).join("\n")
    return output === "" ? this.#redact(message) : `${this.#redact(message)} Its last output:\n${output}`
  }
}
