import type { Failure, Natives, Outbox, Quotas, Reply, Request } from "../sandbox/protocol.js"

export type Callback = (...args: ReadonlyArray<unknown>) => unknown
export type Disposer = () => void

/** The fields are as the plugin gave them. The host checks them. */
type Unchecked = { readonly op: Request["op"] } & Readonly<Record<string, unknown>>

/** The guest's end of the conversation. */
export interface GuestLink {
  readonly callbacks: Map<number, Callback>
  /** Throws what the host refuses. */
  readonly request: (request: Unchecked, id?: number) => unknown
  /** Asks the host to keep something, and to call back for it. */
  readonly register: (request: Unchecked, callback?: Callback) => { value: unknown; dispose: Disposer }
  readonly call: (service: string, method: string, args: ReadonlyArray<unknown>) => Promise<unknown>
  /** Throws unless the value would come through JSON unchanged. `undefined` counts as absent. */
  readonly checkJson: (value: unknown, what: string) => void
  readonly asFunction: (value: unknown, what: string) => Callback
  readonly fieldsOf: (value: unknown) => Readonly<Record<string, unknown>>
  /** Runs code that nobody waits for, and reports its failure. */
  readonly detach: (work: () => unknown) => Promise<void>
  readonly answer: (id: number, work: () => unknown) => Promise<void>
  readonly report: (error: unknown) => void
  readonly log: (line: string) => void
  readonly collect: () => string
}

export const makeLink = (natives: Natives, quotas: Quotas): GuestLink => {
  const callbacks = new Map<number, Callback>()
  let lastId = 0
  let results: Array<Outbox["results"][number]> = []
  let logs: Array<string> = []
  let failures: Array<Failure> = []

  const fieldsOf: GuestLink["fieldsOf"] = (value) => Object(value)

  const checkJson = (value: unknown, what: string, depth = 0): void => {
    if (value === undefined || value === null || typeof value === "string" || typeof value === "boolean") return
    if (Number.isFinite(value)) return
    const refuse = (found: string): never => {
      throw new TypeError(`Only JSON can leave a plugin, but ${what} holds ${found}.`)
    }
    if (typeof value !== "object") return refuse(typeof value === "number" ? String(value) : `a ${typeof value}`)
    if (depth > 100) return refuse("a cycle, or more than 100 levels")
    if (!Array.isArray(value) && ![Object.prototype, null].includes(Object.getPrototypeOf(value))) {
      return refuse(`an instance of ${value.constructor?.name}`)
    }
    for (const member of Object.values(value)) checkJson(member, what, depth + 1)
  }

  const toFailure = (error: unknown): Failure => {
    const { name, message, stack, code } = fieldsOf(error)
    const text = typeof message === "string" ? message : typeof error === "string" ? error : JSON.stringify(error)
    return {
      message: (typeof name === "string" && name !== "Error" ? `${name}: ${text}` : `${text}`).slice(0, 4096),
      stack: typeof stack === "string" ? stack.slice(0, 4096) : undefined,
      code: typeof code === "string" ? code : undefined
    }
  }

  const unwrap = ({ value, error }: Reply): unknown => {
    if (error === undefined) return value
    throw Object.assign(new Error(error.message), { code: error.code })
  }

  const request: GuestLink["request"] = (fields, id = 0) => {
    checkJson(fields, `this ${fields.op}`)
    return unwrap(JSON.parse(natives.request(JSON.stringify({ ...fields, id }))))
  }

  const register: GuestLink["register"] = (fields, callback = () => {}) => {
    const id = ++lastId
    const value = request(fields, id)
    callbacks.set(id, callback)
    return { value, dispose: () => void (callbacks.delete(id) && request({ op: "dispose" }, id)) }
  }

  const report = (error: unknown): void => {
    if (failures.length < quotas.reportedFailures) failures.push(toFailure(error))
  }

  return {
    callbacks,
    request,
    register,
    checkJson,
    fieldsOf,
    report,
    call: async (service, method, args) => {
      const id = ++lastId
      request({ op: "call", service, method, args }, id)
      const reply = await new Promise((resolve) => callbacks.set(id, resolve))
      callbacks.delete(id)
      return unwrap(Object(reply))
    },
    asFunction: (value, what) => {
      if (typeof value !== "function") throw new TypeError(`${what} must be a function.`)
      return (...args) => value(...args)
    },
    detach: async (work) => {
      try {
        await work()
      } catch (error) {
        report(error)
      }
    },
    answer: async (id, work) => {
      try {
        const value = await work()
        checkJson(value, "the result")
        const json = JSON.stringify(value ?? null)
        if (json.length > quotas.messageLength) {
          throw new RangeError(`A result can be at most ${quotas.messageLength} characters of JSON.`)
        }
        results.push({ id, value: JSON.parse(json) })
      } catch (error) {
        results.push({ id, error: toFailure(error) })
      }
    },
    log: (line) => {
      if (logs.push(line.slice(0, quotas.lineLength)) > quotas.logLines) logs.shift()
    },
    collect: () => {
      const outbox: Outbox = { results, logs, failures }
      results = []
      logs = []
      failures = []
      return JSON.stringify(outbox)
    }
  }
}
