import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { describeParseError } from "../../../services/decoding.js"
import type { McpConnection, McpError } from "../../../services/McpConnector.js"
import type { McpCatalog, McpPrompt, McpTool } from "../../../services/McpSupervisor.js"
import { JsonObject } from "../../../services/Message.js"
import { oneLine } from "../../shared/text/clip.js"
import { asObject, asString } from "../../shared/text/json.js"
import { gatherPages, lifetimeOf, type ListLimits } from "../pages.js"

const absentOr = <A>(schema: Schema.Schema<A>): Schema.optionalWith<Schema.Schema<A>, { nullable: true }> =>
  Schema.optionalWith(schema, { nullable: true })

const Described = {
  name: Schema.NonEmptyString,
  title: Schema.optional(Schema.Unknown),
  description: absentOr(Schema.String)
}

const ListedTool = Schema.Struct({
  ...Described,
  inputSchema: absentOr(JsonObject),
  outputSchema: Schema.optional(Schema.Unknown),
  annotations: Schema.optional(Schema.Unknown),
  execution: Schema.optional(Schema.Unknown)
})

const ListedPrompt = Schema.Struct({
  ...Described,
  arguments: Schema.optionalWith(
    Schema.Array(Schema.Struct({ name: Schema.String, required: absentOr(Schema.Boolean) })),
    { nullable: true }
  )
})

const decodeTool = (entry: unknown, connection: McpConnection): Either.Either<McpTool, string> =>
  Schema.decodeUnknownEither(ListedTool)(entry).pipe(
    Either.mapLeft(describeParseError),
    Either.filterOrLeft(
      ({ execution }) => asObject(execution)["taskSupport"] !== "required",
      () => "it runs only as an MCP task, which Bridle does not support."
    ),
    Either.flatMap((tool) => {
      const fault = connection.faultOfTool?.(tool.inputSchema ?? {})
      return fault === undefined ? Either.right(tool) : Either.left(fault)
    }),
    Either.map(({ name, title, description, inputSchema = {}, outputSchema, annotations }) => ({
      name,
      description: description ?? asString(title) ?? "",
      inputSchema,
      ...(Predicate.isRecord(outputSchema) && { outputSchema }),
      readOnly: asObject(annotations)["readOnlyHint"] === true
    }))
  )

const decodePrompt = (entry: unknown): Either.Either<McpPrompt, string> =>
  Either.mapBoth(Schema.decodeUnknownEither(ListedPrompt)(entry), {
    onLeft: describeParseError,
    onRight: (prompt) => ({
      name: prompt.name,
      description: prompt.description ?? asString(prompt.title) ?? "",
      arguments: (prompt.arguments ?? []).map(({ name, required = false }) => ({ name, required }))
    })
  })

interface Listed<A> {
  readonly items: ReadonlyArray<A>
  readonly warnings: ReadonlyArray<string>
  /** How long each page may be cached, as the server said. */
  readonly lifetimes: ReadonlyArray<number>
}

export interface Discovery {
  readonly catalog: McpCatalog
  /** How long each page of the lists may be cached, in milliseconds, as the server said. */
  readonly lifetimes: ReadonlyArray<number>
}

/** Each entry is judged alone, so that a bad one costs only itself. Of two with one name, the first stays. */
const list = <A extends { readonly name: string }>(
  connection: McpConnection,
  kind: {
    readonly key: string
    readonly noun: string
    readonly decode: (entry: unknown, connection: McpConnection) => Either.Either<A, string>
  },
  limits: ListLimits
): Effect.Effect<Listed<A>, McpError> =>
  Effect.gen(function* () {
    const { key, noun, decode } = kind
    if (!Predicate.isRecord(connection.capabilities[key])) return { items: [], warnings: [], lifetimes: [] }
    const lifetimes: Array<number | undefined> = []
    const fetchPage = (params: JsonObject): Effect.Effect<JsonObject, McpError> =>
      Effect.tap(connection.request(`${key}/list`, params), (page) => lifetimes.push(lifetimeOf(page)))
    const { entries, cutBy } = yield* gatherPages(fetchPage, key, limits)
    const items = new Map<string, A>()
    const warnings = new Set(cutBy === undefined ? [] : [`Its list of ${key} is cut at ${cutBy}.`])
    for (const entry of entries) {
      const decoded = decode(entry, connection)
      const name = JSON.stringify(oneLine(asString(asObject(entry)["name"]) ?? "", 128))
      if (Either.isLeft(decoded)) warnings.add(`The ${noun} ${name} is left out: ${oneLine(decoded.left, 300)}`)
      else if (!items.has(decoded.right.name)) items.set(decoded.right.name, decoded.right)
    }
    return { items: [...items.values()], warnings: [...warnings], lifetimes: lifetimes.filter(Predicate.isNumber) }
  })

/** Reads what a server offers, and changes nothing. A refused or invalid list of prompts is only a warning. */
export const discover = (connection: McpConnection, limits: ListLimits): Effect.Effect<Discovery, McpError> =>
  Effect.gen(function* () {
    const tools = yield* list(connection, { key: "tools", noun: "tool", decode: decodeTool }, limits)
    const prompts = yield* Effect.catchIf(
      list(connection, { key: "prompts", noun: "prompt", decode: decodePrompt }, limits),
      ({ reason }) => reason === "refused" || reason === "invalid",
      ({ message }) =>
        Effect.succeed({ items: [], warnings: [`Its prompts could not be listed: ${message}`], lifetimes: [] })
    )
    const catalog = {
      tools: tools.items,
      prompts: prompts.items,
      instructions: connection.instructions?.trim() || undefined,
      hasResources: Predicate.isRecord(connection.capabilities["resources"]),
      warnings: [...tools.warnings, ...prompts.warnings]
    }
    return { catalog, lifetimes: [...tools.lifetimes, ...prompts.lifetimes] }
  })
