import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import * as Stream from "effect/Stream"
import { demandStandard, jsonSchemaOf, settle, toEffectSchema } from "../../layers/shared/tools/standardSchema.js"
import { NoTypedAnswer, SessionError, type SessionHandle } from "../../services/Session.js"
import type { Answer, ApprovalAnswer, PermissionOptions, SessionEvent, TurnResult } from "./data.js"
import { follow } from "./follow.js"
import { checkKeys, checkNested, permissionKeys } from "./options.js"
import { asPrompter, run } from "./run.js"
import type { Abortable, Prompt, SendOptions, Session, TypedOptions } from "./types.js"

/** One caller's share of a live session. */
export interface Lease {
  readonly handle: SessionHandle
  readonly context: object | undefined
  readonly release: Effect.Effect<void>
}

const aborted = (signal: AbortSignal): Effect.Effect<void> =>
  Effect.async((resume, done) => {
    if (signal.aborted) resume(Effect.void)
    else signal.addEventListener("abort", () => resume(Effect.void), { once: true, signal: done })
  })

const checked = (prompt: Prompt): Prompt => {
  if (typeof prompt === "string" || (typeof prompt?.text === "string" && Array.isArray(prompt.images))) return prompt
  throw new TypeError("A prompt is a string, or { text, images }.")
}

export class OpenSession implements Session {
  readonly #lease: Lease
  readonly id: string
  readonly owner: string | undefined
  #closing: Promise<void> | undefined
  /** The log's length when this caller left. Other callers may keep the session open. */
  readonly #finalLength = Deferred.unsafeMake<number>(FiberId.none)

  constructor(lease: Lease) {
    this.#lease = lease
    this.id = lease.handle.id
    this.owner = lease.handle.header.owner
  }

  #run<A, E>(use: (handle: SessionHandle) => Effect.Effect<A, E>, options?: Abortable): Promise<A> {
    const { handle, context } = this.#lease
    if (this.status === "closed") {
      return Promise.reject(
        new SessionError({ reason: "closed", sessionId: this.id, message: `Session ${this.id} is closed.` })
      )
    }
    return run(
      asPrompter(
        Effect.suspend(() => use(handle)),
        context
      ),
      options?.signal
    )
  }

  #send(how: "followup" | "steer" | "inject", message: Prompt, options: SendOptions = {}): Promise<void> {
    return this.#run((handle) => {
      checkKeys(options, ["messageId"], how)
      return handle[how](checked(message), options)
    })
  }

  /** For a call whose only option is `signal`. */
  #abortable<A, E>(
    name: string,
    use: (handle: SessionHandle) => Effect.Effect<A, E>,
    options: Abortable = {}
  ): Promise<A> {
    return this.#run((handle) => {
      checkKeys(options, ["signal"], name)
      return use(handle)
    }, options)
  }

  get title(): Session["title"] {
    return this.#lease.handle.title
  }

  get status(): Session["status"] {
    return this.#closing ? "closed" : this.#lease.handle.status
  }

  get usage(): Session["usage"] {
    return this.#lease.handle.usage
  }

  get log(): Session["log"] {
    return this.#lease.handle.log
  }

  get waiting(): Session["waiting"] {
    return this.#lease.handle.requests.waiting
  }

  get tools(): Session["tools"] {
    return this.#lease.handle.tools
  }

  prompt<Output>(prompt: Prompt, options: TypedOptions<Output>): Promise<TurnResult & { readonly output: Output }>
  prompt(prompt: Prompt, options?: SendOptions & Abortable): Promise<TurnResult>
  prompt<Output>(prompt: Prompt, options: Partial<TypedOptions<Output>> = {}): Promise<TurnResult> {
    const { output, jsonSchema, messageId } = options
    return this.#run((handle): Effect.Effect<TurnResult, unknown> => {
      checkKeys(options, ["output", "jsonSchema", "messageId", "signal"], "prompt")
      if (output === undefined) return handle.prompt(checked(prompt), { messageId })
      demandStandard(output, '"output"')
      const schema = toEffectSchema(output, jsonSchema ?? jsonSchemaOf(output, '"output"'))
      return Effect.flatMap(
        handle.prompt(checked(prompt), { messageId, output: schema }),
        ({ output: answer, ...turn }) =>
          Effect.mapBoth(settle(answer), {
            onSuccess: (value) => ({ ...turn, output: value }),
            onFailure: (faults) => new NoTypedAnswer({ turn, message: `The answer does not fit the schema: ${faults}` })
          })
      )
    }, options)
  }

  answer(id: string, answer: ApprovalAnswer | ReadonlyArray<Answer>, options?: Abortable): Promise<TurnResult> {
    return this.#abortable("answer", (handle) => handle.answer(id, answer), options)
  }

  followup(message: Prompt, options?: SendOptions): Promise<void> {
    return this.#send("followup", message, options)
  }

  steer(message: Prompt, options?: SendOptions): Promise<void> {
    return this.#send("steer", message, options)
  }

  inject(message: Prompt, options?: SendOptions): Promise<void> {
    return this.#send("inject", message, options)
  }

  cancel(): Promise<void> {
    return this.#run((handle) => Effect.asVoid(handle.cancel()))
  }

  idle(options?: Abortable): Promise<void> {
    return this.#abortable("idle", (handle) => handle.idle, options)
  }

  events(options: Abortable & { readonly from?: number | undefined } = {}): AsyncIterable<SessionEvent> {
    checkKeys(options, ["from", "signal"], "events")
    const { from, signal } = options
    const { handle } = this.#lease
    const start = from ?? handle.log.length
    if (!Number.isInteger(start) || start < 0) throw new TypeError('"from" must be the number of an event, 0 or more.')
    const events = follow(handle.eventsFrom(start), start, Deferred.await(this.#finalLength))
    const batches = Stream.toAsyncIterable(signal ? Stream.interruptWhen(events, aborted(signal)) : events)
    return {
      async *[Symbol.asyncIterator]() {
        for await (const batch of batches) yield* batch
      }
    }
  }

  command(line: string, options?: Abortable): ReturnType<Session["command"]> {
    return this.#abortable("command", (handle) => handle.command(line), options)
  }

  setModel(name: string): Promise<void> {
    return this.#run((handle) => handle.setModel(name))
  }

  setPermissions(change: PermissionOptions): Promise<void> {
    return this.#run((handle) => {
      checkKeys(change, permissionKeys, "setPermissions")
      checkNested(change, "session")
      return handle.setPermissions(change)
    })
  }

  setTitle(title: string): Promise<void> {
    return this.#run((handle) => handle.setTitle(title))
  }

  close(): Promise<void> {
    const { handle, release } = this.#lease
    const leave = Deferred.sync(this.#finalLength, () => handle.log.length)
    return (this.#closing ??= run(Effect.ensuring(release, leave)))
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }
}
