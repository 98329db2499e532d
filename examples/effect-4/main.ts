// An Effect 4 program. Bridle runs on its own copy of Effect 3, and the two meet through promises and Standard Schema.
import { createHost, Model, tool } from "bridle/promises"
import { Console, Context, Data, Effect, Layer, Schema } from "effect"

class NoSuchOrder extends Data.TaggedError("NoSuchOrder")<{ readonly message: string }> {}

class Orders extends Context.Service<Orders, { statusOf(id: string): Effect.Effect<string, NoSuchOrder> }>()(
  "Orders"
) {}

const OrdersLive = Layer.succeed(Orders, {
  statusOf: (id) =>
    id === "7" ? Effect.succeed("shipped") : Effect.fail(new NoSuchOrder({ message: `There is no order ${id}.` }))
})

/** One half checks values, and the other shows the schema to the model. */
const standard = <S extends Schema.Codec<unknown, unknown>>(schema: S) =>
  Schema.toStandardJSONSchemaV1(Schema.toStandardSchemaV1(schema))

const Query = Schema.Struct({ id: Schema.String, note: Schema.optional(Schema.String) })
const Reply = Schema.Struct({ answer: Schema.String, needsStaff: Schema.Boolean })

const makeHost = Effect.gen(function* () {
  // A tool's Effect runs with this program's services, and is interrupted when its call is cancelled.
  const run = Effect.runPromiseWith(yield* Effect.context<Orders>())
  const findOrder = tool("find_order", {
    description: "Look up an order's status.",
    parameters: standard(Query),
    execute: ({ id }, { signal }) =>
      run(
        Orders.use((orders) => orders.statusOf(id)),
        { signal }
      )
  })
  const start = () =>
    createHost({
      model: Model.fromName(process.env.MODEL ?? "deepseek/deepseek-flash", { baseUrl: process.env.MODEL_URL }),
      instructions: "You answer order questions.",
      tools: [findOrder],
      ...(process.env.DATABASE_URL && { database: process.env.DATABASE_URL })
    })
  return yield* Effect.acquireRelease(Effect.tryPromise(start), (host) => Effect.promise(() => host.close()))
})

const program = Effect.gen(function* () {
  const host = yield* makeHost
  const session = yield* Effect.tryPromise((signal) => host.open({ signal }))
  const question = process.argv[2] ?? "Where is order 7?"
  const { output } = yield* Effect.tryPromise((signal) => session.prompt(question, { output: standard(Reply), signal }))
  yield* Console.log(output.needsStaff ? "Passed on to staff." : output.answer)
})

await Effect.runPromise(program.pipe(Effect.scoped, Effect.provide(OrdersLive)))
