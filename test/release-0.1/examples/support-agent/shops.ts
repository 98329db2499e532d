// The team's own side: its tenants and their orders. Only `Shop` knows of Bridle.
import { Session } from "bridle"
import { Data, Effect, Schema } from "effect"

export interface ShopInfo {
  readonly id: string
  /** Larger refunds wait for the shop's staff. */
  readonly refundLimit: number
}

/** The tenant. Each session has its own, given by whoever opens it, so the model can never choose one. */
export class Shop extends Session.Tag("Shop")<Shop, ShopInfo>() {}

/** Stands in for real authentication. */
export const logins = new Map<string, { readonly shop: ShopInfo; readonly staff: boolean }>([
  ["north-customer", { shop: { id: "north", refundLimit: 50 }, staff: false }],
  ["north-staff", { shop: { id: "north", refundLimit: 50 }, staff: true }],
  ["south-customer", { shop: { id: "south", refundLimit: 0 }, staff: false }],
  ["south-staff", { shop: { id: "south", refundLimit: 0 }, staff: true }]
])

export const OrderId = Schema.Struct({ id: Schema.String })

export class NoSuchOrder extends Data.TaggedError("NoSuchOrder")<{ readonly message: string }> {}

/** Stands in for a database. */
export class Orders extends Effect.Service<Orders>()("Orders", {
  sync: () => {
    const orders = [
      { shop: "north", id: "7", total: 20, status: "shipped" },
      { shop: "north", id: "8", total: 400, status: "shipped" },
      { shop: "south", id: "7", total: 95, status: "packing" }
    ]
    const find = (shop: string, id: string) =>
      Effect.fromNullable(orders.find((order) => order.shop === shop && order.id === id)).pipe(
        Effect.mapError(() => new NoSuchOrder({ message: `There is no order ${id}. Ask for the number again.` }))
      )
    const refund = (shop: string, id: string) =>
      Effect.map(find(shop, id), (order) => Object.assign(order, { status: "refunded" }))
    return { find, refund }
  }
}) {}
