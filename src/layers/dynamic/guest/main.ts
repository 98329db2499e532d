// The functions in this folder run inside QuickJS. They get there as source text, so none can use anything from outside
// its own body: the files import types alone, and `startGuest` hands each what it needs.
import type { HarnessMember } from "../facade/builtIns.js"
import type { GuestDelivery, Guest, Natives, Quotas, GuestTarget } from "../sandbox/protocol.js"
import type { Application, makeContext } from "./context.js"
import type { makeGlobals } from "./globals.js"
import type { makeHarness } from "./harness.js"
import type { Callback, makeLink } from "./link.js"
import type { mismatch } from "../../shared/text/mismatch.js"
import type { makeTimers } from "./timers.js"

export interface GuestParts {
  readonly makeContext: typeof makeContext
  readonly makeGlobals: typeof makeGlobals
  readonly makeHarness: typeof makeHarness
  readonly makeLink: typeof makeLink
  readonly makeTimers: typeof makeTimers
  readonly mismatch: typeof mismatch
}

export const startGuest = (natives: Natives, quotas: Quotas, parts: GuestParts): Guest => {
  const link = parts.makeLink(natives, quotas)
  const tools = parts.makeHarness(link, parts.mismatch)
  let apply: Callback | undefined
  let application: Application | undefined

  const harness: Record<HarnessMember, Callback> = {
    defineTool: tools.defineTool,
    registerTool: (ctx, tool) => {
      if (application === undefined || ctx !== application.ctx) {
        throw new TypeError("Call harness.registerTool(ctx, tool) with the ctx that apply was given.")
      }
      return application.keep(() => tools.registerTool(tool))
    },
    emit: (name, value) => {
      link.checkJson(value, "what is emitted")
      link.request({ op: "emit", name, value })
    },
    handle: (method, handler) =>
      application ? application.keep(() => tools.handle(method, handler)) : tools.handle(method, handler)
  }
  Object.assign(globalThis, parts.makeGlobals(link, natives), { harness })

  const steps: Record<Exclude<GuestTarget, number>, Callback> = {
    load: async () => {
      const plugin = await natives.compile()()
      const fields = link.fieldsOf(plugin)
      const entry = typeof plugin === "function" ? plugin : fields["apply"]
      if (typeof entry !== "function") {
        throw new TypeError("The source must return a plugin: a function of ctx, or { inject, apply(ctx) }.")
      }
      apply = (ctx) => entry.call(plugin, ctx)
      return fields["inject"] ?? []
    },
    apply: async (services) => {
      const { ctx, keep } = (application = parts.makeContext(link, tools, parts.makeTimers, Object(services)))
      const disposer = await apply?.(ctx)
      if (typeof disposer === "function") keep(() => () => disposer())
    },
    unapply: () => {
      const ending = application
      application = undefined
      return ending?.end()
    }
  }

  const receive = (json: string): void => {
    const delivery: GuestDelivery = JSON.parse(json)
    if (delivery.type !== "invoke") return void link.detach(() => link.callbacks.get(delivery.id)?.(delivery))
    const { id, target, args } = delivery
    void link.answer(id, () => (typeof target === "number" ? link.callbacks.get(target) : steps[target])?.(...args))
  }

  return { receive, collect: link.collect }
}
