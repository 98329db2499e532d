import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { describeParseError } from "../../../services/decoding.js"
import {
  clientSlots,
  DynamicError,
  type InspectProvider,
  type InspectQuery,
  themeTokens
} from "../../../services/DynamicPlugin.js"
import { JsonObject } from "../../../services/Message.js"
import { contextMembers, globals, harnessMembers } from "../facade/builtIns.js"
import { dynamicEvents } from "../facade/events.js"
import { jsonSchemaOf } from "./ServiceTable.js"
import type { RunnerEnvironment } from "./RunnerEnvironment.js"

interface Item {
  readonly name: string
  readonly description: string
  readonly [detail: string]: unknown
}

/** Each provider has one method, which lists items. Given its `filter`, it shows one of them in full. */
interface Provider {
  readonly platform: InspectProvider["platform"]
  readonly id: string
  readonly description: string
  readonly method: string
  readonly noun: string
  readonly filter?: string
  readonly list: (around: RunnerEnvironment) => ReadonlyArray<Item>
  readonly brief?: (item: Item) => Item
}

const itemsOf = (table: Readonly<Record<string, string>>, prefix = ""): Array<Item> =>
  Object.entries(table).map(([name, description]) => ({ name: prefix + name, description }))

const nameAndDescription = ({ name, description }: Item): Item => ({ name, description })

const isNamed = Schema.is(Schema.Array(Schema.Struct({ name: Schema.String })))

const services = {
  id: "Service",
  description: "The services that a plugin can name in inject.",
  method: "listService",
  noun: "services",
  filter: "service",
  brief: ({ name, description, methods }: Item): Item => ({
    name,
    description,
    methods: isNamed(methods) ? methods.map((method) => method.name) : []
  })
}
const eventsAt = {
  id: "Event",
  description: "The events that ctx.on can listen to. A listener gets the event's arguments, then next.",
  method: "listEvents",
  noun: "events",
  filter: "event",
  brief: nameAndDescription
}
const builtIns = {
  id: "Builtin",
  description: "What the source can use with no inject.",
  method: "listBuiltins",
  noun: "builtins"
}

const providers: ReadonlyArray<Provider> = [
  {
    platform: "host",
    ...services,
    list: (around) =>
      around.services.all.map(({ name, description, methods, values }) => ({
        name,
        description,
        methods: [...methods].map(([method, { call: _, ...contract }]) => ({ name: method, ...contract })),
        ...(Object.keys(values).length > 0 && { values: Object.keys(values) })
      }))
  },
  {
    platform: "host",
    ...eventsAt,
    list: () =>
      [...dynamicEvents].map(([name, event]) => ({
        name,
        description: event.description,
        arguments: jsonSchemaOf(event.arguments),
        ...(event.answer && { answer: jsonSchemaOf(event.answer) })
      }))
  },
  {
    platform: "host",
    ...builtIns,
    list: () => [...itemsOf(harnessMembers, "harness."), ...itemsOf(contextMembers, "ctx."), ...itemsOf(globals)]
  },
  {
    platform: "host",
    id: "Tool",
    description: "The tools that this session has now.",
    method: "listTools",
    noun: "tools",
    list: ({ session }) => session.tools.map((spec) => ({ ...spec }))
  },
  {
    platform: "client",
    ...services,
    list: () => [
      {
        name: "slots",
        description: "Where a client half shows its interface.",
        methods: itemsOf({
          inject: "inject(slot, fn) runs fn if that slot exists, and keeps the disposer that it returns.",
          register: "register({ name, key? }, Component) renders a React component in a slot. Returns a disposer."
        })
      }
    ]
  },
  { platform: "client", ...eventsAt, description: "A client half has no events. Ask its host half.", list: () => [] },
  {
    platform: "client",
    ...builtIns,
    list: () =>
      itemsOf({
        React: "React with its hooks. There is no JSX: use React.createElement.",
        "host.call": "host.call(method, args?) calls what the host half gave to harness.handle. JSON both ways.",
        "host.on":
          "host.on(name, (json) => …) hears harness.emit, starting with the latest value. Returns a disposer. Use it to keep tabs in step.",
        "styles.insert": "styles.insert(css) styles this client half. Returns a disposer.",
        "ctx.effect": contextMembers.effect,
        console: "The browser's."
      })
  },
  {
    platform: "client",
    id: "Slots",
    description: "The slots that a client half can render in.",
    method: "listSubTree",
    noun: "slots",
    filter: "root",
    list: () => clientSlots
  },
  {
    platform: "client",
    id: "Theme",
    description: "CSS variables that follow the console's theme.",
    method: "listTokens",
    noun: "tokens",
    list: () => itemsOf(themeTokens)
  }
]

const inputOf = ({ filter }: Provider): Schema.Schema<Readonly<Record<string, string | undefined>>> =>
  filter === undefined
    ? Schema.Record({ key: Schema.String, value: Schema.UndefinedOr(Schema.String) }).pipe(
        Schema.filter((input) => Object.keys(input).length === 0)
      )
    : Schema.Struct({
        [filter]: Schema.optional(Schema.String.annotations({ description: "One name, to see it in full." }))
      })

const ItemSchema = Schema.Struct({ name: Schema.String, description: Schema.String }, JsonObject)

export const inspectProviders = (): ReadonlyArray<InspectProvider> =>
  providers.map((provider) => ({
    platform: provider.platform,
    id: provider.id,
    description: provider.description,
    methods: [
      {
        name: provider.method,
        description: `Lists the ${provider.noun}.`,
        inputSchema:
          provider.filter === undefined ? { type: "object", properties: {} } : jsonSchemaOf(inputOf(provider)),
        outputSchema: jsonSchemaOf(Schema.Struct({ [provider.noun]: Schema.Array(ItemSchema) }))
      }
    ]
  }))

export const inspect = (query: InspectQuery, around: RunnerEnvironment): Either.Either<JsonObject, DynamicError> =>
  Either.gen(function* () {
    const offered = providers.filter(({ platform }) => platform === query.platform)
    const provider = offered.find(({ id, method }) => id === query.provider && method === query.method)
    if (provider === undefined) {
      const known = offered.map(({ id, method }) => `${id}.${method}`).join(", ")
      return yield* Either.left(`The ${query.platform} has no ${query.provider}.${query.method}. It has: ${known}.`)
    }
    const { filter, noun, brief = (item) => item } = provider
    const input = yield* Schema.decodeUnknownEither(inputOf(provider), { onExcessProperty: "error" })(
      query.input ?? {}
    ).pipe(
      Either.mapLeft((error) =>
        filter === undefined ? `${query.method} takes no input.` : `input.${describeParseError(error)}`
      )
    )
    const items = provider.list(around)
    const wanted = filter === undefined ? undefined : input[filter]
    if (wanted === undefined) return { [noun]: items.map(brief) }
    const found = items.filter(({ name }) => name === wanted || name.startsWith(`${wanted}.`))
    if (found.length > 0) return { [noun]: found }
    return yield* Either.left(
      `"${wanted}" is not among the ${noun}: ${items.map(({ name }) => name).join(", ") || "none"}.`
    )
  }).pipe(Either.mapLeft((message) => new DynamicError({ code: "invalid-query", message })))
