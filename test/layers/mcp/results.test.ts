import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Mcp from "../../../src/mcp.js"
import { mcpSession, stdioServer } from "../../support/mcp/sessions.js"

const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
const image = { type: "image", mimeType: "image/png", data: png }
const text = (words: string) => ({ type: "text", text: words })

/** Its tool returns its arguments as the result. */
const mirror = Effect.fnUntraced(function* (options = {}) {
  const opened = yield* mcpSession(
    [Mcp.server(stdioServer("serve({ tools: { mirror: (result) => result } })"))],
    options
  )
  return {
    ...opened,
    shown: (result: object) => Effect.map(opened.outcome("mcp__srv__mirror", result), ({ content }) => content)
  }
})

it.scopedLive("holds text, structured content, errors and resources to one budget", () =>
  Effect.gen(function* () {
    const config = stdioServer(`
      const big = (megabytes) => "x".repeat(megabytes * 1e6)
      serve({
        capabilities: { tools: {}, resources: {} },
        tools: {
          text: () => big(5),
          structured: () => ({ content: [], structuredContent: { big: big(5) } }),
          parts: () => ({ content: Array(100).fill({ type: "text", text: big(0.01) }), isError: true }),
          eleven: () => big(11),
          tooBig: () => big(13),
          idLast: (_, { id }) => (console.log(JSON.stringify({ result: text(big(13)), jsonrpc: "2.0", id })), never),
          small: () => "still here"
        },
        methods: { "resources/read": ({ uri }) => ({ contents: [{ uri, text: big(1) }] }) }
      })`)
    const { call, notices } = yield* mcpSession([Mcp.server(config)], { limits: { mcpMessageBytes: 12e6 } })
    const results = [
      ...(yield* Effect.forEach(["text", "structured", "parts", "eleven"], (name) => call(`mcp__srv__${name}`))),
      yield* call("read_mcp_resource", { server: "srv", uri: "test://big" })
    ]
    for (const result of results) {
      expect(Buffer.byteLength(result)).toBeLessThanOrEqual(64 * 1024)
      expect(result).toMatch(/\d+ bytes left out/)
    }
    expect(yield* call("mcp__srv__tooBig")).toContain("over the limit of 12000000 bytes (limits.mcpMessageBytes)")
    expect(yield* call("mcp__srv__idLast")).toContain("over the limit of 12000000 bytes (limits.mcpMessageBytes)")
    expect(yield* call("mcp__srv__small")).toBe("still here")
    expect(notices).toEqual([])
  })
)

it.scopedLive("admits images by their bytes and size, and turns the rest into notes", () =>
  Effect.gen(function* () {
    const { shown } = yield* mirror({ limits: { imageBytes: 1_000 } })
    const huge = Buffer.concat([Buffer.from(png, "base64"), Buffer.alloc(1_000)]).toString("base64")
    expect(
      yield* shown({
        content: [
          { type: "image", mimeType: "image/svg+xml", data: "PHN2Zy8+" },
          { ...image, mimeType: "image/jpeg" }
        ]
      })
    ).toMatchObject([
      text("[image unavailable: image/svg+xml; The image is not PNG, JPEG, GIF or WebP.]"),
      { type: "image", attachment: { mediaType: "image/png" } }
    ])
    expect(yield* shown({ content: [{ ...image, data: huge }] })).toEqual([
      text(expect.stringContaining("(limits.imageBytes)"))
    ])
    const many = yield* shown({ content: Array(30).fill(image) })
    expect(many.filter(({ type }) => type === "image")).toHaveLength(
      Math.floor(1_000 / Buffer.from(png, "base64").length)
    )
  })
)

it.scopedLive("gives the model both content and structured content, and neither twice", () =>
  Effect.gen(function* () {
    const { shown, outcome, session } = yield* mirror()
    const structuredContent = { n: 1 }
    expect(yield* shown({ content: [image], structuredContent })).toMatchObject([{ type: "image" }, text('{"n":1}')])
    expect(yield* shown({ content: [], structuredContent })).toEqual([text('{"n":1}')])
    expect(yield* shown({ content: [text('{ "n": 1 }')], structuredContent })).toEqual([text('{ "n": 1 }')])
    expect(yield* shown({ content: [text("a\nb")], structuredContent: { content: "a\nb" } })).toEqual([text("a\nb")])
    expect(yield* shown({ content: [text("Done.")], structuredContent })).toEqual([text('Done.\n{"n":1}')])
    expect(JSON.stringify(yield* shown({ content: [image], structuredContent: { content: [image] } }))).not.toContain(
      png
    )
    expect(yield* shown({})).toEqual([text("[The result has no content.]")])

    const content = [
      { type: "resource", resource: { uri: "file:///a.txt", text: "inside" } },
      { type: "resource", resource: { uri: "file:///a.zip", mimeType: "application/zip", blob: "AAAA" } },
      { type: "resource_link", name: "b", uri: "file:///b" },
      { type: "audio", mimeType: "audio/wav", data: "AAAA" },
      { type: "hologram" }
    ]
    const lines = [
      "Resource file:///a.txt:\ninside",
      "[binary resource left out: file:///a.zip; application/zip]",
      "Resource link: b (file:///b)",
      "[audio left out: audio/wav]",
      "[content left out: hologram]"
    ]
    expect(yield* outcome("mcp__srv__mirror", { content, isError: true })).toMatchObject({
      content: [text(lines.join("\n"))],
      isError: true,
      value: { content }
    })
    expect(JSON.stringify(session.log.filter(({ type }) => type === "tool/result"))).not.toContain(png)
  })
)
