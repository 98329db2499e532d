import { Persona, Preset, Sessions, Tool } from "bridle"
import { Data, Effect, RcMap } from "effect"
import { createHash } from "node:crypto"
import { OrderId, Orders, Shop, type ShopInfo } from "./shops.js"

const findOrder = Tool.make("find_order", {
  description: "Look up an order.",
  parameters: OrderId,
  access: "read",
  execute: ({ id }) => Effect.flatMap(Effect.all([Orders, Shop]), ([orders, shop]) => orders.find(shop.id, id))
})

const refundOrder = Tool.make("refund_order", {
  description: "Refund an order in full.",
  parameters: OrderId,
  access: "external", // goes to the answerer in approvals.ts
  execute: ({ id }) => Effect.flatMap(Effect.all([Orders, Shop]), ([orders, shop]) => orders.refund(shop.id, id))
})

/** Its type demands `Orders` of the host, and `Shop` of whoever opens a session. */
export const support = Preset.make("support", [Persona.make("You answer order questions."), findOrder, refundOrder])

const resumeOrOpen = ({ shop, chat }: { readonly shop: ShopInfo; readonly chat: string }) => {
  // The shop is part of the id, so no chat name reaches another shop's history.
  const id = createHash("sha256")
    .update(JSON.stringify([shop.id, chat]))
    .digest("hex")
  return Sessions.resume(id, { preset: support }).pipe(
    Effect.catchIf(
      (error) => error._tag === "StoreError" && error.reason === "not-found",
      () => Sessions.open({ id, preset: support, limits: { maxSteps: 20 } })
    ),
    Effect.provideService(Shop, shop)
  )
}

/** Requests for one chat share its session, which closes when it has been idle for a while. */
export class Chats extends Effect.Service<Chats>()("Chats", {
  scoped: Effect.gen(function* () {
    const sessions = yield* RcMap.make({ lookup: resumeOrOpen, idleTimeToLive: "5 minutes" })
    const oneAtATime = (yield* Effect.makeSemaphore(1)).withPermits(1)
    const say = (shop: ShopInfo, chat: string, text: string) => {
      const key = Data.struct({ shop: Data.struct(shop), chat })
      return oneAtATime(RcMap.get(sessions, key)).pipe(
        Effect.tapError(() => RcMap.invalidate(sessions, key)),
        Effect.flatMap((session) => session.prompt(text)),
        Effect.scoped
      )
    }
    return { say }
  })
}) {}
