import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { Attachments } from "../../services/Attachments.js"
import { SessionError } from "../../services/Session.js"
import { Sessions } from "../../services/Sessions.js"
import { respond, sessionIdOf } from "./chat/handler.js"
import { hostLayer, type Options } from "./hostLayer.js"
import { type LeaseOptions, Leases } from "./Leases.js"
import { type Lease, OpenSession } from "./OpenSession.js"
import { checkKeys } from "./options.js"
import { run } from "./run.js"
import type { Agent, ChatHandler, ContextOf, Host, HostOptions, Session, Tool } from "./types.js"

/** Checks the names of a call's options, since with a misspelt `owner` the call would reach every owner's sessions. */
const checking = <A, E>(
  options: object | undefined,
  call: () => Effect.Effect<A, E>,
  ...more: Array<string>
): Effect.Effect<A, E> =>
  Effect.suspend(() => {
    checkKeys(options ?? {}, ["owner", ...more], "This call")
    return call()
  })

const hostOver = (leases: Leases, shutDown: Effect.Effect<void>, canDefer: boolean): Host => {
  const { sessions } = leases
  let closing: Promise<void> | undefined
  const close = (): Promise<void> => (closing ??= run(shutDown))

  const whileOpen = <A, E>(effect: Effect.Effect<A, E>, signal?: AbortSignal): Promise<A> =>
    closing
      ? Promise.reject(new SessionError({ reason: "closed", sessionId: "", message: "This host is closed." }))
      : run(effect, signal)

  const opened = <E>(lease: Effect.Effect<Lease, E>, { signal }: LeaseOptions): Promise<Session> =>
    whileOpen(
      Effect.map(lease, (taken) => new OpenSession(taken)),
      signal
    )

  return {
    open: (options = {}) => opened(leases.create(sessions.open, options), options),
    resume: (id, options = {}) =>
      opened(Effect.zipRight(leases.read(id, options.owner), leases.share(id, options)), options),
    openOrResume: (id, options = {}) => opened(leases.share(id, options), options),
    fork: (id, options = {}) =>
      opened(
        leases.create((given) => sessions.fork(id, given), options),
        options
      ),
    list: (query) => whileOpen(checking(query, () => sessions.list(query), "offset", "limit")),
    read: (id, options) => whileOpen(checking(options, () => leases.read(id, options?.owner))),
    waiting: (options) => whileOpen(checking(options, () => sessions.waiting(options))),
    delete: (id, options) => whileOpen(checking(options, () => sessions.delete(id, options))),
    chatHandler: (options = {}) => {
      checkKeys(options, ["path", "mayAnswer", "describeFailure", "maxBodyBytes"], "chatHandler")
      if (options.maxBodyBytes !== undefined && !(Number.isInteger(options.maxBodyBytes) && options.maxBodyBytes > 0)) {
        throw new TypeError('"maxBodyBytes" must be a number of bytes.')
      }
      if (options.mayAnswer !== undefined && typeof options.mayAnswer !== "function") {
        throw new TypeError('"mayAnswer" must be a function of the request.')
      }
      if (options.mayAnswer && !canDefer) {
        throw new TypeError('"mayAnswer" needs a host that leaves requests open. Give createHost approve: "defer".')
      }
      const handle = (...[request, caller]: Parameters<ChatHandler>): Promise<Response> =>
        whileOpen(respond(leases, options, request, caller))
      return Object.assign(handle, { sessionId: sessionIdOf })
    },
    close,
    [Symbol.asyncDispose]: close
  }
}

/** A host for many sessions. With only `tools`, its agent has no shell or file tool. */
export function createHost<Tools extends Tool<never> = Tool, Presets extends Readonly<Record<string, Agent>> = {}>(
  options: HostOptions<Tools, Presets, NoInfer<ContextOf<Tools, Presets>>>
): Promise<Host<ContextOf<Tools, Presets>>>
export async function createHost(
  options: HostOptions<Tool<never>, Readonly<Record<string, Agent>>, never>
): Promise<unknown> {
  // The signature above ties the answerers' context to the one that sessions are opened with.
  const layer = await hostLayer(options as Options)
  const tools = [options, ...Object.values(options.presets ?? {})].flatMap((agent) => agent.tools ?? [])
  return run(
    Effect.flatMap(Scope.make(), (scope) => {
      const shutDown = Scope.close(scope, Exit.void)
      const services = Effect.all([Sessions.full, Attachments])
      return Effect.onError(Layer.buildWithScope(layer, scope), () => shutDown).pipe(
        Effect.flatMap((built) => Effect.provide(services, built)),
        Effect.map(([sessions, attachments]) =>
          hostOver(
            new Leases(sessions, attachments, scope, tools),
            shutDown,
            (options.approve ?? options.fakes) !== undefined
          )
        )
      )
    })
  )
}
