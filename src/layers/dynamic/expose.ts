import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { describeParseError } from "../../services/decoding.js"
import { DynamicRunner, type ExposedMethod, type ExposedService } from "../../services/DynamicRunner.js"
import * as Plugin from "../../services/Plugin.js"
import { Session } from "../../services/Session.js"
import { ToolError } from "../../services/Tool.js"

export interface MethodOptions<Input, InputJson, Output, OutputJson, R> {
  readonly description: string
  readonly input: Schema.Schema<Input, InputJson>
  /** Only what this Schema describes reaches the plugin. */
  readonly output: Schema.Schema<Output, OutputJson>
  /** A failure is thrown in the plugin, with its message. */
  readonly handler: (input: Input, caller: { readonly pluginId: string }) => Effect.Effect<Output, unknown, R>
}

/** A method of an exposed service. A plugin that gives no argument gives `null`. */
export const method = <Input, InputJson, Output, OutputJson, R = never>({
  description,
  input,
  output,
  handler
}: MethodOptions<Input, InputJson, Output, OutputJson, R>): ExposedMethod<R> => ({
  description,
  input,
  output,
  call: (given, caller) =>
    Schema.decodeUnknown(input, { onExcessProperty: "error" })(given).pipe(
      Effect.mapError((error) => new ToolError({ code: "INVALID_ARGS", message: describeParseError(error) })),
      Effect.flatMap((decoded) => handler(decoded, caller)),
      // The parser's own message would quote the value.
      Effect.flatMap((value) =>
        Effect.orElseFail(
          Schema.encode(output)(value),
          () => new ToolError({ code: "INVALID_TOOL_OUTPUT", message: "The service gave an invalid result." })
        )
      )
    )
})

type NeedsOf<Method> = Method extends ExposedMethod<infer R> ? R : never

/** A plugin that lets dynamic plugins inject this service. Its methods run with your authority, outside the pipeline. */
export function expose<Methods extends ExposedService<unknown>["methods"]>(
  name: string,
  service: { readonly description: string; readonly methods: Methods }
): Plugin.Plugin<never, never, never, DynamicRunner | Session | NeedsOf<Methods[keyof Methods]>>
export function expose(name: string, { description, methods }: Omit<ExposedService, "name">): Plugin.Any {
  const offer = Effect.gen(function* () {
    const context = yield* Effect.context<never>()
    const bound = Object.entries(methods).map(([key, unbound]): [string, ExposedMethod] => [
      key,
      { ...unbound, call: (input, caller) => Effect.provide(unbound.call(input, caller), context) }
    ])
    const plugins = yield* Effect.flatMap(Session, DynamicRunner.pluginsOf)
    yield* plugins.expose({ name, description, methods: Object.fromEntries(bound) })
  })
  return Plugin.make({ name: `expose-${name}`, needs: [DynamicRunner], session: Layer.scopedDiscard(offer) })
}
