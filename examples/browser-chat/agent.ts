import { createHost, Model, tool } from "bridle/promises"
import { z } from "zod"

// In place of a database.
const orders = [
  { id: "7", customer: "ann", total: 20, status: "packed" },
  { id: "8", customer: "ann", total: 400, status: "delivered" },
  { id: "9", customer: "bob", total: 95, status: "packed" }
]

const orderOf = (customer: string, id: string) => {
  const order = orders.find((each) => each.id === id && each.customer === customer)
  if (order === undefined) throw new Error(`There is no order ${id}.`)
  return order
}

const parameters = z.object({ id: z.string() })

// The customer comes from the login, and never from the model's arguments.
const context = z.object({ customer: z.string() })

const findOrder = tool("find_order", {
  description: "Look up an order.",
  parameters,
  context,
  execute: async ({ id }, { context }) => orderOf(context.customer, id)
})

const cancelOrder = tool("cancel_order", {
  description: "Cancel an order. The customer is asked to confirm.",
  parameters,
  context,
  access: "external",
  execute: async ({ id }, { context }) => Object.assign(orderOf(context.customer, id), { status: "cancelled" })
})

const refundOrder = tool("refund_order", {
  description: "Refund an order. Staff have to approve.",
  parameters,
  context,
  access: "external",
  execute: async ({ id }, { context }) => Object.assign(orderOf(context.customer, id), { status: "refunded" })
})

export const host = await createHost({
  model: Model.fromName(process.env.MODEL ?? "deepseek/deepseek-flash", { baseUrl: process.env.MODEL_URL }),
  instructions: "You answer a shop's customers about their orders.",
  tools: [findOrder, cancelOrder, refundOrder],
  approve: "defer",
  requireOwner: true,
  home: process.env.STATE ?? "state"
})
