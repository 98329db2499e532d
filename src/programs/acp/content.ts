// Between the protocol's content blocks and Bridle's.
import * as path from "node:path"
import { fileURLToPath } from "node:url"
import type * as Acp from "@agentclientprotocol/sdk"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { Attachments } from "../../services/Attachments.js"
import type { Content } from "../../services/Message.js"
import { RequestRefused } from "./EditorClient.js"

export const text = (words: string): { readonly type: "text"; readonly text: string } => ({ type: "text", text: words })

/** Editors draw text as Markdown. Nothing in a fence can close it, so it stays text. */
export const fence = (words: string, language = ""): string => {
  const longest = (words.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2)
  const mark = "`".repeat(longest + 1)
  return `${mark}${language}\n${words}\n${mark}`
}

export const fenced = (words: string, language?: string): Acp.ToolCallContent => {
  return { type: "content", content: text(fence(words, language)) }
}

/** A file's path, with any `#L1:9` that the editor gave. Any other address stays as it is. */
const placeOf = (uri: string): string =>
  Either.getOrElse(
    Either.try(() => fileURLToPath(uri) + new URL(uri).hash),
    () => uri
  )

const invalid = (message: string): RequestRefused => new RequestRefused({ reason: "invalid", message })

const image = (data: string, uri: string | null | undefined): Effect.Effect<Content, RequestRefused, Attachments> =>
  Effect.flatMap(Attachments, ({ save }) =>
    save({ bytes: Buffer.from(data, "base64"), name: uri ? path.basename(placeOf(uri)).slice(0, 255) : undefined })
  ).pipe(
    Effect.mapBoth({
      onSuccess: (attachment): Content => ({ type: "image", attachment }),
      onFailure: ({ message }) => invalid(message)
    })
  )

/** A link is only named, so the model reads it with its tools, under the sandbox and the rules. */
export const fromBlock = (block: Acp.ContentBlock): Effect.Effect<Content, RequestRefused, Attachments> => {
  if (block.type === "text") return Effect.succeed(text(block.text))
  if (block.type === "image") return image(block.data, block.uri)
  if (block.type === "resource_link") return Effect.succeed(text(`<file path=${JSON.stringify(placeOf(block.uri))} />`))
  if (block.type !== "resource") return invalid(`A prompt cannot hold ${block.type}.`)
  const { resource } = block
  const place = placeOf(resource.uri)
  if ("text" in resource) return Effect.succeed(text(`<file path=${JSON.stringify(place)}>\n${resource.text}\n</file>`))
  return Effect.mapError(image(resource.blob, resource.uri), ({ message }) => invalid(`${place}: ${message}`))
}

export const toBlock = (content: Content): Effect.Effect<Acp.ContentBlock, never, Attachments> =>
  content.type === "text"
    ? Effect.succeed(text(content.text))
    : Effect.match(
        Effect.flatMap(Attachments, ({ read }) => read(content.attachment.attachmentId)),
        {
          onSuccess: ({ bytes, mediaType }): Acp.ContentBlock => ({
            type: "image",
            mimeType: mediaType,
            data: Buffer.from(bytes).toString("base64")
          }),
          onFailure: ({ message }) => text(`[An image is missing. ${message}]`)
        }
      )

export interface ShownDiff {
  readonly content: Array<Acp.ToolCallContent>
  /** Where the first hunk starts. */
  readonly line: number | null
}

/** One diff for each hunk, since the log keeps no whole files. A diff that was cut short is shown as text. */
export const showDiff = (file: string, unified: string): ShownDiff => {
  const [head = "", ...hunks] = unified.split(/\n@@ -[\d,]+ \+[\d,]+ @@\n/)
  const start = /\n@@ -[\d,]+ \+(\d+)/.exec(unified)?.[1]
  const line = start === undefined ? null : Math.max(1, Number(start))
  const lines = hunks.map((hunk) => hunk.split("\n"))
  if (hunks.length === 0 || lines.flat().some((each) => !/^[-+ \\]/.test(each))) {
    return { content: [fenced(unified, "diff")], line }
  }
  const side = (hunk: ReadonlyArray<string>, sign: string): string =>
    hunk
      .map((each, index) =>
        each[0] === sign || each[0] === " " ? each.slice(1) + (hunk[index + 1]?.[0] === "\\" ? "" : "\n") : ""
      )
      .join("")
  const isNew = head.startsWith("--- /dev/null\n")
  return {
    content: lines.map((hunk) => ({
      type: "diff",
      path: file,
      oldText: isNew ? null : side(hunk, "-"),
      newText: side(hunk, "+")
    })),
    line
  }
}
