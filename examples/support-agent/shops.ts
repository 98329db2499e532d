// The team's own side: its tenants and their orders. Only `Shop` knows of Bridle.
import { Session } from "bridle"
import { Config, Data, Effect, Layer, Schema } from "effect"

export interface ShopInfo {
  readonly id: string
  /** Larger refunds wait for the shop's staff. */
  readonly refundLimit: number
}

const shops: ReadonlyArray<ShopInfo> = [
  { id: "north", refundLimit: 50 },
  { id: "south", refundLimit: 0 }
]

/** The tenant. The host makes it from the session's owner, so neither a request nor the model can choose another. */
export class Shop extends Session.Tag("Shop")<Shop, ShopInfo>() {
  static readonly ownedBy = (owner: string | undefined) =>
    Layer.effect(Shop, Effect.fromNullable(shops.find(({ id }) => id === owner)))
}

/** Each shop pays with its own key, such as NORTH_API_KEY. It is read for each request, so it can be rotated. */
export const shopKey = Effect.flatMap(Shop, ({ id }) => Config.redacted(`${id.toUpperCase()}_API_KEY`))

/** Stands in for real authentication. */
export const logins = new Map(
  shops.flatMap(({ id }) =>
    ["customer", "staff"].map((role) => [`${id}-${role}`, { name: `${id}-${role}`, shop: id, staff: role === "staff" }])
  )
)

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
