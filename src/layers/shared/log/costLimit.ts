import * as Effect from "effect/Effect"
import { roundCost } from "../../../services/Message.js"
import { type ModelClient, ModelError, type ModelsService } from "../../../services/Models.js"
import type { SessionHandle } from "../../../services/Session.js"
import { usageOf } from "../../../services/SessionEvent.js"
import { describeCost } from "../text/describeUsage.js"

/** In dollars. Tokens with no price, from before the session had a limit, add nothing. */
const spentBy = ({ usage, log, header }: SessionHandle): number =>
  usage.cost ?? roundCost(log.slice(header.seedLength).reduce((sum, event) => sum + (usageOf(event)?.cost ?? 0), 0))

/** Why the session may send no more requests, if it or a session that delegated to it has spent its `maxCost`. */
export const costLimitReached = (session: SessionHandle): string | undefined => {
  const { maxCost } = session.limits
  const spent = maxCost === undefined ? 0 : spentBy(session)
  if (maxCost === undefined || spent < maxCost) return session.parent && costLimitReached(session.parent)
  return `The session has cost ${describeCost(spent)}, which reaches its limit of ${describeCost(maxCost)} (--max-cost, limits.maxCost). It keeps the limit that it was given, unless it is resumed with another.`
}

/** A limit on cost cannot hold for a model whose price is unknown, or one that may fall back on such a model. */
export const requirePrices = (
  models: ModelsService,
  model: string | undefined,
  maxCost: number | undefined
): Effect.Effect<void, ModelError> =>
  model === undefined || maxCost === undefined
    ? Effect.void
    : Effect.gen(function* () {
        for (const name of [model, ...((yield* models.get(model)).fallback ?? [])]) {
          if ((yield* models.get(name)).cost !== undefined) continue
          const message = `The session has a limit on cost (--max-cost, limits.maxCost), but the price of ${name} is unknown. Give the model a price: { input, output }, in dollars for a million tokens.`
          yield* new ModelError({ reason: "invalid-request", model: name, message })
        }
      })

/** The model's client, unless `requirePrices` refuses it. */
export const pricedClient = (
  models: ModelsService,
  model: string,
  maxCost: number | undefined
): Effect.Effect<ModelClient, ModelError> =>
  maxCost === undefined ? models.get(model) : Effect.zipLeft(models.get(model), requirePrices(models, model, maxCost))
