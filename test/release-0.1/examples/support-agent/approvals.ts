import { Approval, type ApprovalAnswer, type ApprovalRequest } from "bridle"
import { Deferred, Effect, Schema } from "effect"
import { OrderId, Orders, Shop } from "./shops.js"

interface Waiting {
  readonly shop: string
  readonly request: ApprovalRequest
  readonly answer: Deferred.Deferred<ApprovalAnswer>
}

/** The requests that wait for a shop's staff. */
export class Desk extends Effect.Service<Desk>()("Desk", {
  sync: () => {
    const waiting = new Set<Waiting>()
    const at = (shop: string) => [...waiting].filter((entry) => entry.shop === shop)
    return {
      /** Bridle interrupts this if the turn ends first, which takes the request off the desk. */
      ask: (shop: string, request: ApprovalRequest) =>
        Effect.acquireUseRelease(
          Effect.map(Deferred.make<ApprovalAnswer>(), (answer) => ({ shop, request, answer })),
          (entry) => (waiting.add(entry), Deferred.await(entry.answer)),
          (entry) => Effect.sync(() => waiting.delete(entry))
        ),
      list: (shop: string) => at(shop).map(({ request }) => request),
      /** False if nothing of this shop's waits under that id. */
      answer: (shop: string, id: string, answer: ApprovalAnswer) => {
        const entry = at(shop).find(({ request }) => request.id === id)
        return entry === undefined ? Effect.succeed(false) : Deferred.succeed(entry.answer, answer)
      }
    }
  }
}) {}

/** Small refunds go through, and the rest wait for a person. It runs with the `Shop` of the session that asks. */
export const RefundApproval = Approval.layer((request) =>
  Effect.gen(function* () {
    const [shop, orders, desk] = yield* Effect.all([Shop, Orders, Desk])
    if (request.toolName !== "refund_order") return yield* desk.ask(shop.id, request)
    const { id } = yield* Schema.decodeUnknown(OrderId)(request.arguments)
    const { total } = yield* orders.find(shop.id, id)
    if (total <= shop.refundLimit) return { outcome: "allowed-once" } as const
    return yield* desk.ask(shop.id, request)
  }).pipe(
    Effect.catchTag("NoSuchOrder", ({ message }) => Effect.succeed({ outcome: "rejected", feedback: message } as const))
  )
)
