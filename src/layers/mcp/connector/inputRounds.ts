// A modern server sends no requests. It answers `input_required`, and gets the request again with the input.
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { type Elicit, McpError } from "../../../services/McpConnector.js"
import type { JsonObject } from "../../../services/Message.js"
import { oneLine } from "../../shared/text/clip.js"
import { asObject, asString } from "../../shared/text/json.js"

const maxRounds = 10
/** The wait before retrying when the server asks for no input, which is its way to say "not yet". */
const pause = "250 millis"

export const needsInput = (result: JsonObject): boolean => result["resultType"] === "input_required"

type FormResult = { action: "accept"; content: JsonObject } | { action: "decline" | "cancel" }

/** The answer to `elicitation/create` in either era. A field that was left out gets its default. */
export const answerForm = (params: JsonObject, elicit: Elicit): Effect.Effect<FormResult> => {
  if (params["mode"] === "url") return Effect.succeed({ action: "decline" })
  const requestedSchema = asObject(params["requestedSchema"])
  const defaults = Record.filter(
    Record.map(asObject(requestedSchema["properties"]), (field) => asObject(field)["default"]),
    Predicate.isNotUndefined
  )
  return Effect.map(elicit({ message: asString(params["message"]) ?? "", requestedSchema }), ({ action, content }) =>
    action === "accept" ? { action, content: { ...defaults, ...content } } : { action }
  )
}

const unusable = (message: string): McpError => new McpError({ reason: "invalid", message })

const answersTo = (requests: JsonObject, elicit: Elicit): Effect.Effect<JsonObject, McpError> => {
  const asked = Record.map(requests, asObject)
  const foreign = Object.values(asked).find(({ method }) => method !== "elicitation/create")
  return foreign === undefined
    ? Effect.all(Record.map(asked, ({ params }) => answerForm(asObject(params), elicit)))
    : unusable(`It asked for "${oneLine(asString(foreign["method"]) ?? "", 100)}", which Bridle does not support.`)
}

/** The server has seen the first round, so a later failure must not look like one after which a retry is safe. */
const afterArrival = (error: McpError): McpError =>
  error.reason === "unavailable" || error.reason === "expired"
    ? new McpError({ reason: "lost", message: `The input that it asked for could not be sent. ${error.message}` })
    : error

/** Goes on from the server's first result until one is complete. `send` adds its fields to the request's params. */
export const supplyInput = (
  first: JsonObject,
  send: (fields: JsonObject) => Effect.Effect<JsonObject, McpError>,
  elicit: Elicit
): Effect.Effect<JsonObject, McpError> =>
  Effect.gen(function* () {
    let result = first
    for (let round = 1; needsInput(result); round++) {
      if (round > maxRounds) return yield* unusable(`It still asked for input after ${maxRounds} rounds.`)
      const requests = asObject(result["inputRequests"])
      const requestState = asString(result["requestState"])
      const asks = !Record.isEmptyReadonlyRecord(requests)
      if (!asks && requestState === undefined) return yield* unusable("It asked for input, and did not say which.")
      const input = asks
        ? { inputResponses: yield* answersTo(requests, elicit) }
        : yield* Effect.as(Effect.sleep(pause), {})
      result = yield* Effect.mapError(
        send({ ...input, ...(requestState !== undefined && { requestState }) }),
        afterArrival
      )
    }
    return result
  })
