import { createHash, createHmac } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { parseObject, refuse } from "./body.js"
import { anyMatch, deliveryIdPattern, endpoint, type Scheme, type Source, type SourceOptions } from "./endpoint.js"

const form = "application/x-www-form-urlencoded"

const textAt = (value: unknown, key: string): string | undefined =>
  Predicate.isRecord(value) && typeof value[key] === "string" ? value[key] : undefined

/**
 * The content type is not signed. A signed JSON body that quotes "&payload=…" must not pass for a form, or whoever
 * wrote that text would choose the whole event.
 */
const payloadField = (text: string): string => (/^\w+=/.test(text) && new URLSearchParams(text).get("payload")) || ""

const scheme: Scheme<"github"> = {
  kind: "github",
  mediaTypes: ["application/json", form],
  signatureHeaders: ["x-hub-signature-256", "x-hub-signature"],
  verify: ({ mediaType, body, header, secrets }) =>
    Effect.gen(function* () {
      const signature = yield* header("X-Hub-Signature-256")
      const deliveryId = yield* header("X-GitHub-Delivery", deliveryIdPattern)
      const name = yield* header("X-GitHub-Event", /^[\w.-]{1,100}$/)
      const sign = (secret: string): string => `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`
      if (!anyMatch([signature], (yield* secrets).map(sign))) return yield* refuse(401, "The signature is wrong.")

      const payload = yield* parseObject(mediaType === form ? payloadField(body.toString()) : body.toString())
      const sender = textAt(payload["sender"], "login")
      const repository = textAt(payload["repository"], "full_name")
      return {
        deliveryId,
        event: { name, action: textAt(payload, "action"), repository, sender, payload },
        bodyDigest: createHash("sha256").update(body).digest("hex"),
        fromBot: textAt(payload["sender"], "type") === "Bot" || sender?.endsWith("[bot]"),
        ping: name === "ping"
      }
    })
}

/** Takes a GitHub repository's, organisation's or app's webhooks, as JSON or as a form. */
export const github = (options: SourceOptions): Source => endpoint(scheme, options)
