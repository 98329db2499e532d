import { createHmac } from "node:crypto"
import * as Effect from "effect/Effect"
import { parseObject, refuse } from "./body.js"
import { anyMatch, deliveryIdPattern, endpoint, type Scheme, type Source, type SourceOptions } from "./endpoint.js"

const toleranceMs = 5 * 60_000

const keysOf = (secret: string): Array<Buffer> => {
  const encoded = /^(?:whsec_)?([A-Za-z0-9+/]{2,}={0,2})$/.exec(secret.trim())?.[1]
  return encoded === undefined ? [] : [Buffer.from(encoded, "base64")]
}

const scheme: Scheme<"standard"> = {
  kind: "standard",
  mediaTypes: ["application/json"],
  signatureHeaders: ["webhook-signature"],
  verify: ({ body, now, header, secrets }) =>
    Effect.gen(function* () {
      const signatures = yield* header("webhook-signature")
      const deliveryId = yield* header("webhook-id", deliveryIdPattern)
      const timestamp = yield* header("webhook-timestamp", /^\d{1,15}$/)
      const keys = (yield* secrets).flatMap(keysOf)
      if (keys.length === 0) return yield* refuse(503, "This source's secret is not whsec_ and then base64.")

      const sign = (key: Buffer): string =>
        `v1,${createHmac("sha256", key).update(`${deliveryId}.${timestamp}.`).update(body).digest("base64")}`
      if (!anyMatch(signatures.split(" "), keys.map(sign))) return yield* refuse(401, "The signature is wrong.")
      const signedAt = Number(timestamp) * 1000
      if (Math.abs(now - signedAt) > toleranceMs) {
        return yield* refuse(401, "The timestamp is more than 5 minutes from this server's clock.")
      }

      const payload = yield* parseObject(body.toString())
      return {
        deliveryId,
        event: { name: typeof payload["type"] === "string" ? payload["type"] : "", signedAt, payload }
      }
    })
}

/** Takes Standard Webhooks with symmetric (`v1`) signatures. */
export const standard = (options: SourceOptions): Source => endpoint(scheme, options)
