import { expect, it } from "vitest"
import { tempFolder } from "../support/files.js"
import { compile } from "../support/typeCheck.js"

const prelude = `
import { Context, Effect } from "effect"
import { type Delivery, unsafeVerified, WebhookRule, Webhooks } from "bridle/webhooks"
class Team extends Context.Tag("Team")<Team, string>() {}
declare const delivery: Delivery<"github">
`

it("dispatches only verified deliveries, and types a rule by its kind and its needs", () => {
  const errors = compile(tempFolder(), {
    "good.ts": `${prelude}
      Webhooks.dispatch(unsafeVerified(delivery))
      WebhookRule.make({ id: "a", kind: "github", run: ({ event }) => void event.repository?.length })
      WebhookRule.make({ id: "b", kind: "standard", run: async ({ event }) => void event.signedAt.toFixed() })`,
    "unverified.ts": `${prelude} Webhooks.dispatch(delivery)`,
    "kind.ts": `${prelude} WebhookRule.make({ id: "a", kind: "standard", run: ({ event }) => void event.repository })`,
    "needs.ts": `${prelude}
      const registered: Effect.Effect<void, unknown, Webhooks> =
        Effect.scoped(Webhooks.register({ id: "a", kind: "github", run: () => Effect.as(Team, null) }))`
  })
  expect(errors).toEqual({
    "unverified.ts": expect.stringContaining("VerifiedDelivery"),
    "kind.ts": expect.stringContaining("'repository' does not exist on type 'StandardEvent'"),
    "needs.ts": expect.stringContaining("Team")
  })
})
