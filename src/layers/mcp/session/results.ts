import { isDeepStrictEqual } from "node:util"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { Attachments } from "../../../services/Attachments.js"
import type { McpToolResult } from "../../../services/McpSupervisor.js"
import { type Content, type JsonObject, textOf } from "../../../services/Message.js"
import { Settings } from "../../../services/Settings.js"
import { oneLine } from "../../shared/text/clip.js"
import { asObject, asString, parseJson } from "../../shared/text/json.js"

const maxImages = 20
/** With more values than this, structured content is taken to repeat the text, as the protocol asks it to. */
const maxComparedValues = 1_000

const text = (words: string): Content => ({ type: "text", text: words })

const label = (value: unknown): string => oneLine(asString(value) ?? "unknown type", 200)

const base64Of = (block: JsonObject): string | undefined =>
  asString(block["data"] ?? asObject(block["resource"])["blob"])

const isImage = (block: JsonObject): boolean =>
  block["type"] === "image" ||
  (base64Of(block) !== undefined && label(asObject(block["resource"])["mimeType"]).startsWith("image/"))

const describe = (block: JsonObject): string => {
  const resource = asObject(block["resource"])
  switch (block["type"]) {
    case "text":
      return asString(block["text"]) ?? ""
    case "resource_link":
      return `Resource link: ${label(block["name"] ?? block["uri"])} (${asString(block["uri"]) ?? ""})`
    case "resource":
      return typeof resource["text"] === "string"
        ? `Resource ${label(resource["uri"])}:\n${resource["text"]}`
        : `[binary resource left out: ${label(resource["uri"])}; ${label(resource["mimeType"])}]`
    case "audio":
      return `[audio left out: ${label(block["mimeType"])}]`
    default:
      return `[content left out: ${label(block["type"])}]`
  }
}

/** Text blocks that are next to each other become one. */
const joined = (parts: ReadonlyArray<Content>): Array<Content> => {
  const content: Array<Content> = []
  for (const part of parts) {
    const last = content.at(-1)
    if (part.type === "text" && part.text.trim() === "") continue
    if (part.type === "text" && last?.type === "text") content[content.length - 1] = text(`${last.text}\n${part.text}`)
    else content.push(part)
  }
  return content
}

/** Blocks as the model gets them, in order. An image that a provider would refuse becomes a note. */
export const contentOf = (
  blocks: ReadonlyArray<JsonObject>
): Effect.Effect<Array<Content>, never, Attachments | Settings> =>
  Effect.gen(function* () {
    const attachments = yield* Attachments
    const { imageBytes } = (yield* Settings).limits
    const admitted = { count: 0, bytes: 0 }

    const image = (block: JsonObject): Effect.Effect<Content> => {
      const type = label(block["mimeType"] ?? asObject(block["resource"])["mimeType"])
      const unavailable = (why: string): Content => text(`[image unavailable: ${type}; ${why}]`)
      const bytes = Buffer.from(base64Of(block) ?? "", "base64")
      if (admitted.count >= maxImages || (admitted.count > 0 && admitted.bytes + bytes.length > imageBytes)) {
        return Effect.succeed(unavailable(`one result may hold ${maxImages} images, of ${imageBytes} bytes together.`))
      }
      return Effect.match(attachments.save({ bytes }), {
        onFailure: ({ message }) => unavailable(message),
        onSuccess: (attachment) => {
          admitted.count++
          admitted.bytes += bytes.length
          return { type: "image", attachment }
        }
      })
    }
    return joined(
      yield* Effect.forEach(blocks, (block) => (isImage(block) ? image(block) : Effect.succeed(text(describe(block)))))
    )
  })

const valuesIn = (value: unknown): Array<string> =>
  Predicate.isObject(value) ? Object.values(value).flatMap(valuesIn) : [String(value)]

const repeats = (structured: unknown, said: string): boolean => {
  if (isDeepStrictEqual(parseJson(said), structured)) return true
  const values = valuesIn(structured)
  const isSaid = (value: string): boolean => said.includes(value) || said.includes(JSON.stringify(value))
  return values.length > maxComparedValues || values.every(isSaid)
}

/** Structured content is added unless the text already has its data. The pipeline caps the size of all text together. */
export const resultContent = ({
  content: blocks,
  structuredContent
}: McpToolResult): Effect.Effect<Array<Content>, never, Attachments | Settings> =>
  Effect.map(contentOf(blocks), (content) => {
    const hasText = blocks.some((block) => block["type"] === "text" && describe(block).trim() !== "")
    if (structuredContent === undefined || (hasText && repeats(structuredContent, textOf(content)))) {
      return content.length > 0 ? content : [text("[The result has no content.]")]
    }
    const binary = new Set<unknown>(blocks.map(base64Of).filter(Boolean))
    const json = JSON.stringify(structuredContent, (_, value: unknown) => (binary.has(value) ? "[as above]" : value))
    return joined([...content, text(json)])
  })
