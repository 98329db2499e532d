import { Approval, Host, type ModelDefinition, Persona, Preset, Tool } from "bridle"
import { Effect, Schema } from "effect"
import { OrderId, Orders, Shop } from "./shops.js"

const findOrder = Tool.make("find_order", {
  description: "Look up an order.",
  parameters: OrderId,
  access: "read",
  execute: ({ id }) => Effect.flatMap(Effect.all([Orders, Shop]), ([orders, shop]) => orders.find(shop.id, id))
})

const refundOrder = Tool.make("refund_order", {
  description: "Refund an order in full.",
  parameters: OrderId,
  access: "external", // goes to the answerer below
  execute: ({ id }) => Effect.flatMap(Effect.all([Orders, Shop]), ([orders, shop]) => orders.refund(shop.id, id))
})

const support = Preset.make("support", [Persona.make("You answer order questions."), findOrder, refundOrder])

/** Small refunds go through. The rest wait in the session's log for the shop's staff, through any restart. */
const RefundApproval = Approval.layer((request) =>
  Effect.gen(function* () {
    const [shop, orders] = yield* Effect.all([Shop, Orders])
    const { id } = yield* Schema.decodeUnknown(OrderId)(request.arguments)
    const { total } = yield* orders.find(shop.id, id)
    return total <= shop.refundLimit
      ? ({ outcome: "allowed-once" } as const)
      : ({ outcome: "deferred", expiresIn: "7 days" } as const)
  }).pipe(
    Effect.catchTag("NoSuchOrder", ({ message }) => Effect.succeed({ outcome: "rejected", feedback: message } as const))
  )
)

/** It requires `Orders`, and would not compile if `sessionServices` gave no `Shop`. */
export const hostLayer = (options: {
  readonly model: ModelDefinition
  readonly home: string
  readonly maxCost: number
}) =>
  Host.layer({
    model: options.model,
    home: options.home,
    presets: [support],
    overrides: RefundApproval,
    requireOwner: true,
    sessionServices: ({ owner }) => Shop.ownedBy(owner),
    limits: { maxSteps: 20, maxCost: options.maxCost }
  })
