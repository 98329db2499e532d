import { createHash } from "node:crypto"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as HostSettings from "../../../../src/programs/host/settings.js"
import { type AttachmentError, Attachments, type AttachmentsService } from "../../../../src/services/Attachments.js"
import type { Settings } from "../../../../src/services/Settings.js"

export const png = (rest = "pixels") => Buffer.from(`\x89PNG\r\n\x1a\n${rest}`, "latin1")

export const codeOf = (attempt: Effect.Effect<unknown, AttachmentError>) =>
  Effect.match(attempt, { onFailure: (error) => error.code, onSuccess: () => "succeeded" })

export const using = (
  layer: Layer.Layer<Attachments, unknown, Settings>,
  body: (attachments: AttachmentsService) => Effect.Effect<void, unknown>
) =>
  Effect.provide(
    Effect.flatMap(Attachments, body),
    Layer.provide(layer, HostSettings.layer({ limits: { imageBytes: 100 } }))
  )

/** What every `Attachments` promises. Each build of `layer` must give an empty store. */
export const attachmentsContract = (layer: Layer.Layer<Attachments, unknown, Settings>) => {
  it.live("names an image by its content, and keeps a copy of its own", () =>
    using(layer, ({ save, read }) =>
      Effect.gen(function* () {
        const bytes = png()
        const attachmentId = `sha256:${createHash("sha256").update(bytes).digest("hex")}`
        const refs = yield* Effect.all(Array(4).fill(save({ bytes, name: "a.jpg" })), { concurrency: 4 })
        expect(refs).toEqual(Array(4).fill({ attachmentId, mediaType: "image/png", bytes: 14, name: "a.jpg" }))
        bytes.fill(0)
        ;(yield* read(attachmentId)).bytes.fill(0)
        const image = yield* read(attachmentId)
        expect([image.mediaType, Buffer.from(image.bytes)]).toEqual(["image/png", png()])
      })
    )
  )

  it.live("refuses what is not an image, or is past the limit", () =>
    using(layer, ({ save }) =>
      Effect.gen(function* () {
        expect(yield* codeOf(save({ bytes: Buffer.from("<svg/>"), name: "a.png" }))).toBe("UNSUPPORTED_IMAGE_TYPE")
        expect(yield* codeOf(save({ bytes: new Uint8Array() }))).toBe("UNSUPPORTED_IMAGE_TYPE")
        expect(yield* codeOf(save({ bytes: png("x".repeat(92)) }))).toBe("succeeded")
        expect(yield* codeOf(save({ bytes: png("x".repeat(93)) }))).toBe("IMAGE_TOO_LARGE")
      })
    )
  )

  it.live("tells an unknown id from a malformed one", () =>
    using(layer, ({ read }) =>
      Effect.gen(function* () {
        expect(yield* codeOf(read(`sha256:${"0".repeat(64)}`))).toBe("ATTACHMENT_NOT_FOUND")
        for (const id of ["../x", "sha256:../../x", ""]) expect(yield* codeOf(read(id))).toBe("INVALID_ATTACHMENT_REF")
      })
    )
  )
}
