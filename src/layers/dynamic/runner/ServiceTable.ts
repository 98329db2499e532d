import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as JSONSchema from "effect/JSONSchema"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { ExposedMethod, ExposedService } from "../../../services/DynamicRunner.js"
import type { JsonObject } from "../../../services/Message.js"
import { describeError } from "../../shared/text/describeError.js"
import { contextMembers, facadeServices } from "../facade/builtIns.js"
import type { Failure } from "../sandbox/protocol.js"

export interface Method {
  readonly description?: string
  readonly inputSchema?: JsonObject
  readonly outputSchema?: JsonObject
  /** Absent if the guest serves it itself. */
  readonly call?: (args: ReadonlyArray<unknown>, pluginId: string) => Effect.Effect<unknown, Failure>
}

/** Something that a plugin can name in `inject`. */
export interface Service {
  readonly name: string
  readonly description: string
  readonly methods: ReadonlyMap<string, Method>
  /** Copied to each plugin that injects it. */
  readonly values: JsonObject
}

export const jsonSchemaOf = ({ ast }: Schema.Schema.All): JsonObject => {
  const { $schema: _, ...schema } = JSONSchema.make(Schema.make(ast))
  return schema
}

const toFailure = (error: unknown): Failure => ({
  message: describeError(error),
  code: Predicate.hasProperty(error, "code") && typeof error.code === "string" ? error.code : undefined
})

const fromMethod = (label: string, { description, input, output, call }: ExposedMethod): Method => ({
  description,
  inputSchema: jsonSchemaOf(input),
  outputSchema: jsonSchemaOf(output),
  call: (args, pluginId) =>
    args.length > 1
      ? Effect.fail({
          code: "INVALID_ARGS",
          message: `${label} takes one value: ${JSON.stringify(jsonSchemaOf(input))}`
        })
      : Effect.mapError(call(args[0] ?? null, { pluginId }), toFailure)
})

/** On the left, why one of its Schemas does not describe JSON. */
export const fromExposed = ({ name, description, methods }: ExposedService): Either.Either<Service, Failure> =>
  Either.try({
    try: () => ({
      name,
      description,
      values: {},
      methods: new Map(Object.entries(methods).map(([key, method]) => [key, fromMethod(`${name}.${key}`, method)]))
    }),
    catch: (error) => ({ message: `The service ${name} has a Schema that is not JSON: ${describeError(error)}` })
  })

const servedByGuest = (): Array<Service> =>
  Object.entries(facadeServices).map(([name, { description, methods }]) => ({
    name,
    description,
    values: {},
    methods: new Map(Object.entries(methods).map(([key, signature]) => [key, { description: signature }]))
  }))

/** No service may have one of these names, since `ctx` uses them itself. */
const isReserved = (name: string): boolean =>
  name === "then" || name === "toJSON" || name in contextMembers || name in facadeServices.timer.methods

/** One session's services: the built-in ones, the host's, and those that its plugins provide. */
export class ServiceTable {
  readonly #byName = new Map(servedByGuest().map((service) => [service.name, service]))

  constructor(private readonly changed: () => void) {}

  get all(): ReadonlyArray<Service> {
    return [...this.#byName.values()]
  }

  get(name: string): Service | undefined {
    return this.#byName.get(name)
  }

  isTaken(name: string): boolean {
    return this.#byName.has(name) || isReserved(name)
  }

  add(service: Service): Effect.Effect<void, Failure, Scope.Scope> {
    const { name } = service
    const change = (apply: () => unknown): Effect.Effect<void> => Effect.map(Effect.sync(apply), this.changed)
    return Effect.acquireRelease(
      Effect.suspend(() =>
        this.isTaken(name)
          ? Effect.fail({ message: `There is already a service named "${name}".` })
          : change(() => this.#byName.set(name, service))
      ),
      () => change(() => this.#byName.delete(name))
    )
  }
}
