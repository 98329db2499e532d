// Bridle speaks version 3 of the AI SDK's model interface, and translates for version 4. That one's types are written
// out here, as far as they differ, since their package needs Node 22.
import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3Message,
  LanguageModelV3StreamPart
} from "@ai-sdk/provider"

/** A model from a provider package that depends on `@ai-sdk/provider` 4. */
export interface LanguageModelV4 {
  readonly specificationVersion: "v4"
  readonly provider: string
  readonly modelId: string
  doStream(options: never): PromiseLike<{ readonly stream: ReadableStream<unknown> }>
}

export type LanguageModel = LanguageModelV3 | LanguageModelV4

type Finish = Extract<LanguageModelV3StreamPart, { type: "finish" }>

export type StreamPart =
  | Exclude<LanguageModelV3StreamPart, Finish>
  | (Omit<Finish, "finishReason"> & {
      readonly finishReason: {
        readonly unified: Finish["finishReason"]["unified"] | "interrupted"
        readonly raw: string | undefined
      }
    })
  | { readonly type: "ping" }
  | { readonly type: "custom" | "reasoning-file" }

/** Version 4 tags a file's data, and has one part for every kind of file. Without this, images vanish with no error. */
const toVersion4 = (message: LanguageModelV3Message): unknown => {
  const toPart = (part: { readonly type: string; readonly data?: unknown }): unknown =>
    part.type === "file" || part.type === "image-data"
      ? { ...part, type: "file", data: { type: "data", data: part.data } }
      : part
  if (message.role === "user") return { ...message, content: message.content.map(toPart) }
  if (message.role !== "tool") return message
  const content = message.content.map((part) =>
    part.type === "tool-result" && part.output.type === "content"
      ? { ...part, output: { ...part.output, value: part.output.value.map(toPart) } }
      : part
  )
  return { ...message, content }
}

export const openStream = async (
  model: LanguageModel,
  call: LanguageModelV3CallOptions
): Promise<AsyncIterable<StreamPart>> => {
  if (model.specificationVersion === "v3") return (await model.doStream(call)).stream
  // The compiler cannot see version 4's own types. A test runs a real package through here instead.
  const { stream } = await model.doStream({ ...call, prompt: call.prompt.map(toVersion4) } as never)
  return stream as AsyncIterable<StreamPart>
}
