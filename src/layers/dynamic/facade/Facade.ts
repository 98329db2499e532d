import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import { didYouMean } from "../../shared/text/suggest.js"
import type { RunHost } from "../runner/Engine.js"
import type { Service } from "../runner/ServiceTable.js"
import { type Failure, quotas, type Request, type RequestOf } from "../sandbox/protocol.js"
import { type Sandbox, toReply } from "../sandbox/Sandbox.js"
import { Task, taskIsOver } from "../sandbox/Task.js"
import { decodeAnswer } from "./answers.js"
import { dynamicTool } from "./dynamicTool.js"
import { dynamicEvents } from "./events.js"

const CommandReply = Schema.Union(Schema.Null, Schema.String, Schema.Struct({ prompt: Schema.String }))

const timerSpacingMs = 10

const refuse = (message: string): Effect.Effect<never, Failure> => Effect.fail({ message })

type Holding<A = void> = Effect.Effect<A, Failure, Scope.Scope>

/** The host's answer to each thing that a guest asks for. This is the whitelist: a guest has no other way out. */
export class Facade {
  /** The services that the running `apply` injects. */
  services: ReadonlyArray<Service> = []
  /** Where what the guest asks for is kept: the scope of the running `apply`, else the run's. */
  scope: Scope.Scope
  readonly #held = {
    registrations: new Map<number, Scope.CloseableScope>(),
    timers: new Map<number, Scope.CloseableScope>()
  }
  #lastFiring = -Infinity

  constructor(
    private readonly host: RunHost,
    private readonly sandbox: Sandbox,
    scope: Scope.Scope
  ) {
    this.scope = scope
  }

  answer(request: Request, task: Task): Effect.Effect<unknown, Failure> {
    switch (request.op) {
      case "schemas":
        return Effect.succeed(this.host.session.tools)
      case "emit":
        return this.host.emit(request.name, request.value)
      case "dispose": {
        const held = this.#held.registrations.get(request.id) ?? this.#held.timers.get(request.id)
        return held === undefined ? Effect.void : Scope.close(held, Exit.void)
      }
      case "call":
        return task.abandoned ? Effect.fail(taskIsOver) : this.#call(request, task)
      case "timer":
        return task.abandoned ? Effect.fail(taskIsOver) : this.#hold("timers", request.id, this.#timer(request, task))
      default:
        return this.#hold("registrations", request.id, this.#register(request))
    }
  }

  #hold<A>(kind: "registrations" | "timers", id: number, acquire: Holding<A>): Effect.Effect<A, Failure> {
    const held = this.#held[kind]
    if (held.has(id)) return refuse("That id is in use.")
    if (held.size >= quotas[kind]) return refuse(`A plugin can have at most ${quotas[kind]} ${kind} at once.`)
    return Effect.gen(this, function* () {
      const scope = yield* Scope.fork(this.scope, ExecutionStrategy.sequential)
      held.set(id, scope)
      yield* Scope.addFinalizer(
        scope,
        Effect.sync(() => held.delete(id))
      )
      return yield* Effect.onError(Scope.extend(acquire, scope), () => Scope.close(scope, Exit.void))
    })
  }

  #injected(name: string): Effect.Effect<Service, Failure> {
    const service = this.services.find((candidate) => candidate.name === name)
    return service ? Effect.succeed(service) : refuse(`"${name}" is not available. Name it in inject.`)
  }

  #register(request: RequestOf<"tool" | "section" | "command" | "listener" | "service" | "handler">): Holding<unknown> {
    const { host } = this
    const invoke = (...args: ReadonlyArray<unknown>): Effect.Effect<unknown, Failure> =>
      this.sandbox.invoke(request.id, ...args)

    switch (request.op) {
      case "tool":
        return Effect.flatMap(dynamicTool(request, invoke), ({ tool, output }) => Effect.as(host.tool(tool), output))
      case "section": {
        const { name, text, order } = request
        const limit = host.limits.toolResultBytes
        if (Buffer.byteLength(text) > limit) return refuse(`A prompt section can have at most ${limit} bytes.`)
        return Effect.zipRight(this.#injected("systemPrompt"), host.section({ name, text, order }))
      }
      case "command": {
        const { name, description, hint } = request
        const handler = (args: string): Effect.Effect<string | { readonly prompt: string }, Failure> =>
          Effect.flatMap(invoke(args), decodeAnswer(CommandReply, "Its reply")).pipe(
            Effect.map((reply) => reply ?? ""),
            Effect.tapError((failure) => host.report({ ...failure, message: `/${name} failed: ${failure.message}` }))
          )
        return Effect.zipRight(this.#injected("commands"), host.command({ name, description, hint, handler }))
      }
      case "listener": {
        const names = [...dynamicEvents.keys()]
        const unknown = `A plugin cannot listen to "${request.event}".${didYouMean(request.event, names)} The events are: ${names.join(", ")}.`
        return dynamicEvents.get(request.event)?.listen(host, invoke) ?? refuse(unknown)
      }
      case "service":
        return host.provide({
          name: request.name,
          description: `Provided by plugin ${host.pluginId}.`,
          values: request.values,
          methods: new Map(request.methods.map((name) => [name, { call: (args) => invoke(name, ...args) }]))
        })
      case "handler":
        return host.handle(request.name, invoke)
    }
  }

  #call({ id, service: name, method, args }: RequestOf<"call">, task: Task): Effect.Effect<void, Failure> {
    const { sandbox, host } = this
    return Effect.gen(this, function* () {
      const call = (yield* this.#injected(name)).methods.get(method)?.call
      if (call === undefined) return yield* refuse(`The service ${name} has no method "${method}".`)
      if (sandbox.serviceCalls.size >= quotas.serviceCalls) {
        return yield* refuse(`A plugin can wait for at most ${quotas.serviceCalls} service calls at once.`)
      }
      const underWay = {}
      sandbox.serviceCalls.add(underWay)
      const fiber = yield* toReply(task.run(call(args, host.pluginId))).pipe(
        Effect.flatMap((reply) => {
          sandbox.serviceCalls.delete(underWay)
          return sandbox.deliver({ type: "resume", id, ...reply }, task)
        }),
        Effect.forkIn(this.scope)
      )
      fiber.addObserver(() => sandbox.serviceCalls.delete(underWay))
    })
  }

  #timer({ id, ms, repeat }: RequestOf<"timer">, task: Task): Holding {
    // Firings are spaced out, however many timers there are, so that they cannot keep the host busy.
    const due = Effect.sleep(ms).pipe(
      Effect.zipRight(Clock.currentTimeMillis),
      Effect.flatMap((now) => {
        const latest = now + quotas.timers * timerSpacingMs
        const slot = (this.#lastFiring = Math.min(latest, Math.max(now, this.#lastFiring + timerSpacingMs)))
        return slot === now ? Effect.void : Effect.sleep(slot - now)
      })
    )
    const fire = Effect.suspend(() => {
      // A one-off timer that a call is waiting for runs as part of that call, under its limits.
      const firing = !repeat && (task.awaited || task.abandoned) ? task : new Task(task.listeners, false)
      return Effect.map(this.sandbox.deliver({ type: "fire", id }, firing), () => firing.abandoned)
    })
    // An interval stops once it hits a limit, since it would hit that limit every time.
    const firings = Effect.repeat(Effect.zipRight(due, fire), { until: (abandoned) => abandoned || !repeat })
    return Effect.asVoid(Effect.forkScoped(firings))
  }
}
