import type { ContextMember, FacadeMethods } from "../facade/builtIns.js"
import type { ServiceShape } from "../sandbox/protocol.js"
import type { Harness } from "./harness.js"
import type { Callback, Disposer, GuestLink } from "./link.js"
import type { makeTimers } from "./timers.js"

/** One call of a plugin's `apply`. It ends when the run does, or when a service that it injects goes. */
export interface Application {
  readonly ctx: object
  readonly keep: (start: () => Disposer) => Disposer
  readonly end: () => Promise<void>
}

export const makeContext = (
  link: GuestLink,
  harness: Harness,
  timersOf: typeof makeTimers,
  injected: ReadonlyArray<ServiceShape>
): Application => {
  const disposers = new Set<() => unknown>()
  let ended = false

  const keep = (start: () => () => unknown): Disposer => {
    if (ended) throw new Error("This ctx has ended: the plugin was stopped, or a service that it injects has gone.")
    const undo = start()
    const once = (): unknown => disposers.delete(once) && undo()
    disposers.add(once)
    return () => void link.detach(once)
  }

  const on = (event: unknown, listener: unknown): Disposer => {
    const hear = link.asFunction(listener, "A listener")
    // Dynamic listeners run last, so `next` runs nothing and only gives the answer that means "pass".
    const callback: Callback = (passed, ...args) => hear(...args, async () => passed ?? undefined)
    return keep(() => link.register({ op: "listener", event }, callback).dispose)
  }

  const provide = (name: unknown, service: unknown): Disposer => {
    if (typeof service !== "object" || service === null || Array.isArray(service)) {
      throw new TypeError("A service must be an object of methods and JSON values.")
    }
    const members = link.fieldsOf(service)
    const prototype: unknown = Object.getPrototypeOf(service)
    const ofClass = prototype === Object.prototype ? [] : Object.getOwnPropertyNames(prototype ?? {})
    const keys = [...Object.keys(members), ...ofClass.filter((key) => key !== "constructor")]
    const methods = keys.filter((key) => typeof members[key] === "function")
    // A class instance's fields are not copied: they are its state, and a copy would go stale.
    const values = Object.fromEntries(
      Object.entries(members).filter(([key]) => !ofClass.length && !methods.includes(key))
    )
    const call: Callback = (method, ...args) => Reflect.apply(Object(members[String(method)]), service, args)
    return keep(() => link.register({ op: "service", name, methods, values }, call).dispose)
  }

  const schemas = (): Array<{ readonly name: string }> => Object(link.request({ op: "schemas" }))

  const local: FacadeMethods<Callback> = {
    timer: timersOf(link, keep),
    tools: {
      register: (tool) => keep(() => harness.registerTool(tool)),
      schemas,
      get: (name) => schemas().find((schema) => schema.name === name)
    },
    systemPrompt: {
      section: (section) => {
        const { name, text, order } = link.fieldsOf(section)
        return keep(() => link.register({ op: "section", name, text, order }).dispose)
      }
    },
    commands: {
      register: (command) => {
        const { name, description, hint, handler } = link.fieldsOf(command)
        const handle = link.asFunction(handler, "A command's handler")
        return keep(() => link.register({ op: "command", name, description, hint }, handle).dispose)
      }
    }
  }

  const remote = ({ name, methods, values }: ServiceShape): object => {
    const calls = methods.map((method) => [method, (...args: Array<unknown>) => link.call(name, method, args)])
    return { ...values, ...Object.fromEntries(calls) }
  }
  const own = new Map<unknown, object>(Object.entries(local))
  const services = new Map<unknown, object>([["tools", local.tools]])
  for (const shape of injected) services.set(shape.name, own.get(shape.name) ?? remote(shape))

  const undeclared = (name: string): Error =>
    new Error(
      Object.hasOwn(local.timer, name)
        ? `ctx.${name} needs inject: ['timer'].`
        : `"${name}" is not available. A plugin can reach a service only if it names it in inject.`
    )

  const members: Record<ContextMember, Callback> = {
    on,
    provide,
    once: (event, listener) => {
      const hear = link.asFunction(listener, "A listener")
      const dispose = on(event, (...args: Array<unknown>) => (dispose(), hear(...args)))
      return dispose
    },
    effect: (effect) =>
      keep(() => {
        const made = link.asFunction(effect, "An effect")()
        const undo = (disposer: unknown): unknown => typeof disposer === "function" && disposer()
        if (!(made instanceof Promise)) return () => undo(made)
        const settled = made.catch(link.report)
        return () => settled.then(undo)
      }),
    get: (name) => services.get(name) ?? void link.report(undeclared(String(name)))
  }

  const reachable = new Map<unknown, unknown>([
    ...services,
    ...Object.entries(services.has("timer") ? local.timer : {}),
    ...Object.entries(members)
  ])
  const readOnly = (): never => {
    throw new TypeError("ctx cannot be changed. Use ctx.provide to offer a service.")
  }
  const ctx: object = new Proxy(Object.create(null), {
    has: (_, key) => reachable.has(key),
    get: (_, key) => {
      // JavaScript itself looks up symbols, `then` and `toJSON`, so those must not throw.
      if (reachable.has(key) || typeof key === "symbol" || key === "then" || key === "toJSON") return reachable.get(key)
      throw undeclared(key)
    },
    set: readOnly,
    defineProperty: readOnly,
    deleteProperty: readOnly,
    setPrototypeOf: readOnly
  })

  const end = async (): Promise<void> => {
    ended = true
    await Promise.all([...disposers].reverse().map(link.detach))
  }

  return { ctx, keep, end }
}
